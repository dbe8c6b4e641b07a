"""Sums of residuals over a block of scans, which find small errors that persist, and follow slow drift."""

from collections.abc import MutableSequence
from dataclasses import dataclass

import numpy as np

from dkdc.detector.guard import (
    DRIFT_HOLDOFF,
    GAIN_SHIFT,
    MARGIN,
    SETTLING_BLOCKS,
    STRAINED,
    Guard,
    Relation,
)
from dkdc.detector.scan.arithmetic import clamp, excess
from dkdc.detector.scan.findings import UNREAD, Findings, record
from dkdc.detector.scan.history import History, levels_now
from dkdc.detector.scan.language import (
    Levels,
    Struct,
    array,
    compact,
    noinline,
    outside,
    scalar,
    unlikely,
    unrolled,
)
from dkdc.detector.scan.standing import stands


@dataclass
class Memories(Struct):
    blocks: int = scalar(np.uint16)
    """Blocks since the baselines last had their chance to move."""
    unsettled: int = scalar(np.uint16)
    """How many baselines have yet to settle."""
    drift_holdoff: int = scalar(np.uint8)
    """Chances that the baselines have yet to miss."""
    sums: MutableSequence[int] = array(np.int16, "remembering")
    baselines: MutableSequence[int] = array(np.int16, "remembering")
    settling: MutableSequence[int] = array(np.uint8, "remembering")
    """Blocks for which each baseline has yet to hold still since the restart."""


@unrolled
def applies(relation: Relation, history: History, now: Levels) -> bool:
    """Whether the plant is in the relation's mode."""
    gate = relation.gate
    return (history.phases & relation.paused_in) == 0 and (
        gate is None or (now[gate.tag] > gate.level) == gate.above
    )


def start_memories(guard: Guard, memories: Memories) -> None:
    for index, memory in enumerate(guard.memories):
        memories.baselines[index] = guard.weighed[index].baseline
        if guard.settles and memory.reach > 0:
            memories.settling[index] = SETTLING_BLOCKS
            memories.unsettled += 1


def check_blocks(guard: Guard, history: History, memories: Memories, found: Findings, turn: int) -> None:
    """Checks the sums whose block ends on this scan, and starts them again."""
    first = guard.turns[turn].first
    end = min(guard.turns[turn].end, guard.remembering)
    drifts = is_drift_block(guard, memories)
    for index in range(first, end):
        memory = guard.memories[index]
        total = memories.sums[index]
        is_out = outside(total - memory.low, 0, memory.width)
        memories.sums[index] = total * drifts
        if unlikely(is_out):
            record_block_excursion(guard, memories, found, index, total)
    if guard.settles and unlikely(memories.unsettled > 0):
        count_settling(guard, history, memories, found, first, end)
    if drifts:
        follow_drift(guard, memories, found, first, end)


def is_drift_block(guard: Guard, memories: Memories) -> bool:
    return guard.drift_blocks == 1 or memories.blocks == guard.drift_blocks - 1


@compact
def record_block_excursion(guard: Guard, memories: Memories, found: Findings, index: int, total: int) -> None:
    memory = guard.memories[index]
    score = (excess(total - memory.low, 0, memory.width) * memory.gain) >> GAIN_SHIFT
    if score > guard.faint:
        mean = total >> guard.block_shift
        if record(guard, found, index, score, mean, guard.first_block_check + index) and score >= MARGIN:
            found.block_at_limit = True
        if guard.settles and score >= STRAINED:
            take_up_offset(guard, memories, index, mean)


def take_up_offset(guard: Guard, memories: Memories, index: int, mean: int) -> None:
    """Moves a baseline by its block's whole mean. Once settled it may only go back towards its home.

    So a restart finds the drift that it had followed, and a sensor that is set right again clears.
    """
    home = guard.weighed[index].baseline
    baseline = memories.baselines[index]
    if memories.settling[index] == 0:
        memories.baselines[index] = clamp(baseline - mean, min(home, baseline), max(home, baseline))
    else:
        reach = guard.memories[index].reach
        memories.baselines[index] = clamp(baseline - mean, home - reach, home + reach)
        if memories.baselines[index] != baseline:
            memories.settling[index] = SETTLING_BLOCKS


@compact
def count_settling(
    guard: Guard, history: History, memories: Memories, found: Findings, first: int, end: int
) -> None:
    """A block counts only if the relation was judged at its end: its pump may be off for now."""
    now = levels_now(history)
    for index in range(first, end):
        is_read = (found.marks[index] & UNREAD) == 0
        if memories.settling[index] > 0 and is_read and applies(guard.weighed[index], history, now):
            memories.settling[index] -= 1
            if memories.settling[index] == 0:
                memories.unsettled -= 1


@noinline
def follow_drift(guard: Guard, memories: Memories, found: Findings, first: int, end: int) -> None:
    """Moves each baseline against what its block's sum has strayed, and starts that sum again."""
    # No baseline moves for a while after a block at its limit, so that none follows an attack.
    if found.block_at_limit:
        memories.drift_holdoff = DRIFT_HOLDOFF
    elif memories.drift_holdoff > 0 and first == 0:
        memories.drift_holdoff -= 1
    half = 1 << (guard.drift_shift - 1)
    for index in range(first, end):
        memory = guard.memories[index]
        total = memories.sums[index]
        memories.sums[index] = 0
        has_strayed = outside(total, memory.wander_low, memory.wander_high)
        if has_strayed and memories.drift_holdoff == 0 and not stands(guard, found, index):
            strayed = total - (memory.wander_low if total < 0 else memory.wander_high)
            step = clamp((strayed + half) >> guard.drift_shift, -memory.slew, memory.slew)
            home = guard.weighed[index].baseline
            moved = memories.baselines[index] - step
            memories.baselines[index] = clamp(moved, home - memory.reach, home + memory.reach)
