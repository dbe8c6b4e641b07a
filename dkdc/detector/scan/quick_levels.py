"""A quicker way to the levels of a sound scan, for C that is printed for speed. It changes no answer."""

from dataclasses import dataclass

import numpy as np

from dkdc.detector.detector import Detector
from dkdc.detector.encoder import LEVEL_LIMIT, MANTISSA_BITS
from dkdc.detector.scan.language import (
    LevelsOut,
    Readings,
    Struct,
    bits_of,
    for_speed,
    new,
    on_thumb1,
    primitive,
    scalar,
    unrolled,
)
from dkdc.detector.scan.levels import (
    SIGN_AND_EXPONENT,
    SIZE_MASK,
    STRAYED,
    log_count,
    read_carefully,
    shifted_mantissa,
    with_sign,
)
from dkdc.detector.scan.one_pass import read_in_one_pass

DOUBT_BITS = 15
LOW_CENTRE = 1 << (DOUBT_BITS - 1)
"""Up to this centre, a count of DOUBT_BITS gives a level that fits, and leaves room for any usual reading."""
DOUBTFUL = -1
"""The levels must be read again, with care."""


@dataclass
class QuickLook(Struct):
    """What is gathered over all the tags, and tested once."""

    doubt: int = scalar(np.int32)
    """All that must fit DOUBT_BITS with no sign, ORed together."""
    strays: int = scalar(np.int32)
    """How many levels may be outside their ranges. A doubt about such a tag takes it past DOUBT_BITS."""


def screens(detector: Detector) -> bool:
    """Whether the guard's ranges get a quick look as the levels are read."""
    return for_speed() and detector.has_ranges


def read(detector: Detector, readings: Readings, levels: LevelsOut) -> int:
    if screens(detector):
        return read_and_screen(detector, readings, levels) & (STRAYED - 1)
    if for_speed() and read_quickly(detector, readings, levels) != DOUBTFUL:
        return 0
    return read_carefully(detector.encoder, readings, levels)


def read_and_screen(detector: Detector, readings: Readings, levels: LevelsOut) -> int:
    """Returns status bits, with STRAYED unless every level is inside its range."""
    if on_thumb1():
        return read_in_one_pass(detector, readings, levels)
    outcome = read_quickly(detector, readings, levels)
    return read_carefully(detector.encoder, readings, levels) | STRAYED if outcome == DOUBTFUL else outcome


@unrolled
def read_quickly(detector: Detector, readings: Readings, levels: LevelsOut) -> int:
    """Sets the levels without a branch. Returns 0, STRAYED or DOUBTFUL."""
    look = new(QuickLook, detector)
    look.doubt = no_doubt()
    for tag, scale in enumerate(detector.encoder.tag_scales):
        if scale.categories:
            read_category(detector, tag, readings, levels, look)
        elif scale.logarithmic:
            read_logarithmic(detector, tag, readings, levels, look)
        elif scale.signed:
            read_signed(detector, tag, readings, levels, look)
        else:
            read_positive(detector, tag, readings, levels, look)
    if not is_beyond_doubt(look.doubt | look.strays):
        return DOUBTFUL
    return STRAYED if look.strays != 0 else 0


def read_positive(
    detector: Detector, tag: int, readings: Readings, levels: LevelsOut, look: QuickLook
) -> None:
    """A set sign bit makes the shift negative."""
    scale = detector.encoder.tag_scales[tag]
    bits = bits_of(readings, tag)
    shift = places_to_shift(bits, scale.exponent)
    count = mantissa_in_place(bits, shift)
    if scale.centre >= 0 and scale.centre <= LOW_CENTRE:
        look.doubt = add_doubt(look.doubt, count)
        levels[tag] = screen(detector, tag, count, shift, look)
    else:
        keep_level(detector, tag, count, shift, levels, look)


def read_signed(detector: Detector, tag: int, readings: Readings, levels: LevelsOut, look: QuickLook) -> None:
    bits = bits_of(readings, tag)
    shift = places_to_shift(bits & SIZE_MASK, detector.encoder.tag_scales[tag].exponent)
    count = mantissa_in_place(bits & SIZE_MASK, shift)
    keep_level(detector, tag, with_sign(count, bits), shift, levels, look)


def read_logarithmic(
    detector: Detector, tag: int, readings: Readings, levels: LevelsOut, look: QuickLook
) -> None:
    """A set sign bit makes the count too large, which raises a doubt."""
    count = log_count(bits_of(readings, tag), detector.encoder.tag_scales[tag].exponent)
    keep_level(detector, tag, count, 0, levels, look)


def read_category(
    detector: Detector, tag: int, readings: Readings, levels: LevelsOut, look: QuickLook
) -> None:
    scale = detector.encoder.tag_scales[tag]
    bits = bits_of(readings, tag)
    shift = places_to_shift(bits, scale.exponent)
    category = mantissa_in_place(bits, shift)
    look.doubt = add_doubt(look.doubt, scale.categories - 1 - category)
    levels[tag] = screen(detector, tag, category, shift, look)


def keep_level(
    detector: Detector, tag: int, count: int, shift: int, levels: LevelsOut, look: QuickLook
) -> None:
    level = screen(detector, tag, count, shift, look)
    look.doubt = store_level(levels, tag, level, look.doubt)


def screen(detector: Detector, tag: int, count: int, shift: int, look: QuickLook) -> int:
    """Returns the level. A negative shift raises a doubt."""
    quiet = detector.quiet_counts[tag]
    if not quiet.is_bounded:
        look.doubt = add_doubt(look.doubt, shift)
        return minus(count, detector.encoder.tag_scales[tag].centre)
    # The level is made from the offset, to spare a register.
    offset = minus(count, quiet.lowest)
    look.strays = count_stray(look.strays, offset, quiet.last + 1, shift)
    return minus(offset, quiet.centre)


@primitive
def minus(value: int, amount: int) -> int:
    return value - amount


@primitive
def mantissa_in_place(bits: int, shift: int) -> int:
    """With a negative shift, the result means nothing."""
    return shifted_mantissa(bits, abs(shift))


@primitive
def places_to_shift(bits: int, exponent: int) -> int:
    return exponent - ((bits >> MANTISSA_BITS) & SIGN_AND_EXPONENT)


@primitive
def count_stray(strays: int, offset: int, width: int, shift: int) -> int:
    """Adds 1 unless the offset is from 0 to just below the width, and 65535 for a negative shift."""
    return strays + (0 if offset >= 0 and offset < width else 1) + ((shift >> 16) & 0xFFFF)


@primitive
def no_doubt() -> int:
    return 0


@primitive
def add_doubt(doubt: int, value: int) -> int:
    return doubt | value


@primitive
def store_level(levels: LevelsOut, tag: int, level: int, doubt: int) -> int:
    """Returns the doubt, raised if the level does not fit 16 bits."""
    levels[tag] = level
    return doubt | ((level + LEVEL_LIMIT + 1) >> 1)


@primitive
def is_beyond_doubt(doubt: int) -> bool:
    return doubt >> DOUBT_BITS == 0
