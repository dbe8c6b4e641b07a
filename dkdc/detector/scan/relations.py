"""Relations between the tags' levels that hold in normal running, checked on every scan.

residual = (sum of weight * level >> shift) + curve + baseline
"""

import numpy as np

from dkdc.detector.guard import WILD, Curve, Guard, Relation
from dkdc.detector.scan.arithmetic import add_product, clamp, excess, may_be_outside
from dkdc.detector.scan.findings import UNREAD, Findings, record
from dkdc.detector.scan.history import History, levels_before, levels_now
from dkdc.detector.scan.language import (
    Levels,
    compact,
    for_speed,
    new_array,
    noinline,
    on_thumb1,
    outside,
    times,
    unlikely,
    unrolled,
)
from dkdc.detector.scan.memory import Memories, applies


@noinline
@unrolled
def check_relations(guard: Guard, history: History, memories: Memories, found: Findings) -> None:
    now = levels_now(history)
    was = levels_before(history)
    for index, relation in enumerate(guard.weighed):
        if applies(relation, history, now) and (for_speed() or (found.marks[index] & UNREAD) == 0):
            if on_thumb1():
                check_term_by_term(guard, index, now, was, memories, found)
            else:
                check_residual(
                    guard, index, weighed_sum(relation, now, was) + bend(relation, now), memories, found
                )


@unrolled
def check_term_by_term(
    guard: Guard, index: int, now: Levels, was: Levels, memories: Memories, found: Findings
) -> None:
    """The same sum, in few registers."""
    relation = guard.weighed[index]
    total = 0
    for term in relation.terms:
        if term.weight != 0:
            total = add_product(total, term.weight, (was if term.previous else now)[term.tag])
    check_residual(guard, index, (total >> relation.shift) + bend(relation, now), memories, found)


@compact
def check_relations_with_gaps(guard: Guard, history: History, memories: Memories, found: Findings) -> None:
    """Code for speed weighs even the relations that lack a reading, so their sums are put back afterwards."""
    sums = new_array(np.int16, guard.remembering)
    for index in range(guard.remembering):
        if found.marks[index] & UNREAD:
            sums[index] = memories.sums[index]
    check_relations(guard, history, memories, found)
    for index in range(guard.remembering):
        if found.marks[index] & UNREAD:
            memories.sums[index] = sums[index]


@unrolled
def weighed_sum(relation: Relation, now: Levels, was: Levels) -> int:
    total = sum(times(term.weight, (was if term.previous else now)[term.tag]) for term in relation.terms)
    return total >> relation.shift


@unrolled
def bend(relation: Relation, now: Levels) -> int:
    return curve_height(relation.curve, now[relation.curve.tag]) if relation.curve else 0


def curve_height(curve: Curve, level: int) -> int:
    """Between the knots on each side of the level, or along the nearer end piece."""
    knot = clamp((level - curve.start) >> curve.shift, 0, len(curve.heights) - 2)
    beyond = level - curve.start - (knot << curve.shift)
    return curve.heights[knot] + (((curve.heights[knot + 1] - curve.heights[knot]) * beyond) >> curve.shift)


def check_residual(guard: Guard, index: int, weighed: int, memories: Memories, found: Findings) -> None:
    relation = guard.weighed[index]
    all_remember = guard.remembering == len(guard.weighed)
    remembers = guard.remembering > 0 and (all_remember or index < guard.remembering)
    residual = weighed + (memories.baselines[index] if remembers else relation.baseline)
    if on_thumb1():
        # A call that stays in line takes less flash than a jump and back, and no more time.
        is_near = may_be_outside(residual, relation.low - guard.faint, relation.high + guard.faint)
        if not unlikely(not is_near):
            residual = record_excursion(guard, residual, index, found)
        if remembers:
            memories.sums[index] += residual
    else:
        # The sum is read beside the baseline, since a load that follows another is quicker.
        total = memories.sums[index] if remembers else 0
        if unlikely(outside(residual, relation.low - guard.faint, relation.high + guard.faint)):
            residual = record_excursion(guard, residual, index, found)
        if remembers:
            memories.sums[index] = total + residual


@noinline
def record_excursion(guard: Guard, residual: int, index: int, found: Findings) -> int:
    """Scores a residual that may be outside its band, and returns what it adds to the block's sum."""
    if for_speed() and found.marks[index] & UNREAD:
        return 0
    relation = guard.weighed[index]
    distance = excess(residual, relation.low, relation.high)
    if not on_thumb1() or distance > guard.faint:
        record(guard, found, index, distance, residual, index)
    return clamp(residual, relation.low - WILD, relation.high + WILD)
