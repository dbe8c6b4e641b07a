"""Chooses between the distilled and the bare student, and gathers what the report shows of each model."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from torch import nn

from dkdc.base.arrays import Float32, Int8, Int16, Int64
from dkdc.base.progress import Progress, silent
from dkdc.data.dataset import Dataset
from dkdc.data.split import Split
from dkdc.detector.remembering import Smoother, average_codes, restarts
from dkdc.distill.recipe import Recipe
from dkdc.distill.rows import capped, codes_of, judge_on, validation_rows
from dkdc.distill.tag_curves import attack_odds, tag_curves
from dkdc.distill.teacher import load_kan, teacher_logits
from dkdc.distill.trainer import one_torch_thread, run_model
from dkdc.distill.trees import TreeLogits
from dkdc.records.assessment import (
    BARE_STUDENT,
    BOOSTED_TREES,
    DISTILLED_STUDENT,
    FLOAT_STUDENT,
    INT8_STUDENT,
    TEACHER,
    Assessment,
)
from dkdc.records.models import Student, Teacher

_BLOCK_CELLS = 4_000_000
_HIDDEN_ROWS = 300
_COMPARING = "Comparing the models"
_LOGIT_STEP = 12 / 255
"""A float model's logits are smoothed as a student's are: in int8, with about the same range."""


class _Inputs:
    """Some rows of a log, as the teacher and its students get them."""

    def __init__(self, levels: Int16, teacher: Teacher, tree_logits: Float32) -> None:
        self._teachers = teacher.encoder
        self.levels, self.tree_logits = levels, tree_logits
        self.codes = codes_of(teacher.encoder, levels)

    def codes_for(self, student: Student) -> Int8:
        first = self._teachers.first_average
        kept = [first + self._teachers.averages.index(own) for own in student.encoder.averages]
        return self.codes[:, [*range(first), *kept]]


@one_torch_thread()
def assess(
    data: Dataset,
    split: Split,
    teacher: Teacher,
    distilled: Student,
    bare: Student,
    trees: TreeLogits,
    recipe: Recipe,
    test: Dataset,
    *,
    device: str = "cpu",
    progress: Progress = silent,
) -> tuple[Student, Assessment]:
    """Also gives the student to ship. `test`, the rows to predict, may be empty and chooses nothing."""
    progress(_COMPARING, 0, 1)
    encoder = teacher.encoder
    judge = judge_on(data, validation_rows(data, split), encoder, split.learnt_from)
    validation = _Inputs(judge.levels, teacher, trees.validation)
    taught, untaught = (own.int8_logits(validation.codes_for(own)) for own in (distilled, bare))
    rounding_cost = judge.f1(bare.float_logits(validation.codes_for(bare))) - judge.f1(untaught)
    bare_is_better = judge.f1(untaught) > judge.f1(taught) and rounding_cost <= recipe.int8.f1_budget
    shipped = bare if bare_is_better and recipe.baselines.ship_better else distilled
    distilled_name = INT8_STUDENT if shipped is distilled else DISTILLED_STUDENT

    students = {INT8_STUDENT: shipped, distilled_name: distilled, BARE_STUDENT: bare}
    floats: dict[str, Callable[[_Inputs], Float32]] = {
        TEACHER: lambda inputs: teacher_logits(teacher, inputs.levels, device),
        FLOAT_STUDENT: lambda inputs: shipped.float_logits(inputs.codes_for(shipped)),
        BOOSTED_TREES: lambda inputs: inputs.tree_logits,
    }
    names = (TEACHER, FLOAT_STUDENT, *students, BOOSTED_TREES)
    validation_f1 = {
        name: judge.f1(
            floats[name](validation)
            if name in floats
            else students[name].int8_logits(validation.codes_for(students[name]))
        )
        for name in names
    }

    every = np.arange(len(test))
    averages, firsts = average_codes(encoder, test, every), restarts(test, every)

    def test_inputs(rows: Int64) -> _Inputs:
        levels = np.hstack([encoder.read(test.readings[rows])[0], averages[rows]])
        return _Inputs(levels, teacher, trees.test[rows])

    smoothers = {name: Smoother(students.get(name, shipped).network) for name in names}
    predictions: dict[str, Int16] = {name: np.empty(len(test), np.int16) for name in names}
    attack_scores: dict[str, NDArray[np.float16]] = {name: np.empty(len(test), np.float16) for name in names}
    for block in np.array_split(
        every, len(test) * max(encoder.inputs, len(data.classes)) // _BLOCK_CELLS + 1
    ):
        inputs = test_inputs(block)
        for name in names if len(block) else ():
            if student := students.get(name):
                raw = student.network.invoke(inputs.codes_for(student))
                logits = student.as_floats(smoothers[name](raw, firsts[block]))
            else:
                logits = floats[name](inputs)
                if shipped.network.smoothing:
                    logits = smoothers[name](_as_int8(logits), firsts[block]) * np.float32(_LOGIT_STEP)
            predictions[name][block] = logits.argmax(axis=1)
            attack_scores[name][block] = attack_odds(logits).clip(-1e4, 1e4)
    progress(_COMPARING, 1, 1)

    hidden_rows = capped(test, every, _HIDDEN_ROWS)
    shown = test_inputs(hidden_rows)
    front = nn.Sequential(*load_kan(teacher.members[0]).kan_layers[:-1])
    hidden = {
        TEACHER: run_model(front, shown.codes) if len(hidden_rows) else np.empty((0, 0), np.float32),
        BARE_STUDENT: bare.float_network.values(shown.codes_for(bare))[-2],
        distilled_name: distilled.float_network.values(shown.codes_for(distilled))[-2],
    }
    return shipped, Assessment(
        predictions,
        attack_scores,
        validation_f1,
        judge.chance_gain(taught, untaught),
        hidden_rows,
        hidden,
        tag_curves(data, split, teacher),
        {TEACHER: teacher.history, BARE_STUDENT: bare.history, distilled_name: distilled.history},
        same_rows=True,
    )


def _as_int8(logits: Float32) -> Int8:
    steps = np.rint((logits - logits.max(axis=1, keepdims=True)) / _LOGIT_STEP)
    codes: Int8 = (127 + steps.clip(-255, 0)).astype(np.int8)
    return codes
