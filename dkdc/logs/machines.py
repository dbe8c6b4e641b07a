"""Tells a table in which several machines take turns, each with a row of its own readings."""

import math
from collections.abc import Sequence
from itertools import islice
from statistics import median

import polars as pl

from dkdc.data.clock import is_regular
from dkdc.logs import cells, vocabulary
from dkdc.logs.log import Log

_MOST_WORDED = 4
"""Columns of words that are tried for the machine's, where no name tells it."""
_MOST_SENSORS = 32
"""Enough to tell one plant from several."""
_MOSTLY = 0.9
_FEWEST_ROWS = 6
_NEARER = 0.8
"""One distance between readings is clearly less than another if it is under this share of it."""
_FAR_APART = 2
"""Numbered machines must differ by this many times as much as one does from scan to scan."""


def machine_candidates(log: Log, free: Sequence[str]) -> list[list[str]]:
    """The columns that could say whose a row is, alone or together."""
    owners = [name for name in free if vocabulary.names_owner(name) or vocabulary.names_tag(name)]
    sensors = {*log.sensors, *owners}
    others = (name for name in free if name not in sensors and vocabulary.label_rank(name) is None)
    worded = list(islice(others, _MOST_WORDED))
    ends = dict.fromkeys([*free[:_MOST_WORDED], *free[-_MOST_WORDED:]])
    numbered = [
        name for name in ends if name in sensors and name not in owners and _goes_round(log.head(name))
    ]
    return [[name] for name in (*owners, *worded, *numbered)] + ([owners] if len(owners) > 1 else [])


def _goes_round(texts: pl.Series) -> bool:
    """Whether it holds a few whole numbers, another on most rows."""
    whole = texts.filter(texts.str.contains(r"^\d+(\.0)?$"))
    if len(whole) <= _MOSTLY * int((texts != "").sum()):
        return False
    return (whole != whole.shift()).sum() > len(whole) / 2 >= whole.n_unique()


def take_turns(log: Log, keys: Sequence[str], times: pl.Series, *, expected: bool) -> bool:
    """Whether the first rows, which have these times, go round the names in the columns `keys`.

    Machines are `expected` where a detector's tags are not the log's columns.
    """
    names = pl.DataFrame(list(map(log.head, keys))).select(pl.concat_str(pl.all(), separator="\n"))
    rows = pl.DataFrame({"machine": names.to_series(), "time": times}).drop_nulls()
    machines = rows["machine"]
    if len(rows) < _FEWEST_ROWS or (machines != machines.shift()).sum() <= len(rows) / 2:
        return False
    if rows.n_unique() < _MOSTLY * len(rows) or machines.is_unique().all():
        return False
    named = any(map(vocabulary.names_owner, keys))
    # The last time may be cut short.
    whole = rows.filter(pl.col("time") != rows["time"][-1])
    share_times = len(whole) >= _MOSTLY * machines.n_unique() * max(whole["time"].n_unique(), 1)
    if share_times and named:
        return True
    # Machines with clocks of their own. A table of records has such columns too, but keeps no rate.
    first = rows.filter(machines == machines[0])["time"].sort()
    if not share_times and not (named and is_regular(first.to_numpy())):
        return False
    if expected:
        return True
    ratios = _step_ratios(log, keys, names.to_series())
    # A column of numbers is a tag, such as a step in a sequence, unless the readings prove otherwise.
    if not named and keys[0] in log.sensors and not vocabulary.names_tag(keys[0]):
        return max(ratios, default=0) > _FAR_APART
    # Readings that run on from row to row are one plant's, and the names are a tag such as a heartbeat.
    return not (ratios and median(ratios) < _NEARER and max(ratios) < 1 / _NEARER)


def _step_ratios(log: Log, keys: Sequence[str], names: pl.Series) -> list[float]:
    """For each sensor, how far a row is from the row before, over how far from the last of its own name."""
    ratios = []
    for sensor in [name for name in log.sensors if name not in keys][:_MOST_SENSORS]:
        readings = cells.numbers(log.head(sensor), log.decimal or "point", log.name)
        readings = readings.set(~readings.is_finite().fill_null(False), None)
        steps = pl.col("reading").diff().abs()
        by_row, by_name = (
            pl.DataFrame({"reading": readings, "name": names})
            .drop_nulls()
            .select(by_row=steps.mean(), by_name=steps.over("name").mean())
            .row(0)
        )
        if by_row:
            ratios.append(by_row / by_name if by_name else math.inf)
    return ratios
