"""Which check raised an alarm, and what reading it expected.

A scan only notes the cause. The sums that give a reading are done when somebody asks for it.
"""

from dataclasses import dataclass

import numpy as np

from dkdc.detector.detector import Detector
from dkdc.detector.encoder import INFINITY_BITS, LOG_SHIFT, MANTISSA_BITS, Encoder
from dkdc.detector.guard import Guard
from dkdc.detector.scan.findings import Findings
from dkdc.detector.scan.history import MISSING_NOW, History, levels_now
from dkdc.detector.scan.language import Readings, Struct, bits_of, for_speed, scalar
from dkdc.detector.scan.levels import is_missing
from dkdc.detector.scan.verdict import NO_TAG

NAN_BITS = 0x7FC00000
SIGN_BIT = -(1 << 31)
FARTHEST_LEVEL = 65535
"""An expected level goes no further: twice as far as a reading's."""


@dataclass
class Cause(Struct):
    """The worst check, when tags were last named."""

    check: int = scalar(np.uint16)
    tag: int = scalar(np.uint16)
    """The tag that the check is on."""
    score: int = scalar(np.uint16)
    level: int = scalar(np.int16)
    """That tag's level."""
    error: int = scalar(np.int32)
    actual: int = scalar(np.int32)
    """The bits of that tag's reading."""


def name_check(guard: Guard, history: History, readings: Readings, found: Findings, cause: Cause) -> None:
    check = found.check
    tag = tag_of(guard, check)
    cause.check = check
    cause.tag = tag
    cause.score = found.score
    cause.level = levels_now(history)[tag]
    cause.error = found.error
    cause.actual = NAN_BITS if history.missing[tag] & MISSING_NOW else bits_of(readings, tag)


def name_student(detector: Detector, readings: Readings, tag: int, cause: Cause) -> None:
    """The student is on no one tag, so it takes the one that it blames most."""
    cause.check = detector.student_check
    cause.tag = tag
    cause.actual = NAN_BITS if tag == NO_TAG else bits_of(readings, tag)


def tag_of(guard: Guard, check: int) -> int:
    first = len(guard.weighed)
    if guard.lone_checks and (first == 0 or check >= first):
        return guard.lone_checks[check - first].tag
    return guard.weighed[check].terms[0].tag


def expected_bits(detector: Detector, cause: Cause) -> int:
    """The reading that would have left the check with no error, as the bits of a float."""
    if is_missing(cause.actual):
        return NAN_BITS
    guard = detector.guard
    level = 0
    if guard and cause.check != detector.student_check:
        if cause.check >= len(guard.relations) and cause.check < guard.first_jump_condition:
            return NAN_BITS  # of a frozen tag, any other reading
        level = level_without(guard, cause.check, cause.level, cause.error)
    elif detector.encoder.tag_scales[cause.tag].categories:
        return NAN_BITS  # no category is the typical one
    return reading_bits(detector.encoder, cause.tag, level)


def level_without(guard: Guard, check: int, level: int, error: int) -> int:
    """The level of the check's own tag at which its error would be less by so much."""
    weight = 1
    shift = 0
    if guard.weighed and check < len(guard.weighed):
        # Code for speed has these in a table of their own, which a program that explains nothing leaves out.
        weight = guard.own_weights[check].weight if for_speed() else guard.weighed[check].terms[0].weight
        shift = guard.own_weights[check].shift if for_speed() else guard.weighed[check].shift
    elif guard.ranges and check < len(guard.relations):
        weight = guard.ranges[check - len(guard.weighed)].weight
        shift = guard.ranges[check - len(guard.weighed)].shift
    return quotient(((weight * level) >> shift) - error, shift, weight)


def quotient(part: int, shift: int, weight: int) -> int:
    """part * 2^shift / weight, up to FARTHEST_LEVEL.

    It is long division, since small cores have no instruction for it. One more bit rounds the result.
    """
    remainder = 0
    halves = 0
    for step in range(32 + shift):
        remainder += remainder + ((abs(part) >> (30 - step)) & 1 if step <= 30 else 0)
        halves = min(2 * halves, 2 * FARTHEST_LEVEL - 1)
        if remainder >= abs(weight):
            remainder -= abs(weight)
            halves += 1
    level = (halves + 1) >> 1
    return -level if (part ^ weight) < 0 else level


def reading_bits(encoder: Encoder, tag: int, level: int) -> int:
    """The reading that a level stands for, as the bits of a float."""
    scale = encoder.tag_scales[tag]
    count = level + scale.centre
    size = abs(count)
    if size == 0:
        return 0
    exponent = scale.exponent
    if scale.logarithmic:
        size += exponent << (MANTISSA_BITS - LOG_SHIFT)
        size = min(size, (INFINITY_BITS >> LOG_SHIFT) - 1) << LOG_SHIFT
    else:
        for _ in range(MANTISSA_BITS):
            if size < 1 << MANTISSA_BITS:
                size += size
                exponent -= 1
        # The mantissa's leading 1 makes up the exponent.
        size += (exponent - 1) << MANTISSA_BITS
    return size | SIGN_BIT if count < 0 else size
