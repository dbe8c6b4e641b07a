"""A second process, for jobs that hold Python's global lock too much to run well on a thread.

`multiprocessing` would run the caller's script again, or fork a process that has threads. loky imports from
the current folder, and outlives a parent that is killed. So this is a plain child process with two pipes.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO, Any, TypeVar

from dkdc.base.garbage import seldom_collecting
from dkdc.base.threads import one_thread

Item = TypeVar("Item")

_Parcel = tuple[bytes, list[pickle.PickleBuffer]]
"""A pickle and its arrays, which are not copied."""
_BROKEN = (OSError, EOFError, pickle.UnpicklingError)


class Worker:
    """Does its jobs in turn. It only saves time: a job must give the same result in either process."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._process, self._jobs, self._results = process, process.stdin, process.stdout
        self._courier = ThreadPoolExecutor(1)

    def start(self, job: Callable[..., Item]) -> Callable[..., Item]:
        """Gives a function that waits for the result, to be called once. The job must pickle.

        If the worker has not begun the job by then, or has failed, that function does the job itself.
        Its arguments, such as a callback for progress, reach the job only in that case.
        """
        arrays: list[pickle.PickleBuffer] = []
        sent = self._courier.submit(self._ask, (pickle.dumps(job, 5, buffer_callback=arrays.append), arrays))

        def result(**arguments: Any) -> Item:
            if not sent.cancel():
                with suppress(*_BROKEN):
                    outcome: Item = pickle.loads(sent.result())
                    return outcome
            return job(**arguments)

        return result

    def load(self, *modules: str) -> None:
        """Has it import what later jobs need."""
        self.start(partial(_import, modules))

    def wait(self) -> None:
        """Until the jobs that were given so far are done."""
        self._courier.submit(lambda: None).result()

    def stop(self) -> None:
        self._process.kill()
        self._courier.shutdown(cancel_futures=True)
        with suppress(OSError):  # part of a job may be unsent
            self._jobs.close()
        self._results.close()
        self._process.wait()

    def _ask(self, parcel: _Parcel) -> bytes:
        _send(parcel, self._jobs)
        answer: bytes = pickle.load(self._results)
        return answer


_early: ContextVar[Worker | None] = ContextVar("early", default=None)


def has_second_core() -> bool:
    return (len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1) > 1


@contextmanager
def started_early(*modules: str) -> Iterator[None]:
    """Starts the worker that `second_process` will give, so that both processes can import at once."""
    with _new_process() as worker:
        worker.load(*modules)
        token = _early.set(worker)
        try:
            yield
        finally:
            _early.reset(token)


@contextmanager
def second_process() -> Iterator[Worker]:
    """The process ends with the block, whatever it is doing, and also if this process is killed."""
    early = _early.get()
    with nullcontext(early) if early else _new_process() as worker:
        try:
            yield worker
        finally:
            worker.stop()


@contextmanager
def _new_process() -> Iterator[Worker]:
    path = os.pathsep.join(map(str, sys.path))
    with TemporaryDirectory(prefix="dkdc-", ignore_cleanup_errors=True) as scratch:  # a kill skips clean-ups
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a job that fails is done again here, where its error is raised
            env=os.environ | {"PYTHONPATH": path, "TMPDIR": scratch, "OMP_NUM_THREADS": "1"},
        )
        worker = Worker(process)
        try:
            yield worker
        finally:
            worker.stop()


def _import(modules: tuple[str, ...]) -> None:
    for module in modules:
        import_module(module)


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, 5)
    pipe.flush()


@seldom_collecting()
def _serve() -> None:
    jobs, results = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Libraries must not print into the results. On Windows, some cannot load while standard input is read.
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    parcels: SimpleQueue[_Parcel] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                parcels.put(pickle.load(jobs))
        finally:
            os._exit(0)  # the parent has gone

    def answer(job: bytes, arrays: list[pickle.PickleBuffer]) -> bytes:
        loaded = pickle.loads(job, buffers=arrays)
        with one_thread():
            return pickle.dumps(loaded(), 5)

    Thread(target=listen, daemon=True).start()
    try:
        while True:
            _send(answer(*parcels.get()), results)
    finally:
        os._exit(1)


if __name__ == "__main__":
    _serve()
