"""Deals with a log, or a part of one, that was taken at another period than the detector's."""

import numpy as np

from dkdc.base.arrays import Times
from dkdc.base.errors import DkdcError
from dkdc.data.clock import is_regular, period_of, steps_of

_FEWEST_ROWS = 20
_TOLERATED_RATIO = 1.15
"""Periods that differ by more get a note."""
FAR_RATIO = 1.5
"""Periods that differ by more give other verdicts than the device would."""


def far_period(times: Times, expected: float) -> float | None:
    """The rows' own period, if they keep it steadily and it is far from the expected one."""
    found = period_of(times) if len(times) >= _FEWEST_ROWS else None
    is_far = found is not None and max(found, expected) > FAR_RATIO * min(found, expected)
    return found if is_far and is_regular(times) else None


def must_be_thinned(name: str, times: Times, expected: float) -> bool:
    """Whether the rows come much faster than the detector scans. Much slower ones are refused."""
    if (found := far_period(times, expected)) is None:
        return False
    if found > expected:
        raise too_slow(name, found, expected)
    # A clock that ticks less often than the detector scans cannot say which rows to take.
    steps = steps_of(times)
    return bool(np.median(steps[steps > 0]) < _TOLERATED_RATIO * expected)


def too_slow(name: str, found: float, expected: float) -> DkdcError:
    return DkdcError(
        f"{name} has a row every {found:g} s, but the detector is for one every {expected:g} s. It counts "
        f"scans, so its verdicts would be wrong. Export the log at {expected:g} s, or build with "
        f"--period {found:g}. To judge these rows all the same, give --period {found:g} here."
    )


def period_notes(name: str, times: Times, expected: float | None) -> list[str]:
    """One sentence if the periods differ, or else none."""
    found = period_of(times) if expected and len(times) >= _FEWEST_ROWS else None
    return (
        [] if not found or not expected or _agree(found, expected) else [other_period(name, found, expected)]
    )


def other_period(name: str, found: float, expected: float) -> str:
    cure = f"Give --period {expected:g}" if found < expected else "Export all logs at one period"
    return (
        f"{name} has a row every {found:g} s, but the detector is for one every {expected:g} s. It counts "
        f"scans, so expect false alarms. {cure}."
    )


def rate_change_notes(name: str, times: Times) -> list[str]:
    """One sentence on the first stretch of rows that keeps another rate than most of them, or else none."""
    steps = steps_of(times)
    if len(steps) < 2 * _FEWEST_ROWS or steps.min() * _TOLERATED_RATIO > steps.max():
        return []
    usual = period_of(times)
    stretches = steps[: len(steps) // _FEWEST_ROWS * _FEWEST_ROWS].reshape(-1, _FEWEST_ROWS)
    shortest, longest = stretches.min(axis=1), stretches.max(axis=1)
    steady = (shortest > 0) & (longest < 1.5 * shortest)
    rates = stretches.mean(axis=1)
    if usual is None or len(other := np.flatnonzero(steady & ~_agree(rates, usual))) == 0:
        return []
    rate = float(np.median(stretches[other[0]]))
    when = str(times[other[0] * _FEWEST_ROWS].astype("datetime64[s]")).replace("T", " ")
    return [
        f"{name} changes its period: most rows come every {usual:g} s, but those around {when} every "
        f"{rate:g} s. A detector counts scans, so give --period {max(rate, usual):g}, or --exclude that part."
    ]


def _agree(found: float | np.ndarray, expected: float) -> np.ndarray:
    return np.asarray((found < _TOLERATED_RATIO * expected) & (expected < _TOLERATED_RATIO * found))
