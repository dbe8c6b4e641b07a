"""Searches for the student's recipe that scores best within a core's limits."""

import math
import time
from pathlib import Path

from dkdc.base.errors import DkdcError
from dkdc.base.progress import Progress, silent
from dkdc.bench.limits import Limits
from dkdc.bench.options import BenchOptions, default_core
from dkdc.cores import core_named
from dkdc.distill.recipe import Recipe
from dkdc.export.options import Goal
from dkdc.logs.options import ReadOptions
from dkdc.pipeline.stages import Pipeline
from dkdc.pipeline.training_data import Data
from dkdc.pipeline.tune.result import TuneResult
from dkdc.pipeline.tune.search import run_search


def tune(
    logs: Data | None = None,
    *,
    test: Data | None = None,
    recipe: Recipe | Path | str = "default",
    trials: int = 30,
    minutes: float = math.inf,
    core: str | None = None,
    optimize: Goal = "speed",
    memory: str | None = None,
    limits: Limits | None = None,
    storage: str | None = None,
    seed: int = 0,
    read_options: ReadOptions | None = None,
    device: str = "cpu",
    out: Path | str = "dkdc-tune",
    progress: Progress = silent,
) -> TuneResult:
    """Runs until the study holds `trials` or `minutes` have passed, and writes the winner to `out`.

    The same call again resumes. `test` is never scored: it makes the split that of a build with a test log.
    """
    deadline = time.monotonic() + 60 * minutes
    out, limits = Path(out), limits or Limits()
    measuring = BenchOptions((core or default_core(memory),), optimize, memory=memory, close_bound=False)
    measured_on = core_named(measuring.cores[0])
    if limits.max_bound is not None:
        raise DkdcError("A search judges measured scans, and no bound. Give max_cycles.")
    if trials < 0 or not minutes > 0:
        raise DkdcError("A search needs 0 or more trials, and a time limit above 0 minutes.")
    pipeline = Pipeline.read(
        logs,
        test,
        read_options=read_options,
        recipe=recipe,
        seed=seed,
        device=device,
        progress=progress,
        checkpoints=out / "teacher",
    )
    return run_search(
        pipeline,
        core=measured_on,
        measuring=measuring,
        limits=limits,
        trials=trials,
        deadline=deadline,
        storage=storage,
        out=out,
    )
