"""Learns how each sensor fails to give a reading: codes such as -9999, drops to zero, and rare upsets.

The guard passes over such readings for as long as they usually last, so that they set no limit.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dkdc.base.arrays import Bool, Float32, Int16, Int64
from dkdc.base.columns import each_column, transposed
from dkdc.data.dataset import Dataset
from dkdc.detector.encoder import LEVEL_LIMIT, Encoder, Status
from dkdc.detector.guard import ANY_READING, ENDLESS, Dropout
from dkdc.encoding.no_reading import FEW_STATES, no_reading_codes
from dkdc.scores.episodes import episodes, latest_index, recording_breaks

_SAMPLE_ROWS = 20_000
_BLOCK_CELLS = 8_000_000
LONGEST_SPIKE = 3
"""Scans. A drop to a reading that can also be true is real if it lasts longer."""
_UPSET_SHARE, _FEWEST_TRIMMED = 0.01, 3
"""A tag's usual range leaves out this share of its readings at each end, and at least this many."""
FURTHER = 0.5
"""The next upset may go this much further than the worst in the log."""
_MOST_ZEROS = 0.05
"""A tag that is at zero for more of the time has a mode there."""
_CLEAR_OF_ZERO = 0.25
"""Readings are nowhere near zero if they keep this share of their own range away from it."""
_JUMP = 4
"""A drop to zero is a jump if it is this many times the tag's usual large step."""
_AGREEMENT = 0.9
"""A switch explains a tag's zeros if it is in a state of its own for this share of them, and seldom else."""


def read_levels(readings: Float32, encoder: Encoder) -> Int16:
    """Tags by rows."""
    levels = np.empty(readings.shape[::-1], np.int16)
    step = _BLOCK_CELLS // readings.shape[1]
    for start in range(0, len(readings), step):
        levels[:, start : start + step] = transposed(encoder.read(readings[start : start + step])[0])
    return levels


