"""What a second process does while the teacher trains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dkdc.base.threads import SideThreads
from dkdc.base.worker import Worker, has_second_core
from dkdc.distill.trees import TreeLogits, Trees
from dkdc.pipeline.guards import MOST_CELLS_AT_ONCE, EarlyFit, ExpectedGuards
from dkdc.pipeline.settings import AlarmSettings
from dkdc.pipeline.training_data import TrainingData

_FEWEST_STEPS = 1000
"""Of the student. A shorter training is over before another process has imported torch."""
_FEWEST_CELLS = 250_000
"""Of a log with no attacks. The guard of a smaller one is fitted before another process is ready."""
_MOST_CELLS_TO_SEND = 6_000_000
"""The worker gets no copy of a longer log. There a guard's fit is mostly NumPy's, so a thread will do."""


def is_worth_a_worker(data: TrainingData) -> bool:
    if not has_second_core():
        return False
    if data.has_attacks:
        return data.recipe.student.schedule.steps(len(data.split.train)) >= _FEWEST_STEPS
    return data.log.readings.size >= _FEWEST_CELLS


@dataclass(frozen=True)
class HeadStart:
    worker: Worker
    trees: Callable[[], TreeLogits] | None = None
    guards: Sequence[EarlyFit] = ()

    @staticmethod
    def of(
        data: TrainingData, alarm: AlarmSettings, seed: int, worker: Worker, threads: SideThreads
    ) -> "HeadStart":
        log, split = data.log, data.split
        worker.load("dkdc.bench.on_core")
        if not data.has_attacks:
            return HeadStart(worker)
        trees = worker.start(Trees.of(log, split, data.test, data.recipe.baselines, seed).logits)
        worker.load("dkdc.distill.student", "sklearn.manifold")
        if data.recipe.data.scaling != "curves" or log.readings.size > MOST_CELLS_AT_ONCE:
            return HeadStart(worker, trees)
        guards = ExpectedGuards(log, split, alarm)
        if log.readings.size > _MOST_CELLS_TO_SEND:
            return HeadStart(worker, trees, guards.begin_in_turn(threads, worker))
        return HeadStart(worker, trees, guards.begin_in(worker))
