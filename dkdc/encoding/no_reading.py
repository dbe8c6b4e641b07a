"""The numbers that historians and drivers write where they have no reading."""

from collections.abc import Collection

import numpy as np

from dkdc.base.arrays import Bool, Float32, Float64

ABSURD = 1e30
"""Some write a value near a float's limit."""
FEW_STATES = 8
"""A tag with no more values than this is a switch or a setting, not a measurement."""

_NEGATIVE_CODES = (-999, -9999, -99999, -999999, -32768, -32767)
_POSITIVE_CODES = (9999, 99999, 32767, 65535)
"""These may also be a switch's true state, such as a valve's full scale."""


def is_code(readings: Float32 | Float64) -> Bool:
    return np.asarray(np.isin(readings, _NEGATIVE_CODES + _POSITIVE_CODES) | (np.abs(readings) >= ABSURD))


def no_reading_codes(readings: Float32 | Float64, also: Collection[float] = ()) -> list[float]:
    """The codes among one tag's readings, or in `also`, that lie far from all its true readings."""
    coded = is_code(readings)
    found = {*np.unique(readings[coded & np.isfinite(readings)]).tolist(), *also}
    if not found or len(others := np.unique(readings[~coded & np.isfinite(readings)])) == 0:
        return []
    least, greatest = float(others[0]), float(others[-1])
    # A gap as wide as the readings are large, so that a steady pressure of -990 is not taken for a code.
    gap = max(greatest - least, abs(least) / 2, abs(greatest) / 2)
    if len(others) <= FEW_STATES:
        found -= set(_POSITIVE_CODES)
    return sorted(code for code in found if not least - gap <= code <= greatest + gap)