def fit_dropouts(data: Dataset, encoder: Encoder) -> tuple[Dropout, ...]:
    """`data` holds normal rows. Only codes can be told in rows with no time order."""
    levels = read_levels(data.readings, encoder)
    # A historian writes the same code for any tag that fails.
    codes = {code for _, readings in _numbers(data) for code in no_reading_codes(readings)}
    level_of = {
        reading: read_levels(np.full((1, len(data.tags)), reading, np.float32), encoder)[:, 0].tolist()
        for reading in (0, *codes)
    }
    sample = data.readings[:: 1 + len(data) // _SAMPLE_ROWS].T
    switches = levels[[_count_values(column) == 2 for column in sample]]
    breaks = recording_breaks(data) | data.gaps
    dropouts: list[Dropout] = []
    for tag, readings in _numbers(data):
        own_codes = no_reading_codes(readings, also=codes) if codes else []
        own = [exactly(tag, code, level_of[code][tag]) for code in own_codes]
        if data.ordered and not encoder.scales.logarithmic[tag]:
            zero = exactly(tag, 0, level_of[0][tag])
            own += _zero(
                zero, levels[tag], _left(own, levels[tag], readings), readings == 0, switches, breaks
            )
            own += _upsets(tag, levels[tag], _left(own, levels[tag], readings))
        dropouts += own
    return tuple(dropouts)


def _numbers(data: Dataset) -> Iterator[tuple[int, Float32]]:
    """Each tag that is not a category, with its readings."""
    return ((tag, own) for tag, own in enumerate(each_column(data.readings)) if not data.tags[tag].categories)


def excused(dropout: Dropout, levels: Int16, readings: Float32) -> Bool:
    """The rows on which the scan passes over one tag's reading."""
    inside = (levels >= dropout.low) & (levels <= dropout.high)
    if dropout.size != ANY_READING:
        inside &= np.abs(readings).view(np.int32) == dropout.size
    counts = _counts(inside)
    return (counts > 0) & (np.minimum(counts, ENDLESS) <= dropout.scans)


def _counts(inside: Bool) -> Int64:
    """For each row, how many running have been inside."""
    return np.arange(len(inside)) - latest_index(~inside)


def _left(dropouts: list[Dropout], levels: Int16, readings: Float32) -> Bool:
    """The rows with a reading that none of the dropouts passes over."""
    rows = np.isfinite(readings)
    for dropout in dropouts:
        rows &= ~excused(dropout, levels, readings)
    return rows


def exactly(tag: int, reading: float, level: int) -> Dropout:
    return Dropout(tag, level, level, ENDLESS, Status.MISSING, int(np.float32(abs(reading)).view(np.int32)))


def _zero(
    zero: Dropout, levels: Int16, present: Bool, zeros: Bool, switches: Int16, breaks: Bool
) -> Iterator[Dropout]:
    others = levels[present & ~zeros].astype(np.float32)
    if not zeros.any() or _count_values(others[:: 1 + len(others) // _SAMPLE_ROWS]) <= FEW_STATES:
        return
    if _explained(zeros, switches):
        return
    starts, ends = episodes(zeros)
    lengths = ends - starts
    low, high = usual_range(others)
    clear_of_zero = _CLEAR_OF_ZERO * (high - low)
    if zeros.mean() <= _MOST_ZEROS and max(low - zero.low, zero.low - high) > clear_of_zero:
        # A sensor that stays at zero for far longer than it ever did has failed, or is being forced.
        yield replace(zero, scans=min(max(2 * int(lengths.max()), LONGEST_SPIKE), ENDLESS - 1))
        return
    lone = lone_zeros(zero.low, levels, others, starts, ends, breaks)
    if lone.any():
        status = Status.MISSING if lone.mean() > 0.5 else 0  # else each true zero would show as missing
        yield replace(zero, scans=int(lengths[lone].max()), status=status)


def lone_zeros(
    zero: int, levels: Int16, others: Int16 | Float32, starts: Int64, ends: Int64, breaks: Bool
) -> Bool:
    """Which runs of zeros are brief and between two jumps. Where zero can be true, no others drop out."""
    others = others.astype(np.float32)
    low, high = usual_range(others)
    large_step = max(float(np.quantile(np.abs(np.diff(others)), 0.9)), 1)
    neighbours = levels.take([starts - 1, ends], mode="clip").astype(np.int32)
    heights = np.abs(neighbours - zero).min(axis=0)
    jumps = heights > max(_JUMP * large_step, _CLEAR_OF_ZERO * (high - low))
    at_a_break = breaks.take([starts, ends], mode="clip").any(axis=0)  # a step across one is no jump
    lone: Bool = jumps & ~at_a_break & (ends - starts <= LONGEST_SPIKE)
    return lone


def _explained(zeros: Bool, switches: Int16) -> bool:
    """Whether a two-state tag, such as a pump's, has one state just when a reading is zero."""
    rows = np.flatnonzero(zeros)
    same = switches == switches[:, rows[len(rows) // 2], None]
    agreeing = np.count_nonzero(same[:, rows], axis=1)
    return bool((agreeing >= _AGREEMENT * np.maximum(np.count_nonzero(same, axis=1), len(rows))).any())


def _upsets(tag: int, levels: Int16, present: Bool) -> Iterator[Dropout]:
    """The rare readings that lie further outside a busy tag's usual range than that range is wide."""
    values = levels[present].astype(np.float32)
    if len(values) <= 4 * _FEWEST_TRIMMED:
        return
    low, high = usual_range(values)
    sample = values[:: 1 + len(values) // _SAMPLE_ROWS]
    if _count_values(sample[(sample >= low) & (sample <= high)]) <= 2:
        return  # a switch, or a standby pump's flow
    width, lowest, highest = high - low, float(values.min()), float(values.max())
    under = lowest - FURTHER * (low - lowest), low - width
    over = high + width, highest + FURTHER * (highest - high)
    for side in (under, over):
        first, last = (int(level) for level in np.clip(side, -LEVEL_LIMIT - 1, LEVEL_LIMIT))
        inside = (levels >= first) & (levels <= last)
        if (inside & present).any():
            scans = min(int(_counts(inside).max()), ENDLESS - 1)
            yield Dropout(tag, first, last, scans, Status.OUT_OF_RANGE)


def usual_range(values: Float32) -> tuple[float, float]:
    trimmed = min(max(int(_UPSET_SHARE * len(values)), _FEWEST_TRIMMED), len(values) // 4)
    low, high = np.partition(values, [trimmed, -1 - trimmed])[[trimmed, -1 - trimmed]]
    return float(low), float(high)


def _count_values(values: Float32) -> int:
    return len(np.unique(values[np.isfinite(values)]))
