"""Turns one recording's rows into scans: all at once for training, and some at a time for `predict`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from dkdc.base.arrays import Int64
from dkdc.base.errors import DkdcError
from dkdc.data.clock import is_regular
from dkdc.data.dataset import Tag
from dkdc.data.likeness import neighbours_are_alike
from dkdc.logs.daylight_saving import SteadyClock, check_passes_apart
from dkdc.logs.findings import Held
from dkdc.logs.grid import Grid, grid_of_rows, one_row_a_scan
from dkdc.logs.hold import Holder, leaves_readings_out
from dkdc.logs.intervals import parse_interval
from dkdc.logs.limits import check_grid
from dkdc.logs.names import listed
from dkdc.logs.options import ReadOptions
from dkdc.logs.order import Order, find_order, step_back_note
from dkdc.logs.periods import (
    FAR_RATIO,
    must_be_thinned,
    other_period,
    period_notes,
    rate_change_notes,
    too_slow,
)
from dkdc.logs.readings import to_array
from dkdc.logs.scans import LABEL, MICROSECONDS, TIME, as_times, microseconds, tag_columns
from dkdc.logs.silences import Silences
from dkdc.logs.times import Clock

_MOSTLY = 0.9
_MOST_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2**20, 2**11, 2**17


def rows_at_a_time(tags: int) -> int:
    """Enough to judge a clock by, in a few megabytes."""
    return min(max(_MOST_CELLS // tags, _FEWEST_ROWS), _MOST_ROWS)


@dataclass(frozen=True)
class Scans:
    frame: pl.DataFrame
    places: Int64 | None = None
    """For each row given, its scan, or -1 if it is left out. None if the scans stand for themselves."""


@dataclass
class Recording:
    name: str
    tags: Sequence[Tag]
    options: ReadOptions
    notify: Callable[[str], object]
    expected_period: float | None = None
    """The seconds between the scans of the detector that the rows are for."""
    grid: Grid | None = None
    zoned: bool = False
    excluded: dict[str, int] = field(default_factory=dict)
    """How many rows each --exclude has met."""

    def __post_init__(self) -> None:
        self._holder = Holder()
        self._opening = True
        self._from_readings = self._sparse = self.grid is not None
        self._fills = False
        self._clock = SteadyClock(several_series=False)
        self._silences = Silences(
            self.name, self.options.max_hold, self._clock, every_row_is_heard=self._from_readings
        )
        self._last_scan: pl.DataFrame | None = None
        self._unfinished: pl.DataFrame | None = None
        self._said: set[str] = set()

    def scans(self, rows: pl.DataFrame, *, last: bool = True) -> Iterator[Scans]:
        """`last` says that no more rows will follow."""
        if TIME in rows and rows[TIME].has_nulls():
            stamped = rows[TIME].is_not_null()
            rows = rows.with_columns(pl.col(TIME).forward_fill().backward_fill())
        else:
            stamped = None
        local = TIME in rows and not self.zoned
        rows = self._clock.steadied(rows) if local else rows
        order = find_order(rows, self.name) if TIME in rows and self.grid is None else Order()
        for note in (*self._clock.notes(self.name), *order.notes):
            self._say(note)
        rows = rows if order.rows is None else rows[order.rows]
        if local and stamped is None:
            self._check_repeated_hour(rows)
        self._sparse = self._sparse or self._leaves_readings_out(rows)
        if self._opening and self.grid is None and (self._needs_a_grid(rows) or self._is_too_fast(rows)):
            self.grid = grid_of_rows(rows, self.options.period or self.expected_period)
        if self.grid is None:
            yield self._without_excluded(self._clock.in_local_time(self._held(rows, last)), order.places)
            self._check_clock(rows if stamped is None or order.rows is not None else rows.filter(stamped))
        elif len(rows := self._whole_scans(rows, self.grid, last)):
            for scans in self._filled(self._held(rows, last), self.grid):
                yield self._without_excluded(self._clock.in_local_time(scans), None)
        else:
            return
        self._opening = False

    @property
    def held(self) -> dict[str, Held]:
        """How each tag that is held was logged."""
        limits = self._holder.limits.items()
        return {self.tags[int(name)].name: "slowly" if limit else "on change" for name, limit in limits}

    def _say(self, note: str, topic: str | None = None) -> None:
        """Once for each topic, which is by default the note less its figures."""
        topic = topic or "".join(filter(str.isalpha, note))
        if topic not in self._said:
            self._said.add(topic)
            self.notify(note)

    def _check_repeated_hour(self, rows: pl.DataFrame) -> None:
        times = microseconds(rows[TIME])
        repeats = times[1:] == times[:-1]
        if self._from_readings or not repeats.any():
            return
        # Two passes at a steady rate share one time after another. A lone repeat is the logger's jitter.
        if (repeats[2:] & repeats[:-2]).any() or not is_regular(rows[TIME].to_numpy()):
            check_passes_apart(self.name, self._clock.local(times[1:][repeats]), self.options.exclude)

    def _leaves_readings_out(self, rows: pl.DataFrame) -> bool:
        if self.options.blanks is not None or not leaves_readings_out(rows, may_lose=False):
            return self.options.blanks == "unchanged"
        if not leaves_readings_out(rows, may_lose=self._rows_are_scans(rows)):
            return False
        # A table of unrelated records may be mostly blank too.
        regular = TIME in rows and is_regular(rows[TIME].to_numpy())
        return regular or neighbours_are_alike(to_array([rows]), np.arange(len(rows)))

    def _rows_are_scans(self, rows: pl.DataFrame) -> bool:
        """Otherwise each tag has times of its own, and is blank at those of the others."""
        return not self._from_readings and (TIME not in rows or is_regular(rows[TIME].to_numpy()))

    def _needs_a_grid(self, rows: pl.DataFrame) -> bool:
        if self.options.period is not None and TIME not in rows:
            raise DkdcError(
                f"{self.name} has no times for --period to go by. Name its time column with --time."
            )
        if self.options.period is not None or not self._sparse or TIME not in rows:
            return self.options.period is not None
        steps = np.diff(microseconds(rows[TIME]))
        if not is_regular(rows[TIME].to_numpy()):
            return len(np.unique(steps)) > 1
        # With no tag that is written on every row, a scan in which nothing changed may have no row.
        blank = all(rows[name].has_nulls() for name in tag_columns(rows))
        return bool(blank and steps.min() > 0 and steps.max() > 1.5 * np.median(steps))

    def _is_too_fast(self, rows: pl.DataFrame) -> bool:
        if self.expected_period is None or TIME not in rows:
            return False
        # The rows that a stream opens with, so that a log that is read whole fares the same.
        times = self._clock.in_local_time(rows.select(TIME).head(rows_at_a_time(len(self.tags))))[TIME]
        for text in self.options.exclude:
            times = times.filter(~self._covered(text, times))
        return must_be_thinned(self.name, times.to_numpy(), self.expected_period)

    def _covered(self, interval: str, times: pl.Series) -> pl.Series:
        return parse_interval(interval, "--exclude").covers(Clock(times, zoned=self.zoned))

    def _check_clock(self, rows: pl.DataFrame) -> None:
        if TIME not in rows:
            return
        counts = microseconds(rows[TIME])
        if self._last_scan is not None and (before := microseconds(self._last_scan[TIME])[0]) > counts[0]:
            self._say(step_back_note(self.name, *self._clock.local(np.array([before, counts[0]]))))
        self._last_scan = rows.select(TIME).tail(1)
        times = self._clock.in_local_time(rows.select(TIME))[TIME].to_numpy()
        for note in period_notes(self.name, times, self.expected_period) or rate_change_notes(
            self.name, times
        ):
            self._say(note, "period")

    def _whole_scans(self, rows: pl.DataFrame, grid: Grid, last: bool) -> pl.DataFrame:
        """The last scan waits for the rows that follow, which may belong to it."""
        rows = one_row_a_scan(rows, grid, self.options.normal)
        if self._unfinished is not None:
            rows = rows.with_columns(pl.col(TIME).clip(self._unfinished[TIME][0]))
            rows = one_row_a_scan(pl.concat([self._unfinished, rows]), grid, self.options.normal)
        self._unfinished = rows.tail(1)
        return rows if last else rows.head(-1)

    def _held(self, rows: pl.DataFrame, last: bool) -> pl.DataFrame:
        if self.options.blanks == "unchanged":
            self._holder.limits = dict.fromkeys(tag_columns(rows))
        elif self._sparse and self.options.blanks is None:
            self._holder.learn(rows, may_lose=self._rows_are_scans(rows))
        for how, habit in (("on change", "only when they change"), ("slowly", "less often than the rest")):
            if names := [name for name, own in self.held.items() if own == how]:
                self._say(
                    f"{self.name}: the readings of {listed(names)} are logged {habit}, so each is held until "
                    "the next. If a blank is a lost reading, give --blanks missing.",
                    habit,
                )
        if self._opening and self.grid is not None:
            self._settle_filling(rows, self.grid)
        outages = np.zeros(len(rows), bool)
        if self._holder.limits or self._fills:
            outages = self._silences.outages(rows, self.grid, last=last)
        for note in self._silences.notes.values():
            self._say(note)
        return self._holder.hold(rows, outages)

    def _settle_filling(self, rows: pl.DataFrame, grid: Grid) -> None:
        """A log that has nearly every scan, and holds nothing, has lost the others."""
        steps = np.diff(microseconds(rows[TIME]))
        patchy = np.count_nonzero(steps == grid.period) < _MOSTLY * len(steps)
        wanted = bool(self._holder.limits) or patchy or self.options.period is not None
        self._fills = wanted and self.options.blanks != "missing"
        cure = "" if self.options.period else " --period sets another."
        self._say(f"{self.name} was put on a grid of one scan every {grid.seconds:g} s.{cure}")
        slower = grid.own_period is not None and grid.own_period > FAR_RATIO * grid.period
        if grid.own_period and slower and self.options.period is None and is_regular(rows[TIME].to_numpy()):
            own = grid.own_period / MICROSECONDS
            # A log of changes also has few rows when the plant is idle.
            if self.expected_period and not self._holder.limits:
                raise too_slow(self.name, own, grid.seconds)
            self._say(other_period(self.name, own, grid.seconds))

    def _filled(self, rows: pl.DataFrame, grid: Grid) -> Iterator[pl.DataFrame]:
        """With the scans in which nothing was logged, each the same as the one before."""
        if LABEL in rows and self._from_readings:
            rows = rows.with_columns(pl.col(LABEL).forward_fill())
        if not self._fills or self._silences.longest is None:
            yield rows
            return
        done = 0 if self._last_scan is None else 1
        rows = rows if self._last_scan is None else pl.concat([self._last_scan, rows])
        self._last_scan = rows.tail(1)
        times = microseconds(rows[TIME])
        steps = np.diff(times, append=times[-1] + grid.period)
        counts = np.where(self._silences.holds(times, steps), steps // grid.period, 1)
        firsts = np.cumsum(counts) - counts
        total, most = int(counts.sum()), rows_at_a_time(len(self.tags))
        check_grid(self.name, total, len(self.tags), grid.seconds)
        if total == len(rows):
            yield rows.slice(done)
            return
        for start in range(done, total, most):
            scans = np.arange(start, min(start + most, total))
            sources = np.searchsorted(firsts, scans, side="right") - 1
            yield rows[sources].with_columns(
                as_times(times[sources] + (scans - firsts[sources]) * grid.period)
            )

    def _without_excluded(self, rows: pl.DataFrame, places: Int64 | None) -> Scans:
        if not self.options.exclude:
            return Scans(rows, places)
        if TIME not in rows:
            raise DkdcError(
                f"{self.name} has no times for --exclude to match. Name its time column with --time."
            )
        kept = np.ones(len(rows), bool)
        for text in self.options.exclude:
            covered = self._covered(text, rows[TIME]).to_numpy()
            self.excluded[text] = self.excluded.get(text, 0) + int(np.count_nonzero(covered))
            kept &= ~covered
        renumbered = np.where(kept, np.cumsum(kept) - 1, -1)
        return Scans(rows.filter(kept), renumbered if places is None else renumbered[places])
