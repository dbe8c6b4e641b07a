"""The levels that the guard works on: this scan's and the last one's, and which of them are missing."""

from collections.abc import MutableSequence
from dataclasses import dataclass

import numpy as np

from dkdc.detector.guard import Guard
from dkdc.detector.scan.language import (
    Levels,
    LevelsOut,
    Readings,
    Struct,
    array,
    bits_of,
    noinline,
    scalar,
)
from dkdc.detector.scan.levels import is_missing

MISSING_NOW = 1
"""Marks a tag that has no reading on this scan."""
MISSING_BEFORE = 2
"""Marks a tag that had none on the scan before."""


@dataclass
class History(Struct):
    odd_turn: bool = scalar(np.bool_)
    """The two arrays of levels take turns, so that nothing is copied."""
    gaps: bool = scalar(np.bool_)
    """Whether any tag has a mark."""
    phases: int = scalar(np.int32)
    """Whether each accepted mode is on, off, or changing."""
    even: MutableSequence[int] = array(np.int16, "tags")
    odd: MutableSequence[int] = array(np.int16, "tags")
    missing: MutableSequence[int] = array(np.uint8, "tags")
    """Each tag's marks."""


def levels_now(history: History) -> LevelsOut:
    return history.odd if history.odd_turn else history.even


def levels_before(history: History) -> Levels:
    return history.even if history.odd_turn else history.odd


@noinline
def mark_missing(guard: Guard, history: History, readings: Readings) -> None:
    """Moves the marks of missing readings on by one scan."""
    all_marks = 0
    for tag in range(guard.tags):
        marks = (history.missing[tag] & MISSING_NOW) * MISSING_BEFORE
        marks += MISSING_NOW if is_missing(bits_of(readings, tag)) else 0
        history.missing[tag] = marks
        all_marks |= marks
    history.gaps = all_marks != 0


@noinline
def lose_scan(guard: Guard, history: History) -> None:
    """To the next scan, all of the last one's readings are missing."""
    history.gaps = True
    for tag in range(guard.tags):
        history.missing[tag] = MISSING_NOW
