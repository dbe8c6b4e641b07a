"""The counts of each tag at which a reading is sound and in its ranges, for a quick look on the device."""

from collections.abc import Sequence
from dataclasses import dataclass

from dkdc.detector.encoder import LEVEL_LIMIT, MANTISSA_BITS, TagScale
from dkdc.detector.guard import Range

_IMMEDIATE_BITS = 8
"""An instruction can hold a constant with this many significant bits."""
_BEYOND_ALL_COUNTS = 2 << MANTISSA_BITS


@dataclass(frozen=True)
class QuietCounts:
    """From `lowest` to `lowest + last`. It may leave out a few at each end."""

    is_bounded: bool
    """Whether the tag has a range at all."""
    lowest: int
    last: int
    centre: int
    """The count of the typical reading, less `lowest`."""
    exponent: int
    """The tag's own, repeated so that one row serves a loop."""


def quiet_counts(scale: TagScale, ranges: Sequence[Range]) -> QuietCounts:
    """`ranges` are those on this tag."""
    lowest, highest = (0, scale.categories - 1) if scale.categories else (-LEVEL_LIMIT - 1, LEVEL_LIMIT)
    for own in ranges:
        lowest, highest = max(lowest, own.lowest), min(highest, own.highest)
    if not scale.signed and lowest <= -scale.centre:
        lowest = -scale.centre  # the quick way reads no count below 0
    elif lowest < 0 <= highest:
        lowest = -_shortened(-lowest)
    if lowest > highest:
        lowest = highest = _BEYOND_ALL_COUNTS - scale.centre
    last = _shortened(highest + 1 - lowest) - 1
    return QuietCounts(bool(ranges), scale.centre + lowest, last, -lowest, scale.exponent)


def _shortened(size: int) -> int:
    dropped = max(size.bit_length() - _IMMEDIATE_BITS, 0)
    return size >> dropped << dropped
