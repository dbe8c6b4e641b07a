"""Trains and measures candidates until the study is full, and writes the winning recipe."""

import hashlib
import time
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
import optuna

from dkdc.base.archive import pack
from dkdc.base.errors import DkdcError
from dkdc.base.output import BANNER_START, write_generated
from dkdc.base.progress import Progress, silent
from dkdc.bench.limits import Limits
from dkdc.bench.on_core import run_on_core
from dkdc.bench.options import BenchOptions
from dkdc.bench.workload import Workload
from dkdc.cores import Core
from dkdc.data.dataset import NORMAL, Dataset
from dkdc.distill.recipe import Recipe, recipe_to_toml
from dkdc.distill.rows import judge_on, validation_rows
from dkdc.distill.search import pinned, recipe_with, suggest_settings
from dkdc.pipeline.stages import Pipeline
from dkdc.pipeline.training_data import TrainingData
from dkdc.pipeline.tune.result import Candidate, TuneResult
from dkdc.pipeline.tune.study import file_storage, open_study
from dkdc.records.models import Student, Teacher
from dkdc.scores.parity import Parity

_EMULATED_ROWS = 2_000
"""Normal and attack rows to emulate, of each: enough to raise alarms, in about a second."""


def run_search(
    pipeline: Pipeline,
    *,
    core: Core,
    measuring: BenchOptions,
    limits: Limits,
    trials: int,
    deadline: float,
    storage: str | None,
    out: Path,
) -> TuneResult:
    """`deadline` is on the monotonic clock. The pipeline's checkpoints keep the teacher for a later call."""
    data, seed, progress = pipeline.data, pipeline.seed, pipeline.progress
    if not data.has_attacks:
        raise DkdcError(
            "The log has no attacks to learn from, so there is no student to tune. "
            "`dkdc build` makes a guard from it, which needs no tuning."
        )
    search = _Search(pipeline, core, measuring)
    out.mkdir(parents=True, exist_ok=True)

    with open_study(storage or file_storage(out / "study.db"), search.name) as study:
        if (first := study.start) is None:
            study.start = first = search.try_start()
        while (finished := study.finished) < trials and time.monotonic() < deadline:
            progress("Searching", finished, trials)
            study.run_trial(search.try_settings, limits, seed)
            progress("Searching", finished + 1, trials)
        result = TuneResult(
            search.name,
            core.name,
            limits,
            (first, *study.candidates),
            study.finished,
            data.log.simulated,
            data.manifest.notes,
        )

    return _with_recipe_written(result, seed, out)


def _with_recipe_written(result: TuneResult, seed: int, out: Path) -> TuneResult:
    winner, core = result.winner, result.core
    if winner is None:
        return result
    step = winner.step
    heading = (
        f"# {BANNER_START} tune. With seed {seed}, F1 is {winner.f1:.2f} on validation rows.\n"
        f"# On {core}: {winner.work:,} {step.unit}, {step.flash:,} bytes of flash, {step.ram:,} of RAM.\n\n"
    )
    (path,) = write_generated(out, {"recipe.toml": (heading + winner.recipe).encode()}, "tune")
    return replace(result, recipe_file=str(path))


@dataclass(frozen=True)
class _Search:
    pipeline: Pipeline
    core: Core
    measuring: BenchOptions

    @property
    def data(self) -> TrainingData:
        return self.pipeline.data

    @property
    def name(self) -> str:
        """Differs whenever trials would not be comparable, and is the same on every machine otherwise."""
        data, seed = self.data, self.pipeline.seed
        code = (self.core.name, self.measuring.optimize, self.measuring.memory)
        setting = (data.manifest.rows_sha256, data.split, data.recipe, code, seed)
        return f"dkdc-{version('dkdc')}-{hashlib.sha256(pack(setting)).hexdigest()[:16]}"

    @cached_property
    def teacher(self) -> Teacher:
        """Trained once: a resumed search finds it finished among the checkpoints."""
        return self.pipeline.teacher()

    @property
    def start(self) -> Recipe:
        return pinned(self.data.recipe)

    @cached_property
    def _emulated_rows(self) -> Dataset:
        """Attacks that were trained on are among them, since a scan takes longest as an alarm rises."""
        log, split = self.data.log, self.data.split
        attacked = split.train[log.labels[split.train] > NORMAL]
        return log.take(np.union1d(split.validation[:_EMULATED_ROWS], attacked[:_EMULATED_ROWS]))

    def try_start(self) -> Candidate:
        return self._measured(self._student(self.start, self.pipeline.progress), self.start, None)

    def try_settings(self, trial: optuna.Trial) -> Candidate:
        settings = suggest_settings(trial, self.start, len(self.data.log.classes))
        recipe = recipe_with(settings, self.start)
        try:
            student = self._student(recipe, silent)
        except DkdcError as error:
            # The starting recipe has trained, so the fault lies with these settings: a NaN loss, say.
            raise optuna.TrialPruned(str(error)) from error
        return self._measured(student, recipe, trial.number)

    def _student(self, recipe: Recipe, progress: Progress) -> Student:
        # A student is quick to train again, and every trial's checkpoints would fill the folder.
        pipeline = replace(self.pipeline.with_recipe(recipe), progress=progress, checkpoints=None)
        return pipeline.student(self.teacher)

    def _measured(self, student: Student, recipe: Recipe, trial: int | None) -> Candidate:
        data, split = self.data.log, self.data.split
        judge = judge_on(data, validation_rows(data, split), student.encoder, split.learnt_from)
        scores = judge.f1(student.float_logits(judge.codes)), judge.f1(student.int8_logits(judge.codes))

        detector = replace(self.pipeline, progress=silent).detector(student)
        workload = Workload.of(detector, self._emulated_rows)
        step = run_on_core(detector, self.core, workload, self.measuring).result.step
        parity = Parity(*scores, recipe.int8.f1_budget)
        return Candidate(trial, recipe_to_toml(recipe), student.network.shape, student.pruned, parity, step)
