"""Takes the changes of daylight saving out of local times, and puts them back once the scans are made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from dkdc.base.arrays import Bool, Int64
from dkdc.base.errors import DkdcError
from dkdc.logs.intervals import parse_interval
from dkdc.logs.order import newest_first
from dkdc.logs.scans import MICROSECONDS, TIME, as_times, microseconds, moment, with_times
from dkdc.logs.times import Clock

HOUR = 3600 * MICROSECONDS
_ZONES = (
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Atlantic/Azores"),
    *("America/New_York", "America/Mexico_City", "America/Havana"),
    *("America/Santiago", "America/Sao_Paulo", "America/Asuncion"),
    *("Australia/Sydney", "Pacific/Auckland", "Africa/Cairo", "Africa/Casablanca"),
    *("Asia/Jerusalem", "Asia/Beirut", "Asia/Amman", "Asia/Tehran"),
)
"""One for each rule of when clocks change. A log does not say where it is from."""
_FAR_BACK = HOUR // 3
"""A row that is merely late steps back by less."""
_RARE = 0.1
"""With more steps that far back than this share, the rows are shuffled and their order tells nothing."""
_LONGEST_QUIET = HOUR // 2
"""An empty hour shows that the clock skipped it only in a log that is seldom quiet for this long."""


@dataclass(frozen=True, order=True)
class _Change:
    hour: int
    """The start of the local hour that is skipped, or comes twice."""
    repeats: bool


class SteadyClock:
    """Takes one log's rows in the file's order, some at a time. It starts level with the local clock."""

    def __init__(self, *, several_series: bool) -> None:
        """With `several_series`, the rows may go through the same time once for each tag or file."""
        self._several_series = several_series
        self._changes: set[_Change] = set()
        self._lead_in = np.array([], np.int64)
        """Local times that lead up to the next rows as the earlier ones did."""

    def steadied(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With times that neither skip an hour nor repeat one."""
        times, known = microseconds(rows[TIME]), len(self._lead_in)
        if not self._changes and _is_unbroken(times) and _is_unbroken(np.append(self._lead_in, times[0])):
            self._lead_in = times[-1:].copy()
            return rows
        turn = slice(None, None, -1 if newest_first(np.diff(times)) else 1)
        led = np.concatenate([self._lead_in, times[turn]])
        second, unsure = (marks[known:][turn] for marks in self._second_passes(led))
        self._find_skipped_hours(led)
        steady = times + self._lead(times) + HOUR * second if self._changes else times
        last = int(steady.argmax())
        hour = times[last] // HOUR * HOUR
        self._lead_in = np.array([hour + HOUR - 1, hour, times[last]] if second[last] else [times[last]])
        if not self._changes:
            return rows
        rows = with_times(rows, steady)
        return _unknown_meanwhile(rows, unsure) if self._several_series and unsure.any() else rows

    def local(self, steady: Int64) -> Int64:
        times, lead = steady, 0
        for change in sorted(self._changes):
            shift = HOUR if change.repeats else -HOUR
            times = times - shift * (steady >= change.hour + lead + max(shift, 0))
            lead += shift
        return times

    def in_local_time(self, rows: pl.DataFrame) -> pl.DataFrame:
        return with_times(rows, self.local(microseconds(rows[TIME]))) if self._changes else rows

    def notes(self, name: str) -> list[str]:
        return [
            f"{name}: the hour from {moment(change.hour)} "
            + ("comes twice, and both are read." if change.repeats else "is skipped, which is no outage.")
            for change in sorted(self._changes)
        ]

    def _lead(self, times: Int64) -> Int64:
        """How far the steady clock is ahead, for times that come once or for the first time."""
        lead = np.zeros(len(times), np.int64)
        for change in self._changes:
            lead[times >= change.hour + HOUR] += HOUR if change.repeats else -HOUR
        return lead

    def _second_passes(self, times: Int64) -> tuple[Bool, Bool]:
        """Marks the rows of a repeated hour's second pass, and those that could be of either."""
        second, unsure = np.zeros((2, len(times)), bool)
        far = np.flatnonzero(np.diff(times) <= -_FAR_BACK)
        if len(far) > max(_RARE * len(times), 1):
            return second, unsure
        within = far[times[far] // HOUR == times[far + 1] // HOUR]
        for hour in filter(comes_twice, np.unique(times[within] // HOUR * HOUR).tolist()):
            self._changes.add(_Change(hour, repeats=True))
            inside = np.flatnonzero(times // HOUR * HOUR == hour)
            # A log that is sorted by tag goes through the hour once for each.
            for run in np.split(inside, np.flatnonzero(np.diff(inside) > 1) + 1):
                steps = np.diff(times[run])
                if steps.min(initial=0) < 0:
                    second[run[steps.argmin() + 1 :]] = True
                else:
                    unsure[run] = True
        return second, unsure

    def _find_skipped_hours(self, times: Int64) -> None:
        times = pl.Series(times).sort().to_numpy()
        steps = np.diff(times)
        if np.count_nonzero(steps > _LONGEST_QUIET) > _RARE * np.count_nonzero(steps):
            return
        for before in np.flatnonzero((steps > HOUR) & (steps < 2 * HOUR)):
            hour = int(times[before] // HOUR + 1) * HOUR
            if times[before + 1] >= hour + HOUR and _Change(hour, repeats=False) in _changes_near(hour):
                self._changes.add(_Change(hour, repeats=False))


def comes_twice(time: int) -> bool:
    """Whether some country's clocks showed this time twice."""
    return _Change(time // HOUR * HOUR, repeats=True) in _changes_near(time)


def check_passes_apart(name: str, shared: Int64, excluded: Sequence[str]) -> None:
    """`shared` are the local times that have two different readings. Sorting by time mixes the passes."""
    hours = np.unique(shared // HOUR * HOUR).tolist()
    # A coarse clock shares times in hour after hour.
    if len(shared) <= len(hours) or (np.diff(hours) <= HOUR).any() or not all(map(comes_twice, hours)):
        return
    for text in excluded:
        shared = shared[~parse_interval(text, "--exclude").covers(Clock(as_times(shared))).to_numpy()]
    if len(shared):
        hour = shared[0] // HOUR * HOUR
        span = f"{moment(hour)}/{moment(hour + HOUR - 1)}".replace(" ", "T")
        raise DkdcError(
            f"{name}: the hour from {moment(hour)} came twice as the clocks went back, and the rows of both "
            f"are mixed. Export UTC or times with offsets, or give --exclude {span}."
        )


def _is_unbroken(times: Int64) -> bool:
    steps = np.diff(times)
    return bool(steps.min(initial=0) >= 0 and steps.max(initial=0) <= HOUR)


def _unknown_meanwhile(rows: pl.DataFrame, unsure: Bool) -> pl.DataFrame:
    """Readings that could be of either pass are missing from the first until the hour is over."""
    doubtful = rows.filter(unsure)
    hour_over = (microseconds(doubtful[TIME]) // HOUR + 2) * HOUR - 1
    unknown = doubtful.with_columns(pl.col(pl.Float32) * math.nan)
    if "word" in rows:
        unknown = unknown.with_columns(word=pl.lit(None, pl.String))
    return pl.concat([unknown, doubtful.with_columns(as_times(hour_over)), rows.filter(~unsure)])


def _changes_near(time: int) -> frozenset[_Change]:
    return _changes_in(np.datetime64(time, "us").astype("datetime64[M]"))


@cache
def _changes_in(month: np.datetime64) -> frozenset[_Change]:
    hours = pl.Series(np.arange(month, month + 1, dtype="datetime64[h]").astype("datetime64[us]"))
    changes = set()
    for zone in _ZONES:
        exists = hours.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").is_not_null()
        odd = hours.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").is_null()
        changes |= set(map(_Change, microseconds(hours.filter(odd)).tolist(), exists.filter(odd)))
    return frozenset(changes)
