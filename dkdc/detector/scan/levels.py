"""Readings to levels, in integer instructions alone.

A level is a reading in 16-bit fixed point, zero at the tag's typical value: level = count - centre.
Linear tags: a float is mantissa * 2^(e - 150), so its count of steps is mantissa >> (exponent - e).
Logarithmic tags: a float's bits are its logarithm, with straight lines between the powers of two.
"""

from dkdc.detector.encoder import (
    INFINITY_BITS,
    LEVEL_LIMIT,
    LOG_SHIFT,
    MANTISSA_BITS,
    NO_CATEGORY,
    Encoder,
    Status,
)
from dkdc.detector.scan.arithmetic import fits_16_bits
from dkdc.detector.scan.language import (
    LevelsOut,
    Readings,
    bits_of,
    compact,
    outside,
    primitive,
    unlikely,
)

SIZE_MASK = 0x7FFFFFFF
"""All of a float's bits but its sign."""
SIGN_AND_EXPONENT = 0x1FF
"""A float's top nine bits."""
STRAYED = 128
"""Lies above the status bits. A level may be outside one of the guard's ranges."""
LOG_MASK = (1 << (32 - LOG_SHIFT)) - 1
"""The bits of a float that a logarithmic tag keeps."""


@compact
def read_carefully(encoder: Encoder, readings: Readings, levels: LevelsOut) -> int:
    """Sets each tag's level, and returns status bits. A missing reading gets the typical level."""
    status = 0
    for tag in range(len(encoder.tag_scales)):
        status |= read_tag(encoder, tag, readings, levels)
    return status


def read_tag(encoder: Encoder, tag: int, readings: Readings, levels: LevelsOut) -> int:
    scale = encoder.tag_scales[tag]
    bits = bits_of(readings, tag)
    size = bits & SIZE_MASK
    if scale.logarithmic:
        count = log_count(size, scale.exponent)
    else:
        # An unshifted mantissa, like the logarithm of infinity, is outside every tag's levels.
        count = shifted_mantissa(size, max(scale.exponent - (size >> MANTISSA_BITS), 0))
    level = with_sign(count, bits) - scale.centre
    status = 0
    if scale.categories and unlikely(outside(level, 0, scale.categories - 1)):
        status = Status.MISSING if is_missing(size) else Status.UNSEEN_CATEGORY
        level = NO_CATEGORY
    elif not fits_16_bits(level):
        status = Status.MISSING if is_missing(size) else Status.OUT_OF_RANGE
        level = 0 if is_missing(size) else -LEVEL_LIMIT - 1 if level < 0 else LEVEL_LIMIT
    levels[tag] = level
    return status


def is_missing(bits: int) -> bool:
    """NaN and infinity have every exponent bit set."""
    return (bits & SIZE_MASK) >= INFINITY_BITS


@primitive
def shifted_mantissa(bits: int, shift: int) -> int:
    """A float's mantissa with its leading 1, shifted right by 0 to 255 places."""
    leading_one = 1 << MANTISSA_BITS
    return ((bits & (leading_one - 1)) | leading_one) >> min(shift, MANTISSA_BITS + 1)


def log_count(bits: int, exponent: int) -> int:
    return max(((bits >> LOG_SHIFT) & LOG_MASK) - (exponent << (MANTISSA_BITS - LOG_SHIFT)), 0)


def with_sign(count: int, bits: int) -> int:
    """Negates the count if the sign bit is set, without a branch."""
    ones = bits >> 31
    return (count ^ ones) - ones
