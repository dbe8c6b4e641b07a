"""Chooses each tag's levels so that neither a glitch nor a long tail costs the rest their resolution."""

from dataclasses import replace

import numpy as np

from dkdc.base.arrays import Bool, Float32, Float64, Int64
from dkdc.data.dataset import NORMAL, Dataset
from dkdc.detector.encoder import Scales
from dkdc.encoding.integers import linear_steps
from dkdc.encoding.no_reading import ABSURD, no_reading_codes

HEADROOM = 4
"""Levels reach at least this many times further from the typical value than any training reading."""

_SEASON_HEADROOM = 24, 64
"""The log may hold but one season. So levels reach twice the size of the reading, within these many times
the deviation that nearly all readings keep to. Beyond that, too few levels would be left for those."""
_FEW_STATES = 32
_READINGS_OF_A_STATE = 8
_SAMPLE_CELLS = 4_000_000
_LOG_RANGE = (2.0**-40, 2.0**50)


def sample_rows(data: Dataset, rows: Int64) -> Int64:
    """Enough of the rows to judge a distribution by."""
    wanted = max(_SAMPLE_CELLS // len(data.tags), 10_000)
    if len(rows) <= wanted:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, wanted, replace=False, shuffle=False))


def extreme_readings(data: Dataset, rows: Int64) -> Float32:
    """Each tag's least and greatest sane reading in the rows, which a sample would miss."""
    ends = np.full((2, len(data.tags)), np.nan, np.float32)
    step = max(_SAMPLE_CELLS // len(data.tags), 1)
    for start in range(0, len(rows), step):
        block = data.readings[rows[start : start + step]]
        block[np.abs(block) >= ABSURD] = np.nan
        ends[0] = np.fmin(ends[0], np.fmin.reduce(block))
        ends[1] = np.fmax(ends[1], np.fmax.reduce(block))
    return ends


def fit_scales(data: Dataset, rows: Int64, tags: Int64 | None = None) -> Scales:
    """Those of all tags, or of the given ones."""
    sample = sample_rows(data, rows)
    if tags is not None:
        data = replace(
            data, tags=tuple(data.tags[tag] for tag in tags), readings=data.readings.take(tags, axis=1)
        )
    normal = data.labels[sample] == NORMAL
    extremes = extreme_readings(data, rows)
    columns = zip(data.readings[sample].T, extremes.T, data.tags, strict=True)
    fits = [(0, 0, False) if tag.categories else _fit(values, ends, normal) for values, ends, tag in columns]
    exponents, centres, logarithmic = zip(*fits, strict=True)
    return Scales(
        np.array(exponents, np.int32), np.array(centres, np.int32), np.array(logarithmic), extremes[0] < 0
    )


def _fit(column: Float32, ends: Float32, normal: Bool) -> tuple[int, int, bool]:
    sane = np.abs(column) < ABSURD
    values = np.concatenate([column[sane], ends[np.isfinite(ends)]]).astype(np.float64)
    if len(values) == 0:
        return 0, 0, False
    if codes := no_reading_codes(values):
        sane, values = sane & ~np.isin(column, codes), values[~np.isin(values, codes)]
    usual = column[sane & normal] if (sane & normal).any() else values
    typical = float(np.quantile(usual, 0.5, method="lower"))
    if _has_long_tail(values) and 0 <= typical < _LOG_RANGE[1]:
        smallest = max(float(np.quantile(values[values > 0], 0.01)), _LOG_RANGE[0])
        exponent = np.array([np.floor(np.log2(smallest)) - 1], np.int32)
        uncentred = Scales(exponent, np.zeros(1, np.int32), np.ones(1, bool), np.zeros(1, bool))
        return int(exponent[0]), int(uncentred.unsaturated(np.array([[typical]], np.float32))[0, 0]), True
    # The second term leaves room for coarser logging of a tag that hardly moves.
    deviations = np.abs(values - typical)
    reach = max(_reach(deviations) or abs(typical) or 1.0, abs(typical) / 64)
    usual_reach = min(float(np.quantile(deviations, 0.95, method="lower")), reach)
    least, most = (times * usual_reach for times in _SEASON_HEADROOM)
    span = max(HEADROOM * reach, least, min(2 * abs(typical), most))
    exponents, centres = linear_steps(np.array([typical]), np.array([span]))
    return int(exponents[0]), int(centres[0]), False


def _has_long_tail(values: Float64) -> bool:
    """Whether a count-like tag thins out over many octaves, as opposed to jumping to a second state."""
    positive = values[values > 0]
    if len(positive) < 50 or (values < 0).mean() > 0.001:
        return False
    middle, far = np.quantile(positive, [0.5, 0.999], method="lower")
    if not 32 * middle < far < _LOG_RANGE[1]:
        return False
    octaves = np.unique(np.floor(np.log2(positive[(positive >= middle) & (positive <= far)] / middle)))
    return bool(len(octaves) >= 0.75 * (octaves[-1] + 1))


def _reach(deviations: Float64) -> float:
    """The greatest deviation, leaving out a few values that lie far beyond all the others."""
    distinct = np.unique(deviations[deviations > 0])
    if len(distinct) == 0:
        return 0.0
    if len(distinct) <= _FEW_STATES:  # a few states lose nothing until they share a level
        limit = 4096 * distinct[max(len(distinct) - 4, 0)]
    else:
        limit = 64 * distinct[-max(4, len(distinct) // 100)]
        # Glitches repeat a value or scatter. Many readings close together are a rare state: a standby pump.
        far = distinct[(distinct > limit) & (distinct <= 4096 * limit)]
        if len(far) and np.count_nonzero(far > far[-1] / 2) >= _READINGS_OF_A_STATE:
            limit = far[-1]
    return float(distinct[distinct <= limit][-1])
