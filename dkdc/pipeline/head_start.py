"""What a second process does while the teacher trains."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from dkdc.base.worker import Worker
from dkdc.distill.trees import TreeLogits, Trees
from dkdc.encoding import fit_encoder
from dkdc.pipeline.guards import GuardFit, Guards, covering
from dkdc.pipeline.settings import AlarmSettings
from dkdc.pipeline.training_data import TrainingData

_FEWEST_STEPS = 1000
"""Of the student. A shorter training is over before another process has imported torch."""
_MOST_CELLS_TO_SEND = 6_000_000
"""The worker gets no copy of a longer log. There a guard's fit is mostly NumPy's, so a thread will do."""


def is_worth_a_worker(data: TrainingData) -> bool:
    steps = data.recipe.student.schedule.steps(len(data.split.train))
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return data.has_attacks and steps >= _FEWEST_STEPS and cores > 1


@dataclass(frozen=True)
class HeadStart:
    worker: Worker
    trees: Callable[[], TreeLogits]
    guards: Guards

    @staticmethod
    def of(data: TrainingData, alarm: AlarmSettings, seed: int, worker: Worker) -> "HeadStart":
        log, split, guards = data.log, data.split, Guards()
        trees = worker.start(Trees.of(log, split, data.test, data.recipe.baselines, seed).logits)
        worker.start(partial(_load, "dkdc.distill.student"))
        if data.recipe.data.scaling == "curves":
            # Every curve has the same levels. Where the student ends with others, its guards are fitted anew.
            encoder = fit_encoder(log, split.train)
            sides = (split.learnt_from, split.every_row)
            fits = [GuardFit(log, rows, covering(encoder, log, rows), alarm) for rows in sides]
            if log.readings.size > _MOST_CELLS_TO_SEND:
                guards.begin_in_turn(worker, fits)
            else:
                for fit in fits:
                    guards.begin_in(worker, fit)
        return HeadStart(worker, trees, guards)


def _load(module: str) -> None:
    import_module(module)
