"""The labelled rows that training works on, capped so that a long log costs no more than a medium one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dkdc.base.arrays import Bool, Float32, Int8, Int16, Int64
from dkdc.base.errors import DkdcError
from dkdc.data.dataset import NORMAL, UNLABELLED, Dataset
from dkdc.data.split import Split
from dkdc.detector.encoder import Encoder
from dkdc.detector.remembering import average_codes
from dkdc.scores.metrics import score

MAX_CELLS = 64_000_000
"""The most rows times inputs in any one table."""
_VALIDATION_ROWS = 50_000
_KNOWN_ROWS = 16384
_CHANCE_PARTS = 8
_CHANCE_ERRORS = 2.4
"""Student's t for 95%, with that many parts."""
WIDEST_MARGIN = 4.0
_NORMAL_LIFTS = np.arange(0, 6.5, 0.5, dtype=np.float32)


@dataclass(frozen=True)
class Rows:
    levels: Int16
    """Each tag's level, and then the code of each of the encoder's averages."""
    labels: Int64
    targets: Float32 | None = None
    """A teacher's logits."""

    def __len__(self) -> int:
        return len(self.labels)


class Judge:
    """Scores logits on rows that training never sees."""

    def __init__(self, rows: Rows, encoder: Encoder, classes: tuple[str, ...]) -> None:
        self.levels = rows.levels
        self.codes = codes_of(encoder, rows.levels)
        self.labels = rows.labels
        self._classes = classes

    def f1(self, logits: Float32 | Int8) -> float:
        return score(self.labels, logits.argmax(axis=1), self._classes).f1

    def margin(self, f1: float) -> float:
        """A smaller difference from `f1` is no reason to prefer a model: about half a standard error."""
        attacks = np.count_nonzero(self.labels > NORMAL)
        return min(math.sqrt(max(f1 * (100 - f1), 0) / attacks) / 2, WIDEST_MARGIN)

    def chance_gain(self, logits: Float32, others: Float32) -> float:
        """The gain in F1 of one model over another that chance could well give.

        Neighbouring rows err together, so this is a jackknife that leaves out a stretch of each class.
        """
        parts = np.empty(len(self.labels), np.int64)
        for label in np.unique(self.labels):
            rows = np.flatnonzero(self.labels == label)
            parts[rows] = np.arange(len(rows)) * _CHANCE_PARTS // len(rows)

        def gain(rows: Bool) -> float:
            one, other = (
                score(self.labels[rows], own[rows].argmax(axis=1), self._classes).f1
                for own in (logits, others)
            )
            return one - other

        gains = [gain(parts != part) for part in range(_CHANCE_PARTS)]
        error = float(np.std(gains)) * math.sqrt(_CHANCE_PARTS - 1)
        return max(_CHANCE_ERRORS * error, 2 * self.margin(self.f1(others)))

    def first_of_the_best(self, scores: Sequence[float]) -> int:
        return int(np.argmax(np.array(scores) >= max(scores) - self.margin(max(scores))))

    def best_lift(self, logits: Float32) -> tuple[float, float]:
        """What to add to the normal class's logit, and the F1 that it gives.

        Training draws attacks more often than they occur, and this takes that back. It is never
        negative: where validation attacks are unlike the known ones, F1 would favour endless alarms.
        """
        attack = logits[:, NORMAL + 1 :].argmax(axis=1) + NORMAL + 1
        margins = logits[np.arange(len(logits)), attack] - logits[:, NORMAL]
        verdicts = (np.where(margins > lift, attack, NORMAL) for lift in _NORMAL_LIFTS)
        scores = [score(self.labels, predicted, self._classes).f1 for predicted in verdicts]
        chosen = self.first_of_the_best(scores)
        return float(_NORMAL_LIFTS[chosen]), scores[chosen]


def training_rows(data: Dataset, split: Split, limit: int) -> Int64:
    rows = capped(data, split.train, min(limit, _row_limit(data)))
    if len(np.unique(data.labels[rows])) < 2:
        raise DkdcError(
            "The training rows hold only one class, so a student has nothing to tell apart. "
            "Give a log with both normal rows and labelled attacks."
        )
    return rows


