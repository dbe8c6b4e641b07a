"""Measures a run on every target, and compares two runs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

import numpy as np

from dkdc.base.progress import Progress
from dkdc.base.worker import Worker
from dkdc.bench.comparison import Comparison, compare_results
from dkdc.bench.measure import bench_detector
from dkdc.bench.options import BenchOptions
from dkdc.data.dataset import Dataset
from dkdc.export.memories import memory_named
from dkdc.export.options import Goal
from dkdc.records.assessment import INT8_STUDENT
from dkdc.records.bench_result import BenchResult
from dkdc.run.folder import Run
from dkdc.run.manifest import AMENDED_NOTE, OTHER_SPLIT_NOTE
from dkdc.scores.metrics import Labels


def bench_run(
    run: Run, options: BenchOptions | None, progress: Progress, worker: Worker | None = None
) -> BenchResult:
    models = _other_models(run)
    result = bench_detector(
        run.detector, run.test_rows, models, options, progress, trial=run.trial, worker=worker
    )
    caveats = [note for note in (OTHER_SPLIT_NOTE, AMENDED_NOTE) if note in run.manifest.notes]
    return replace(result, notes=(*result.notes, *caveats))


def options_like_build(run: Run, cores: tuple[str, ...], memory: str | None) -> BenchOptions:
    """What is not named is as the run's build measured it. A chip's memory brings its own core."""
    built = run.bench
    if not cores and memory and (chip := memory_named(memory).core):
        cores = (chip,)
    if built is None:
        return BenchOptions(cores or BenchOptions.cores, memory=memory)
    cores = cores or tuple(core.core for core in built.cores)
    return BenchOptions(cores, cast(Goal, built.optimize), memory=memory or built.memory)


def compare_runs(old: Run, new: Run, options: BenchOptions | None, progress: Progress) -> Comparison:
    first = bench_run(old, options, lambda stage, *steps: progress(f"{stage} the first run", *steps))
    second = bench_run(new, options, lambda stage, *steps: progress(f"{stage} the second run", *steps))
    return compare_results(first, second, _same_rows(old.test_rows, new.test_rows))


def _other_models(run: Run) -> Mapping[str, Labels]:
    """The class of each test row by the models that the run was made from or judged against."""
    if run.assessment:
        predictions = run.assessment.predictions
        return {name: classes for name, classes in predictions.items() if name != INT8_STUDENT}
    return {} if run.float_classes is None else {"float model": run.float_classes}


def _same_rows(first: Dataset | None, second: Dataset | None) -> bool:
    if first is None or second is None:
        return first is second
    # Either run may ignore tags that the other reads.
    columns = {tag: index for index, tag in enumerate(second.tags)}
    shared = [(index, columns[tag]) for index, tag in enumerate(first.tags) if tag in columns]
    return (
        bool(shared)
        and np.array_equal(np.minimum(first.labels, 1), np.minimum(second.labels, 1))
        and all(
            np.array_equal(first.readings[:, a], second.readings[:, b], equal_nan=True) for a, b in shared
        )
    )
