"""Times default builds beside those of release 0.1.0, which it takes from this clone's history."""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from results_page import ROOT, publish, table
from training_cost import ROWS, TAGS, write_log

RELEASE = "23c1e03"
MOST_SHARE = 0.5
STAGE_FOLDERS = ("distill", "export", "firmware", "report")


def check_out_release(folder: Path) -> None:
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder)
    for name in STAGE_FOLDERS:
        (folder / name).rename(folder / f"dkdc_{name}")


def build_seconds(source: Path, logs: list[Path]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "dkdc", "build", *logs],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(source)},
            stdout=sys.stderr,
            check=True,
        )
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=2, help="builds of each kind; the quickest counts")
    turns = parser.parse_args().turns
    seconds: dict[str, tuple[float, float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        release, log = Path(folder) / "release", Path(folder) / "plant.parquet"
        check_out_release(release)
        write_log(ROWS, log)
        for name, logs in {"The demo": [], "A million rows": [log]}.items():
            pairs = [(build_seconds(release, logs), build_seconds(ROOT, logs)) for _ in range(turns)]
            seconds[name] = min(before for before, _ in pairs), min(now for _, now in pairs)
    publish(
        "build_time",
        "Time of a build, beside 0.1.0",
        table(
            ["Build", "0.1.0, seconds", "Now, seconds"],
            [(name, f"{before:.1f}", f"{now:.1f}") for name, (before, now) in seconds.items()],
        ),
        f"Each is a whole `dkdc build` process with no options, and the quickest of {turns}. The two "
        "versions take turns. The million rows are a Parquet file of the simulated plant with "
        f"{TAGS} tags. Today's build also chooses the student's memory, fits the guard a second time, looks "
        "for blind spots and exports. It keeps two cores busy, where 0.1.0 uses little more than one, so on "
        "one core the gain is small.",
        goals=[
            (f"{name}: at most half the time", f"{now / before:.2f}", now <= MOST_SHARE * before)
            for name, (before, now) in seconds.items()
        ],
    )


if __name__ == "__main__":
    main()
