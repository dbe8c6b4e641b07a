"""The student's memory: running averages of a few tags, as further inputs to the network."""

from collections.abc import MutableSequence
from dataclasses import dataclass

import numpy as np

from dkdc.detector.encoder import AVERAGE_BITS, LEVEL_LIMIT, Encoder, Trait
from dkdc.detector.scan.arithmetic import saturate
from dkdc.detector.scan.language import (
    CodesOut,
    Levels,
    Readings,
    Struct,
    array,
    bits_of,
    noinline,
    outside,
    unlikely,
    unrolled,
)
from dkdc.detector.scan.levels import is_missing

CODE_BITS = 8


@dataclass
class Recollection(Struct):
    means: MutableSequence[int] = array(np.int32, "averages")
    """In levels, with AVERAGE_BITS of fraction. At 0 they are typical."""
    seen: MutableSequence[int] = array(np.uint16, "averages")
    """The readings that each mean rests on, where that matters."""
    last: MutableSequence[int] = array(np.int16, "averages")


@noinline
@unrolled
def remember(
    encoder: Encoder, recollection: Recollection, readings: Readings, levels: Levels, codes: CodesOut
) -> None:
    """Moves the averages on by one scan, and sets their codes."""
    for index, average in enumerate(encoder.averages):
        value = follow_tag(encoder, index, recollection, readings, levels)
        codes[encoder.first_average + index] = saturate((value * average.gain) >> average.shift, CODE_BITS)


def follow_tag(
    encoder: Encoder, index: int, recollection: Recollection, readings: Readings, levels: Levels
) -> int:
    """One average's value in levels. With no reading, or one out of range, it is 0 and its mean waits."""
    average = encoder.averages[index]
    level = levels[average.tag]
    seen = recollection.seen[index]
    # A missing reading has the typical level, so no other need be looked at.
    if unlikely(outside(level, -LEVEL_LIMIT, LEVEL_LIMIT - 1)) or (
        unlikely(level == 0) and is_missing(bits_of(readings, average.tag))
    ):
        # So a long outage is a restart to the mean, and a brief one is nothing.
        recollection.seen[index] = max(seen - 1, 0)
        return 0
    sample = level
    span = average.span
    if average.trait == Trait.JITTER:
        sample = 0 if unlikely(seen == 0) else abs(level - recollection.last[index]) - average.usual
        recollection.last[index] = level
        recollection.seen[index] = 1
    elif average.trait == Trait.CHANGE and unlikely(seen < 1 << span):
        # A young mean is a short one. It owes nothing to the season of the training log.
        recollection.seen[index] = seen + 1
        while span > 0 and seen + 1 < 1 << span:
            span -= 1
    mean = recollection.means[index]
    mean += (sample * (1 << AVERAGE_BITS) - mean) >> span
    recollection.means[index] = mean
    return level - (mean >> AVERAGE_BITS) if average.trait == Trait.CHANGE else mean >> AVERAGE_BITS
