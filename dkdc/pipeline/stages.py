"""The stages from a log to a detector. Every command and benchmark that trains goes through them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypedDict

from dkdc.base.progress import Progress, silent
from dkdc.base.threads import SideThreads, one_thread
from dkdc.base.worker import second_process
from dkdc.detector.detector import Detector
from dkdc.distill.recipe import Recipe, load_recipe
from dkdc.distill.student_rows import StudentRows
from dkdc.distill.trees import Trees
from dkdc.logs.options import ReadOptions
from dkdc.pipeline.head_start import HeadStart, is_worth_a_worker
from dkdc.pipeline.settings import AlarmSettings
from dkdc.pipeline.shipping import Shipping
from dkdc.pipeline.training_data import Data, TrainingData, check_tag_count, training_data
from dkdc.records.assessment import FLOAT_STUDENT, INT8_STUDENT, Assessment
from dkdc.records.models import Student, Teacher
from dkdc.records.ranges import TagRanges
from dkdc.run.folder import Records, Run
from dkdc.scores.parity import Parity

_GUARD_ONLY = "The log has no attacks to learn from, so the detector is the guard alone."


class _TrainingOptions(TypedDict):
    seed: int
    device: str
    checkpoints: Path | None


@dataclass(frozen=True)
class Pipeline:
    """Torch is imported only by the stages that train, so a log with no attacks never waits for it."""

    data: TrainingData
    seed: int = 0
    device: str = "cpu"
    progress: Progress = silent
    checkpoints: Path | None = None
    """A folder from which interrupted training resumes."""
    head_start: HeadStart | None = None

    @staticmethod
    def read(
        logs: Data | None,
        test: Data | None = None,
        *,
        read_options: ReadOptions | None = None,
        recipe: Recipe | Path | str = "default",
        seed: int = 0,
        device: str = "cpu",
        progress: Progress = silent,
        checkpoints: Path | None = None,
    ) -> "Pipeline":
        """Reads, checks and splits the logs."""
        data = training_data(logs, test, read_options or ReadOptions(), load_recipe(recipe), seed, progress)
        check_tag_count(data.log)
        return Pipeline(data, seed, device, progress, checkpoints)

    @contextmanager
    def on_two_cores(self, alarm: AlarmSettings) -> Iterator["Pipeline"]:
        """For one run with these settings. Where it pays, a second process does what needs no teacher."""
        data = self.data
        if self.device != "cpu" or not is_worth_a_worker(data):
            yield self
            return
        # One limit around all: threads that each set and restored their own would undo one another's.
        with one_thread(), SideThreads() as threads, second_process() as worker:
            yield replace(self, head_start=HeadStart.of(data, alarm, self.seed, worker, threads))

    def with_recipe(self, recipe: Recipe) -> "Pipeline":
        """For another student of the same teacher. The split stays as it is."""
        return replace(self, data=replace(self.data, recipe=recipe))

    def teacher(self) -> Teacher:
        from dkdc.distill.teacher import train_teacher

        data = self.data
        return train_teacher(data.log, data.split, data.recipe, progress=self.progress, **self._training)

    def teacher_if_attacks(self) -> Teacher | None:
        return self.teacher() if self.data.has_attacks else None

    def student(self, teacher: Teacher, *, bare: bool = False) -> Student:
        """A `bare` student learns from the labels alone."""
        return self._student_job(self._student_rows(teacher), teacher, bare=bare)(progress=self.progress)

    def assessed_student(self, teacher: Teacher) -> tuple[Student, Assessment]:
        """The better of the distilled and the bare student, and how each model scores."""
        from dkdc.distill.assess import assess

        data, rows = self.data, self._student_rows(teacher)
        distilled, bare = (self._student_job(rows, teacher, bare=bare) for bare in (False, True))
        if self.head_start and self.head_start.trees:
            bare, trees = self.head_start.worker.start(bare), self.head_start.trees
        else:
            trees = Trees.of(data.log, data.split, data.test, data.recipe.baselines, self.seed).logits
        models = (teacher, distilled(progress=self.progress), bare(progress=self.progress), trees())
        return assess(
            data.log, data.split, *models, data.recipe, data.test, device=self.device, progress=self.progress
        )

    def detector(self, student: Student | None, false_alarms: float | None = None) -> Detector:
        """The trial detector, which no test row has touched. With no student, the guard alone."""
        return self._shipping(student, AlarmSettings(false_alarms)).trial()

    def teacher_run(self, out: Path) -> Run:
        """A run that holds only the teacher, not yet saved."""
        teacher, manifest = self.teacher_if_attacks(), self.data.manifest
        if teacher is None:
            manifest = replace(manifest, notes=(*manifest.notes, _GUARD_ONLY))
        return Run(out, manifest, Records(teacher=teacher))

    def finished_run(
        self,
        out: Path,
        teacher: Teacher | None,
        alarm: AlarmSettings,
        f1_budget: float | None,
        on_assessed: Callable[[Assessment], None] = lambda _: None,
    ) -> Run:
        """The run with its student, guard and alarm, not yet saved. `on_assessed` may begin the report."""
        data = self.data
        notes = list(data.manifest.notes)
        student, assessment, parity = None, None, None
        if teacher is None:
            notes.append(_GUARD_ONLY)
        else:
            student, assessment = self.assessed_student(teacher)
            on_assessed(assessment)
            budget = data.recipe.int8.f1_budget if f1_budget is None else f1_budget
            scores = assessment.validation_f1
            parity = Parity(scores[FLOAT_STUDENT], scores[INT8_STUDENT], budget)
        records = self._shipping(student, alarm).records(notes.append, self.progress)
        records |= Records(
            teacher=teacher, student=student, assessment=assessment, ranges=TagRanges.of_log(data.log)
        )
        manifest = replace(
            data.manifest,
            false_alarms=alarm.false_alarms,
            standing_hours=alarm.standing_hours,
            parity=parity,
            notes=tuple(notes),
        )
        return Run(out, manifest, records)

    def _student_rows(self, teacher: Teacher) -> StudentRows:
        return StudentRows.of(self.data.log, self.data.split, teacher.encoder, self.data.recipe)

    def _student_job(self, rows: StudentRows, teacher: Teacher, *, bare: bool) -> Callable[..., Student]:
        from dkdc.distill.student import distil

        return partial(distil, rows, teacher, self.data.recipe, bare=bare, **self._training)

    def _shipping(self, student: Student | None, alarm: AlarmSettings) -> Shipping:
        data, model = self.data, (student.encoder, student.network) if student else None
        guards = self.head_start.guards if self.head_start else ()
        return Shipping(data.log, data.split, data.test, model, alarm, guards)

    @property
    def _training(self) -> _TrainingOptions:
        return _TrainingOptions(seed=self.seed, device=self.device, checkpoints=self.checkpoints)
