"""Gradient-boosted trees: what a strong model with no size limit scores on the same rows."""

from dataclasses import dataclass

import numpy as np

from dkdc.base.arrays import Float32, Int16, Int64
from dkdc.base.threads import one_thread
from dkdc.data.dataset import UNLABELLED, Dataset
from dkdc.data.split import Split
from dkdc.distill.recipe import Baselines
from dkdc.distill.rows import capped, validation_rows

_MAX_TREES = 2200
_RATE_IN_ALL = 10.0
"""The rounds times their rate, as scikit-learn has by default. Fewer and bolder rounds score the same."""
_HIGHEST_RATE = 0.25
_BINS_IN_ALL = 40_000
"""Every split tries every bin of every tag, which is most of the cost on a wide log."""
_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class TreeLogits:
    validation: Float32
    test: Float32


@dataclass(frozen=True)
class Trees:
    """Only the rows that the trees need, so that another process can fit them."""

    readings: Float32
    """Categories count as their indices."""
    labels: Int16
    class_rows: Int64
    """How many training rows each class had, before they were thinned."""
    validation: Float32
    test: Float32
    rounds: int
    seed: int

    @staticmethod
    def of(data: Dataset, split: Split, test: Dataset, settings: Baselines, seed: int) -> "Trees":
        rows = capped(data, split.train, min(settings.tree_rows, settings.tree_rows * 50 // len(data.tags)))
        labels = data.labels[split.train]
        return Trees(
            data.readings[rows],
            data.labels[rows],
            np.bincount(labels[labels != UNLABELLED], minlength=len(data.classes)),
            data.readings[validation_rows(data, split)],
            test.readings,
            min(settings.tree_rounds, _MAX_TREES // len(data.classes) + 1),
            seed,
        )

    def logits(self) -> TreeLogits:
        """Fits the trees, and runs them."""
        from sklearn.ensemble import HistGradientBoostingClassifier

        model = HistGradientBoostingClassifier(
            max_iter=self.rounds,
            learning_rate=min(_RATE_IN_ALL / self.rounds, _HIGHEST_RATE),
            max_bins=min(max(_BINS_IN_ALL // self.readings.shape[1], 15), 255),
            early_stopping=False,
            l2_regularization=1.0,  # without it, a rare class can make boosting diverge
            random_state=self.seed % 2**32,
        )
        seen = np.isfinite(self.readings).any(axis=0)

        def logits_of(readings: Float32) -> Float32:
            # Thinning changed the classes' shares, which the odds must not follow.
            thinning = np.log(self.class_rows[model.classes_] / np.bincount(self.labels)[model.classes_])
            values = np.full((len(readings), len(self.class_rows)), -100, np.float32)
            step = _BLOCK_CELLS // max(readings.shape[1], len(self.class_rows)) + 1
            for start in range(0, len(readings), step):
                shares = model.predict_proba(_finite(readings[start : start + step, seen]))
                values[start : start + step, model.classes_] = np.log(shares + 1e-30) + thinning
            return values

        with one_thread():
            model.fit(_finite(self.readings[:, seen]), self.labels)
            return TreeLogits(logits_of(self.validation), logits_of(self.test))


def _finite(readings: Float32) -> Float32:
    return np.where(np.isfinite(readings), readings, np.float32(np.nan))
