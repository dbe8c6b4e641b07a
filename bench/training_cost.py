"""Times a default build of a long log against epochs of a teacher that evaluates every spline."""

import argparse
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from results_page import publish, table

ROWS = 1_000_000
TAGS = 51
SAMPLE_SECONDS = 0.1


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def write_log(rows: int, path: Path) -> None:
    import numpy as np
    import polars as pl

    from dkdc.plant import simulate_plant

    data = simulate_plant(rows, TAGS)
    labels = pl.Series("label", data.classes).gather(data.labels.astype(np.uint32))
    frame = pl.DataFrame(data.readings, [tag.name for tag in data.tags])
    frame.with_columns(labels, pl.Series("time", data.times)).write_parquet(path)


def memory_in_use(pid: int) -> int:
    """Bytes of a process and of its children. Pages that they share count once."""
    try:
        share = re.search(r"^Pss: +(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.MULTILINE)
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except OSError:  # it has just ended
        return 0
    return (1024 * int(share[1]) if share else 0) + sum(memory_in_use(int(child)) for child in children)


def build_cost(rows: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "plant.parquet"
        # A child's peak memory starts from its parent's, so this process stays small until the builds end.
        writer = multiprocessing.Process(target=write_log, args=(rows, log))
        writer.start()
        writer.join()
        start = time.perf_counter()
        build = subprocess.Popen([sys.executable, "-m", "dkdc", "build", log], cwd=folder, stdout=sys.stderr)
        together = 0
        while not (ended := os.wait4(build.pid, os.WNOHANG))[0]:
            together = max(together, memory_in_use(build.pid))
            time.sleep(SAMPLE_SECONDS)
        _, status, usage = ended
        if status:
            sys.exit("The build failed.")
        peak = max(together, usage.ru_maxrss * 1024)
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak)


def recursive_epoch_seconds() -> float:
    from teacher_step import BATCH, SWAT, recursive_teacher, step_seconds

    timer = step_seconds(recursive_teacher(SWAT), TAGS)
    return min(timer() for _ in range(5)) * ROWS / BATCH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tenfold", action="store_true", help="also build 10 million rows (needs 10 GB)")
    sizes = (ROWS, 10 * ROWS) if parser.parse_args().tenfold else (ROWS,)
    costs = {rows: build_cost(rows) for rows in sizes}
    epoch, base = recursive_epoch_seconds(), costs[ROWS]
    goals = [
        (
            "A million rows cost under 3 recursive epochs",
            f"{base.seconds / epoch:.2f}",
            base.seconds < 3 * epoch,
        ),
        ("A million rows take under 2 GB", f"{base.peak_bytes / 1e9:.2f}", base.peak_bytes < 2e9),
    ]
    scaling = "Ten times the rows take at most ten times the time and memory"
    if tenfold := costs.get(10 * ROWS):
        growth = max(tenfold.seconds / base.seconds, tenfold.peak_bytes / base.peak_bytes)
        goals.append((scaling, f"{growth:.1f}", growth <= 10))
    else:
        goals.append((scaling, "not run: give --tenfold", False))
    lines = [
        (rows, f"{cost.seconds:.0f}", f"{cost.cpu_seconds:.0f}", f"{cost.peak_bytes / 1e9:.2f}")
        for rows, cost in costs.items()
    ]
    publish(
        "training_cost",
        "Cost of a build on a long log",
        table(["Rows", "Seconds", "CPU seconds", "Peak GB"], lines),
        "Each is a whole `dkdc build` process with no options, on a Parquet file of the simulated plant with "
        f"{TAGS} tags: reading, teacher, student, baselines, guard, bench, report and exports. Memory is "
        "that of both its processes together. One epoch of "
        f"the recursive teacher over a million rows takes {epoch:.0f} s, estimated in the same run from its "
        "fastest steps (the SWaT shape in [teacher_step.md](teacher_step.md)).",
        goals=goals,
    )


if __name__ == "__main__":
    main()