def validation_rows(data: Dataset, split: Split) -> Int64:
    rows = _labelled(data, split.validation)
    train = _labelled(data, split.train)
    # F1 needs both kinds of row. A log with too few to spare any is judged on its training rows of that kind.
    for normal in (True, False):
        if not ((data.labels[rows] == NORMAL) == normal).any():
            rows = np.union1d(rows, train[(data.labels[train] == NORMAL) == normal])
    # Thinning each class alike keeps their shares, and so F1, and loses none of them.
    share = judged_limit(data) / len(rows)
    counts = np.bincount(data.labels[rows])
    return _thinned(data, rows, np.minimum(np.ceil(counts * share).astype(np.int64), counts))


def judged_limit(data: Dataset) -> int:
    return min(_VALIDATION_ROWS, _row_limit(data) // 4)


def capped(data: Dataset, rows: Int64, limit: int) -> Int64:
    """The labelled ones, thinned from the largest classes down to about `limit`."""
    rows = _labelled(data, rows)
    counts = np.bincount(data.labels[rows], minlength=1)
    ascending = np.sort(counts)
    fair_shares = (limit - (ascending.cumsum() - ascending)) // np.arange(len(counts), 0, -1)
    return _thinned(data, rows, np.minimum(counts, max(fair_shares.max(), 1)))


def read_rows(data: Dataset, rows: Int64, encoder: Encoder, scanned: Int64 | None = None) -> Rows:
    """Averages run over the `scanned` rows, which `rows` are among. By default those are the same."""
    levels = np.hstack([encoder.read(data.readings[rows])[0], average_codes(encoder, data, rows, scanned)])
    return Rows(levels, data.labels[rows].astype(np.int64))


def judge_on(data: Dataset, rows: Int64, encoder: Encoder, scanned: Int64 | None = None) -> Judge:
    return Judge(read_rows(data, rows, encoder, scanned), encoder, data.classes)


def rows_and_judge(
    data: Dataset, train: Int64, validation: Int64, encoder: Encoder, scanned: Int64
) -> tuple[Rows, Judge]:
    """The training rows and a judge on the validation rows, from one scan."""
    is_read = np.zeros(len(data), bool)
    is_read[train] = is_read[validation] = True
    every = np.flatnonzero(is_read)  # `union1d` is many times slower
    read = read_rows(data, every, encoder, scanned)
    return _part(read, every, train), Judge(_part(read, every, validation), encoder, data.classes)


def known_judge(data: Dataset, train: Int64, rows: Rows, encoder: Encoder) -> Judge:
    """On some of the training `rows`. If validation's attacks are all new, only this shows a weak model."""
    return Judge(_part(rows, train, capped(data, train, _KNOWN_ROWS)), encoder, data.classes)


def _part(read: Rows, every: Int64, rows: Int64) -> Rows:
    places = np.searchsorted(every, rows)
    return Rows(read.levels[places], read.labels[places])


def codes_of(encoder: Encoder, levels: Int16) -> Int8:
    """The network's inputs for `Rows.levels`."""
    codes = encoder.codes(levels[:, : len(encoder.tags)])
    codes[:, encoder.first_average :] = levels[:, len(encoder.tags) :].clip(-128, 127)
    return codes


def column_tags(encoder: Encoder) -> Int64:
    """The tag behind each column of `Rows.levels`."""
    return np.append(np.arange(len(encoder.tags)), encoder.input_tags[encoder.first_average :])


def unlabelled_rows(data: Dataset, split: Split, limit: int) -> Int64:
    rows = split.train.compress(data.labels[split.train] == UNLABELLED)
    return np.sort(np.random.default_rng(0).permutation(rows)[:limit])


def _labelled(data: Dataset, rows: Int64) -> Int64:
    return rows.compress(data.labels[rows] != UNLABELLED)


def _row_limit(data: Dataset) -> int:
    return MAX_CELLS // 2 // sum(len(tag.categories) or 1 for tag in data.tags)


def _thinned(data: Dataset, rows: Int64, counts: Int64) -> Int64:
    # At random, since a fixed stride can fall in step with a plant's cycle.
    rng, labels = np.random.default_rng(0), data.labels[rows]
    kept = [rng.choice(rows[labels == index], count, replace=False) for index, count in enumerate(counts)]
    return np.sort(np.concatenate(kept))
