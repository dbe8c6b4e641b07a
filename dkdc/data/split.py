"""Divides a log into training, validation and test rows, in that order in time wherever the log allows.

Scores on later rows say what the detector will do next month. Scores on rows from among the training
rows do not: both share a season, and neighbours are near-copies.
"""

import hashlib
from dataclasses import dataclass

import numpy as np

from dkdc.base.arrays import Int8, Int64
from dkdc.base.errors import DkdcError
from dkdc.data.dataset import Dataset
from dkdc.data.shares import TEST, TRAIN, VALIDATION, Shares
from dkdc.data.timeline import Timeline, time_order

VALIDATION_SHARE = 0.2

_ROUNDS, _BLOCKS_IN_A_ROUND = 8, 5
"""Rows in no order are dealt in rounds, so that a table sorted by some column is shared evenly."""


@dataclass(frozen=True)
class Split:
    """Ascending row indices."""

    train: Int64
    validation: Int64
    test: Int64

    @property
    def learnt_from(self) -> Int64:
        """The training and validation rows: all that may choose anything."""
        return np.sort(np.concatenate([self.train, self.validation]), kind="stable")

    @property
    def every_row(self) -> Int64:
        return np.sort(np.concatenate([self.train, self.validation, self.test]), kind="stable")

    @property
    def sha256(self) -> str:
        """Changes whenever a row changes sides."""
        sizes = np.array([len(self.train), len(self.validation)])
        rows = np.concatenate([sizes, self.train, self.validation, self.test])
        return hashlib.sha256(rows.astype("<i8").data).hexdigest()


def split_rows(
    data: Dataset, seed: int = 0, test_share: float = 0.2, validation_share: float = VALIDATION_SHARE
) -> Split:
    """The seed matters only to a single table with neither an order nor a clock."""
    shares = _shares(validation_share, test_share)
    order = time_order(data)
    sides = np.empty(len(data), np.int8)
    if data.ordered:
        sides[order] = Timeline(data, order).sides(shares)
        return _split_of(sides)
    rng = np.random.default_rng(seed)
    for label in np.unique(data.labels):
        rows = order[data.labels[order] == label]
        if data.times is None and len(data.starts) == 1:
            rows = _in_rounds(rows, rng)
        sides[rows] = shares.sides(len(rows))
    return _split_of(sides)


def shuffled_split(data: Dataset, seed: int, test_share: float, validation_share: float) -> Split:
    """Rows dealt at random. It flatters on a time series; only the paper's recipes ask for it."""
    sides = np.empty(len(data), np.int8)
    shuffled = np.random.default_rng(seed).permutation(len(data))
    sides[shuffled] = _shares(validation_share, test_share).sides(len(data))
    return _split_of(sides)


def _shares(validation: float, test: float) -> Shares:
    if validation + test >= 1:
        raise DkdcError(
            f"A test share of {test:g} leaves no rows to train on, as validation takes {validation:g}. "
            "Lower `data.test_share` in the recipe."
        )
    return Shares(validation, test)


def _split_of(sides: Int8) -> Split:
    return Split(*(np.flatnonzero(sides == side) for side in (TRAIN, VALIDATION, TEST)))


def _in_rounds(rows: Int64, rng: np.random.Generator) -> Int64:
    """The rows in blocks, reordered so that each fifth of the result takes one block from every round."""
    blocks = np.array_split(rows, _ROUNDS * _BLOCKS_IN_A_ROUND)
    rounds = rng.permuted(np.arange(len(blocks)).reshape(_ROUNDS, _BLOCKS_IN_A_ROUND), axis=1)
    return np.concatenate([blocks[block] for block in rounds.T.ravel()])
