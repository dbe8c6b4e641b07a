"""Finds the sensors that look stuck in a log's normal rows."""

import numpy as np

from dkdc.base.arrays import Float32
from dkdc.base.columns import each_column
from dkdc.data.dataset import NORMAL, Dataset
from dkdc.records.blind_spots import Stuck

_FEWEST_VALUES = 32
"""A tag with fewer distinct readings is a state or a set point, and may stay as long as it likes."""
_SHORTEST_STAY = 100
"""Scans."""
_TIMES_LONGER = 20
_LONG_STAY_QUANTILE = 0.99
"""A stay looks stuck once it is `_TIMES_LONGER` than the tag's other long stays."""


def constant_tags(log: Dataset) -> tuple[str, ...]:
    normal = (log.labels == NORMAL)[:, None]
    low = np.fmin.reduce(log.readings, where=normal, initial=np.inf)
    high = np.fmax.reduce(log.readings, where=normal, initial=-np.inf)
    return tuple(log.tags[index].name for index in np.flatnonzero(low == high))


def stuck_sensors(log: Dataset) -> tuple[Stuck, ...]:
    if not log.ordered:
        return ()
    normal, found = np.flatnonzero(log.labels == NORMAL), []
    for index, (tag, column) in enumerate(zip(log.tags, each_column(log.readings), strict=True)):
        readings = column[normal]
        present = np.isfinite(readings)
        if not tag.categories and (stay := _odd_stay(readings[present])):
            row = int(normal[present][stay.start])
            found.append(Stuck(tag.name, float(log.readings[row, index]), log.when(row), len(stay)))
    return tuple(found)


def _odd_stay(readings: Float32) -> range | None:
    """The places of the longest stay at one value, if it is out of all proportion to the others."""
    starts = np.flatnonzero(np.append(True, readings[1:] != readings[:-1]))
    lengths = np.diff(starts, append=len(readings))
    if lengths.max() < _SHORTEST_STAY or len(np.unique(readings)) < _FEWEST_VALUES:
        return None
    # Healthy tags rest at zero and at the ends of their range: a stopped pump, a full tank.
    values = readings[starts]
    lengths[np.isin(values, (0, values.min(), values.max()))] = 1
    longest = int(lengths.argmax())
    usual = np.quantile(np.delete(lengths, longest), _LONG_STAY_QUANTILE)
    if lengths[longest] < max(_SHORTEST_STAY, _TIMES_LONGER * usual):
        return None
    return range(starts[longest], starts[longest] + lengths[longest])
