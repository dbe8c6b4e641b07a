"""Finds tags that should move and have stopped."""

from collections.abc import MutableSequence
from dataclasses import dataclass

import numpy as np

from dkdc.detector.guard import MARGIN, NEVER, PEAK_SHIFT, TOP_SCORE, Guard
from dkdc.detector.scan.findings import FAILED_LATELY, Findings, record
from dkdc.detector.scan.history import MISSING_NOW, History, levels_now
from dkdc.detector.scan.language import Struct, array, scalar, unlikely
from dkdc.detector.scan.turns import end_of_turn, first_in_turn


@dataclass
class Stills(Struct):
    frozen_for: int = scalar(np.uint8)
    """Scans for which the status has yet to say that a tag is frozen."""
    still_for: MutableSequence[int] = array(np.uint8, "stillness")
    """Blocks for which each level has been the same."""
    samples: MutableSequence[int] = array(np.int16, "stillness")
    """The levels a block ago."""


def check_stillness(guard: Guard, history: History, stills: Stills, found: Findings, turn: int) -> None:
    """Compares each tag whose turn it is with its level a block ago."""
    now = levels_now(history)
    gaps = history.gaps
    first = len(guard.relations)
    for index in range(
        first_in_turn(guard, turn, first), end_of_turn(guard, turn, first, len(guard.stillness))
    ):
        watch = guard.stillness[index]
        level = now[watch.tag]
        has_moved = level != stills.samples[index]
        is_missing = unlikely(gaps) and (history.missing[watch.tag] & MISSING_NOW) != 0
        if is_missing and found.marks[first + index] & FAILED_LATELY:
            # A frozen tag stays so while it has no reading.
            stills.frozen_for = guard.block
        elif has_moved or is_missing or history.phases & watch.paused_in:
            stills.samples[index] = level
            stills.still_for[index] = 0
        else:
            limit = watch.rest_limit if level == watch.rest else watch.limit
            if stills.still_for[index] + 1 < limit:
                stills.still_for[index] += 1
            elif limit != NEVER:
                record_frozen(guard, stills, found, index)


def record_frozen(guard: Guard, stills: Stills, found: Findings, index: int) -> None:
    stills.frozen_for = guard.block
    check = len(guard.relations) + index
    if record(guard, found, check, MARGIN, 0, guard.first_stillness_check + index):
        # There is no doubt which tag is to blame, so it counts as much as any check can.
        if guard.spreads:
            found.peaks[check] = TOP_SCORE >> PEAK_SHIFT
        else:
            found.scores[check] = TOP_SCORE
