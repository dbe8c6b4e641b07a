"""Reads and screens the tags in one loop, for speed on Thumb-1. It changes no answer.

There, a tag with a range takes about 40 bytes as instructions, and 8 as a row of a table.
"""

from dkdc.detector.detector import Detector
from dkdc.detector.encoder import MANTISSA_BITS
from dkdc.detector.scan.language import LevelsOut, Readings, bits_of, noinline, outside, unlikely
from dkdc.detector.scan.levels import (
    SIGN_AND_EXPONENT,
    SIZE_MASK,
    STRAYED,
    log_count,
    read_tag,
    shifted_mantissa,
    with_sign,
)


def read_in_one_pass(detector: Detector, readings: Readings, levels: LevelsOut) -> int:
    """Returns status bits, with STRAYED unless every reading is sound and inside its range."""
    status = 0
    for tag, quiet in enumerate(detector.quiet_counts):
        bits = bits_of(readings, tag)
        size = bits & SIZE_MASK if detector.has_signed_tags else bits
        shift = quiet.exponent - ((size >> MANTISSA_BITS) & SIGN_AND_EXPONENT)
        is_logarithmic = detector.encoder.tag_scales[tag].logarithmic
        if is_logarithmic or not unlikely(shift < 0):
            count = log_count(size, quiet.exponent) if is_logarithmic else shifted_mantissa(size, shift)
            offset = (with_sign(count, bits) if detector.has_signed_tags else count) - quiet.lowest
            if not unlikely(outside(offset, 0, quiet.last)):
                levels[tag] = offset - quiet.centre
                continue
        status |= read_stray(detector, tag, readings, levels)
    return status


@noinline
def read_stray(detector: Detector, tag: int, readings: Readings, levels: LevelsOut) -> int:
    return read_tag(detector.encoder, tag, readings, levels) | STRAYED
