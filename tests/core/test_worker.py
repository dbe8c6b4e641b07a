import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from dkdc.base.worker import second_process


def in_worker(worker, job):
    """Waits until the worker has begun, so that the job is not taken back."""
    result = worker.start(job)
    worker.wait()
    return result()


def test_jobs_run_in_another_process_that_imports_nothing_from_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    table = np.arange(600_000.0).reshape(-1, 3)
    with second_process() as worker:
        assert in_worker(worker, partial(print, "noise", flush=True)) is None
        for array in (table, table.T, table[::2], table[:, :0]):
            np.testing.assert_array_equal(in_worker(worker, partial(np.negative, array)), -array)
        assert in_worker(worker, os.getpid) != os.getpid()


def test_a_job_that_fails_there_raises_here_and_later_jobs_are_still_done():
    with second_process() as worker:
        with pytest.raises(ValueError, match="invalid literal"):
            in_worker(worker, partial(int, "no number"))
        assert in_worker(worker, os.getpid) == os.getpid()


def test_a_busy_worker_holds_up_neither_a_job_nor_an_interrupt():
    with pytest.raises(KeyboardInterrupt), second_process() as worker:
        scratch = Path(in_worker(worker, partial(os.getenv, "TMPDIR")))
        worker.start(partial(time.sleep, 3600))
        assert worker.start(partial(int, "11"))(base=2) == 3
        raise KeyboardInterrupt
    assert not scratch.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_script_needs_no_main_guard_and_its_worker_ends_when_it_is_killed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import functools, os, time\n"
        "from dkdc.base.worker import second_process\n"
        "with second_process() as worker:\n"
        "    pid = worker.start(os.getpid)\n"
        "    worker.wait()\n"
        "    worker.start(functools.partial(time.sleep, 3600))\n"
        "    print(pid(), flush=True)\n"
        "    time.sleep(3600)\n"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, env=environment) as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
    assert pid != parent.pid

    def is_running():
        try:
            return bool(Path(f"/proc/{pid}/cmdline").read_bytes())
        except OSError:
            return False

    deadline = time.monotonic() + 60
    while is_running():
        assert time.monotonic() < deadline
        time.sleep(0.01)
