"""Reads logs with a row for each reading, all as one, and pivots them to a row for each scan."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl

from dkdc.base.arrays import Int64
from dkdc.base.errors import DkdcError
from dkdc.data.dataset import Tag
from dkdc.logs import cells
from dkdc.logs.daylight_saving import SteadyClock, check_passes_apart
from dkdc.logs.grid import Grid, fit_grid, scan_labels
from dkdc.logs.limits import check_grid
from dkdc.logs.log import LINE, Log
from dkdc.logs.long_layout import LongLayout
from dkdc.logs.names import listed, match
from dkdc.logs.options import ReadOptions
from dkdc.logs.order import newest_first
from dkdc.logs.quality import Qualities
from dkdc.logs.scans import LABEL, TIME, as_times, microseconds, moment
from dkdc.logs.spellings import are_one_tag, ends_of_series
from dkdc.logs.stream_clock import StreamClock
from dkdc.logs.table import table_of
from dkdc.logs.tag_keys import TagKeys

_CLASHES = 0.2
"""A tag with different values at one time, on this share of its rows, is really several."""
_TIME, _TAG = "\0time", "\0tag"
_NO_WORD = f"{cells.NO_READING}|{cells.COMPLAINT}"


class LongLogs:
    def __init__(
        self, files: Sequence[tuple[Log, LongLayout]], options: ReadOptions, known: Sequence[Tag]
    ) -> None:
        self.files, self._options, self._known = files, options, known
        logs = [log for log, _ in files]
        self.name = logs[0].name + (f" (with {len(logs) - 1:,} more)" if len(logs) > 1 else "")
        self.notes = [note for log in logs for note in log.notes]
        self.notes.append(f"{self.name} has {files[0][1].describe()}.")
        self.clock = StreamClock(
            logs, options.date_order, insist=not known or bool(options.exclude or options.attacks)
        )
        self.steady_clock = SteadyClock(several_series=True)
        self.bad_readings = 0
        self._keys = TagKeys(self.name)
        self._qualities: dict[str, Qualities] = {}

    def readings(self, file: int, *, with_values: bool = True) -> Generator[pl.DataFrame, None, None]:
        """Blocks of TIME, "tag" and "value". Some also have "word", for values that are text, or LABEL."""
        log, layout = self.files[file]
        extras = [layout.quality, layout.label] if with_values else []
        types: dict[str, type[pl.DataType]] = dict.fromkeys(
            [*log.time_columns, *layout.keys, *filter(None, extras)], pl.String
        )
        if with_values:
            types |= {name: pl.Float32 if name in log.sensors else pl.String for name in layout.values}
        for block in log.blocks(types):
            times = self._times(log, block)
            block = block.with_columns(times.alias(_TIME)).drop_nulls(_TIME)
            columns = [self._tagged(log, own, block, with_values) for own in layout.for_each_value()]
            if len(columns[0]):
                yield _row_by_row(columns)

    def all_readings(self) -> Iterator[pl.DataFrame]:
        return (block for file in range(len(self.files)) for block in self.readings(file))

    def settle_spellings(self) -> bool:
        """Once all tags are met, joins those that are one. If any were, their readings must be read again."""
        if not (groups := self._keys.alike()):
            return False
        names, counted = self._keys.names(self._known), self.bad_readings
        series = ends_of_series(self.all_readings(), [tag for group in groups for tag in group])
        into: dict[int, int] = {}
        for group in groups:
            for earlier, later in combinations(group, 2):
                if earlier not in into and later not in into and are_one_tag(series[earlier], series[later]):
                    into[later] = earlier
        if into:
            self.notes.append(
                f"{self.name} spells some tags in several ways. {listed(names[tag] for tag in into)} "
                f"are read as {listed(names[tag] for tag in into.values())}."
            )
        if twins := [group for group in groups if sum(tag not in into for tag in group) > 1]:
            self.notes.append(
                f"{self.name}: {listed(names[tag] for group in twins for tag in group)} differ only in "
                "letter case or spacing, but each has readings of its own. They are different tags."
            )
        self._keys.merge(into)
        self.bad_readings = 0 if into else counted
        return bool(into)

    def steadied(self, readings: pl.DataFrame) -> pl.DataFrame:
        """Readings in the order of their files, with the times that `by_tag` and the grid work in."""
        return readings if self.clock.zoned else self.steady_clock.steadied(readings)

    def by_tag(self, readings: pl.DataFrame) -> dict[int, pl.DataFrame]:
        """Each tag's readings in the order of time."""
        groups = readings.drop(LABEL, strict=False).partition_by("tag", as_dict=True, include_key=False)
        return {
            int(tag): rows if rows[TIME].is_sorted() else self._sorted(rows)
            for (tag,), rows in groups.items()
        }

    def fit_grid(self, series: dict[int, pl.DataFrame], seconds: float | None) -> Grid:
        if self._options.period is None:
            for tag, rows in series.items():
                self._check_one_sensor(tag, rows)
        return fit_grid((microseconds(rows[TIME]) for rows in series.values()), seconds)

    def pivot(self, series: dict[int, pl.DataFrame], grid: Grid) -> pl.DataFrame:
        """TIME, and a column for each tag by its number, for the scans that have any reading."""
        latest = {}
        for tag, rows in series.items():
            if not self.clock.zoned:
                check_passes_apart(self.name, self._clashes(rows), self._options.exclude)
            times = grid.scan_times(microseconds(rows[TIME]))
            last = np.append(times[1:] != times[:-1], True)
            latest[tag] = (times[last], _cells(rows).filter(last))
        numbers = [(times - grid.origin) // grid.period for times, _ in latest.values()]
        scans = pl.concat(map(pl.Series, numbers)).unique().sort()
        check_grid(self.name, len(scans), len(self._keys), grid.seconds)
        unbroken = scans[-1] - scans[0] + 1 == len(scans)
        columns = [as_times(grid.origin + scans.to_numpy() * grid.period)]
        for own, (tag, (_, values)) in zip(numbers, latest.items(), strict=True):
            places = own - scans[0] if unbroken else np.searchsorted(scans.to_numpy(), own)
            spread = values if len(values) == len(scans) else values.clear(len(scans)).scatter(places, values)
            columns.append(spread.alias(str(tag)))
        return self._with_every_tag(pl.DataFrame(columns))

    def _with_every_tag(self, scans: pl.DataFrame) -> pl.DataFrame:
        """A blank column stands for each tag that was met elsewhere in the logs."""
        blank = pl.repeat(None, len(scans), dtype=pl.Float32, eager=True)
        present = {column.name: column for column in scans}
        return pl.DataFrame(
            {name: present.get(name, blank) for name in (TIME, *map(str, range(len(self._keys))))}
        )

    def with_labels(self, scans: pl.DataFrame, readings: pl.DataFrame, grid: Grid) -> pl.DataFrame:
        if LABEL not in readings:
            return scans
        times = as_times(grid.scan_times(microseconds(readings[TIME])))
        labels = scan_labels(pl.DataFrame([times, readings[LABEL]]), self._options.normal)
        return scans.join(labels, TIME, "left", maintain_order="left")

    def as_log(self, scans: pl.DataFrame) -> Log:
        """The pivoted rows, as any other log."""
        first = self.files[0][0]
        labels = [layout.label for _, layout in self.files if layout.label and LABEL in scans]
        names = self._keys.names(self._known)
        time = "time of the scan" if match(first.time_columns[:1], names) else first.time_columns[0]
        table = table_of(self.name, [time, *names, *labels[:1]], scans.lazy())
        return Log(first.origin, table, replace(self._options, time=table.columns[0]), self._known)

    def _times(self, log: Log, block: pl.DataFrame) -> pl.Series:
        """Null on headers, footers and remarks. Many rows share a time, which is read once."""
        text = block.select(log.time_columns)
        changed = pl.any_horizontal(pl.all().ne_missing(pl.all().shift())) | (pl.int_range(pl.len()) == 0)
        starts = text.select(changed).to_series()
        times = self.clock.read(text.filter(starts).get_columns()).gather(starts.cum_sum() - 1)
        if times.has_nulls():
            first = cells.as_text(text.to_series())
            wrong = (times.is_null() & first.str.contains(r"^\d+[^\d]+\d+[^\d]+\d")).arg_true()
            if len(wrong):
                raise DkdcError(
                    f"{log.name}, line {block[LINE][wrong[0]]}: {first[wrong[0]]!r} is not a full time, "
                    "which each reading needs. Mend it, or give --date-order or --time."
                )
        return times

    def _sorted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Of two readings with one time, the later in a file that has its newest first is the earlier."""
        rows = rows.reverse() if newest_first(np.diff(microseconds(rows[TIME]))) else rows
        return rows.sort(TIME, maintain_order=True)

    def _tagged(self, log: Log, layout: LongLayout, block: pl.DataFrame, with_values: bool) -> pl.DataFrame:
        keys = block.select(
            *layout.keys, *([pl.repeat(layout.tag, pl.len()).alias(_TAG)] if layout.tag else [])
        )
        block = block.with_columns(self._keys.numbers(keys).alias(_TAG)).drop_nulls(_TAG)
        values = self._values(log, layout, block) if with_values and len(block) else {}
        return pl.DataFrame({TIME: block[_TIME], "tag": block[_TAG], **values})

    def _values(self, log: Log, layout: LongLayout, block: pl.DataFrame) -> dict[str, pl.Series]:
        written = block[layout.values[0]]
        if len(layout.values) > 1:
            texts = (
                pl.col(name).cast(pl.String).replace(["", "NULL", "\\N"], None) for name in layout.values
            )
            written = block.select(pl.coalesce(texts)).to_series()
        values = cells.numbers(written, log.decimal, log.name).cast(pl.Float32).fill_null(math.nan)
        columns = {"value": values}
        if not written.dtype.is_numeric() and (unread := values.is_nan()).any():
            text = cells.as_text(written)
            columns["word"] = text.set(~unread | text.str.contains(cells.NO_READING).fill_null(True), None)
        if layout.quality is not None and (bad := self._bad(log, block[layout.quality])).any():
            self.bad_readings += int(bad.sum())
            columns = {
                name: column.set(bad, math.nan if name == "value" else None)
                for name, column in columns.items()
            }
        return columns | ({LABEL: block[layout.label].cast(pl.String)} if layout.label else {})

    def _bad(self, log: Log, quality: pl.Series) -> pl.Series:
        if quality.name not in self._qualities:
            found = self._qualities[quality.name] = Qualities(quality, self._options.good_quality, log.name)
            self.notes += filter(None, [found.note])
        return self._qualities[quality.name].bad(quality)

    def _clashes(self, rows: pl.DataFrame) -> Int64:
        """The local times at which one tag has different values."""
        times = microseconds(rows[TIME])
        shared = np.flatnonzero(times[1:] == times[:-1])
        clashes = shared[(rows["value"].gather(shared) != rows["value"].gather(shared + 1)).to_numpy()]
        return self.steady_clock.local(times[clashes])

    def _check_one_sensor(self, tag: int, rows: pl.DataFrame) -> None:
        if len(clashes := self._clashes(rows)) > max(_CLASHES * len(rows), 2):
            name = self._keys.names(self._known)[tag]
            raise DkdcError(
                f"{self.name}: {name!r} has several values at {moment(clashes[0])}, "
                "and at many other times. If they are different sensors, give --tag-column for each column "
                "that tells them apart. If the clock is coarse, give --period to keep the last."
            )


def _row_by_row(columns: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The readings of each column of values, in the order of the file."""
    if len(columns) == 1:
        return columns[0]
    readings = pl.concat(columns, how="diagonal")
    return readings[np.arange(len(readings)).reshape(len(columns), -1).T.ravel()]


def _cells(rows: pl.DataFrame) -> pl.Series:
    """A tag's values: as text if any is a word, so that it is judged as a column of a file would be."""
    if "word" not in rows or rows["word"].str.contains(_NO_WORD).all():
        return rows["value"]
    return rows["word"].fill_null(rows["value"].cast(pl.String).str.strip_suffix(".0"))
