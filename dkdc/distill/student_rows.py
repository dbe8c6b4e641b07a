"""All that a student needs of a log. It is read once for both students, and is small enough to send."""

from dataclasses import dataclass

from dkdc.base.arrays import Int16
from dkdc.data.dataset import Dataset
from dkdc.data.split import Split
from dkdc.detector.encoder import Encoder
from dkdc.distill.memory import Stretches, validation_stretches
from dkdc.distill.recipe import Recipe
from dkdc.distill.rows import (
    Judge,
    Rows,
    known_judge,
    read_rows,
    rows_and_judge,
    training_rows,
    unlabelled_rows,
    validation_rows,
)


@dataclass(frozen=True)
class StudentRows:
    train: Rows
    unlabelled: Int16
    """Levels, for the teacher to label."""
    classes: int
    judge: Judge
    known: Judge
    stretches: Stretches | None
    """None where the student gets no smoothing."""

    @staticmethod
    def of(data: Dataset, split: Split, encoder: Encoder, recipe: Recipe) -> "StudentRows":
        train, scanned = training_rows(data, split, recipe.data.max_rows), split.learnt_from
        rows, judge = rows_and_judge(data, train, validation_rows(data, split), encoder, scanned)
        return StudentRows(
            rows,
            read_rows(data, unlabelled_rows(data, split, len(train)), encoder, scanned).levels,
            len(data.classes),
            judge,
            known_judge(data, train, rows, encoder),
            validation_stretches(data, split, encoder) if recipe.student.smoothing > 1 else None,
        )
