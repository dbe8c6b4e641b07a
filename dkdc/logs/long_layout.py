"""Tells a log with a row for each reading, and finds its columns of tags, values and qualities."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import PurePath

import polars as pl

from dkdc.base.errors import DkdcError
from dkdc.data.clock import is_regular
from dkdc.data.dataset import Tag
from dkdc.logs import cells, vocabulary
from dkdc.logs.log import Log
from dkdc.logs.machines import machine_candidates, take_turns
from dkdc.logs.names import key, listed, match, suggestion
from dkdc.logs.options import ReadOptions
from dkdc.logs.times import UnsettledDateOrder, read_times

_MOST_COLUMNS = 24
"""A table any wider has a column for each tag."""
_MOST_WORDED = 4
"""Columns of words or identifiers that are tried for the tag's, where no name tells it."""
_MOSTLY = 0.9
_FEWEST_ROWS = 6
_YEAR_OF_ELAPSED_TIME = 1970


@dataclass(frozen=True)
class LongLayout:
    keys: tuple[str, ...]
    """The columns that say whose reading a row is. The last holds the tag's own name."""
    values: tuple[str, ...]
    """A historian may keep a column for each type of value, and fill one of them."""
    quality: str | None
    label: str | None
    tag: str | None = None
    """The tag of a file that has no such column, being one sensor's."""
    machines: bool = False
    """Whether the keys name a machine, and each column of values is a tag of it."""

    def for_each_value(self) -> list["LongLayout"]:
        """A layout for each reading that a row has."""
        if not self.machines:
            return [self]
        return [replace(self, values=(name,), tag=name, machines=False) for name in self.values]

    def describe(self) -> str:
        if self.machines:
            return (
                f"a row for each machine in {listed(self.keys)}, so each has its own {listed(self.values)}. "
                "If the rows are all one machine's, give --tag-column none"
            )
        quality = f", quality in {self.quality!r}" if self.quality else ""
        tag = listed(self.keys) or "the file's name"
        return f"a row for each reading: tag in {tag}, value in {listed(self.values)}{quality}"


def find_long_layouts(
    logs: Sequence[Log], options: ReadOptions, known: Sequence[Tag]
) -> list[LongLayout | None]:
    """None for a log with a row for each scan."""
    if [key(name) for name in options.tag_column] == ["none"]:
        return [None] * len(logs)
    if not options.tag_column and (layouts := _file_for_each_sensor(logs, options, known)):
        return list(layouts)
    return [_find_layout(log, options, known) or _find_machines(log, known) for log in logs]


def is_narrow(log: Log) -> bool:
    """Whether it has few enough columns to have a row for each reading."""
    return len(log.columns) <= _MOST_COLUMNS


def _file_for_each_sensor(
    logs: Sequence[Log], options: ReadOptions, known: Sequence[Tag]
) -> list[LongLayout]:
    """Files of a time and a column named value, over the same time, are named for their tags."""
    layouts = []
    for log in logs:
        quality = _quality_column(log, options) if is_narrow(log) else None
        rest = [name for name in log.columns if name not in {*log.timelike, *log.ignored, quality}]
        rest = [name for name in rest if not vocabulary.names_unit(name)]
        if len(rest) != 1 or not vocabulary.names_value(rest[0]) or log.tags or not log.time_columns:
            return []
        stem = PurePath(log.name.removesuffix(".gz")).stem
        layouts.append(LongLayout((), (rest[0],), quality, None, stem))
    if known:
        return layouts if match([tag.name for tag in known], [str(own.tag) for own in layouts]) else []
    clocks = [
        _times(log, pl.DataFrame(list(map(log.head, log.time_columns)))).drop_nulls().sort() for log in logs
    ]
    spans = sorted((times[0], times[-1]) for times in clocks if len(times))
    distinct = len({own.tag for own in layouts}) > 1
    return layouts if distinct and any(later[0] < span[1] for span, later in pairwise(spans)) else []


def _find_layout(log: Log, options: ReadOptions, known: Sequence[Tag]) -> LongLayout | None:
    told = bool(options.tag_column or options.value_column)
    keys = _named(log, options.tag_column, "--tag-column")
    values = _named(log, [options.value_column] if options.value_column else [], "--value-column")
    if not told and (not is_narrow(log) or log.tags):
        return None
    label = _label_column(log)
    taken = {*log.timelike, *log.ignored, *log.kept, *keys, *values, label}
    free = [name for name in log.columns if name not in taken and not vocabulary.names_unit(name)]
    quality = _quality_column(log, options)
    free = [name for name in free if name != quality and not vocabulary.names_quality(name)]
    numeric = [name for name in free if name in log.sensors and not _is_identifier(name)]
    named = list(filter(vocabulary.names_value, free))
    varying = (
        name for name in numeric if not vocabulary.names_part_of_time(name) and log.head(name).n_unique() > 1
    )
    # Two are enough to show that no one column holds the values.
    varied = list(varying if named else islice(varying, 2))
    values = values or named or _only(varied) or _only(numeric)
    others = [name for name in free if name not in values]
    # Beside a column named for the values, others may hold codes. Any other must be alone in moving.
    moving = [name for name in others if name in varied]
    if not told and (not values or (_measured(log, moving) if named else moving)):
        return None
    keys = keys or _find_keys(log, others, values, certain=told or bool(named))
    if told and not (keys and values):
        missing = "--value-column" if keys else "--tag-column"
        raise DkdcError(f"{log.name}: give {missing} too. The columns are {listed(log.columns, 20)}.")
    if not keys:
        if named and log.time_columns and (quality or any(map(vocabulary.names_tag, others))):
            _check_one_value_a_time(log, named[0])
        return None
    # A machine's other tags may be switches that have not moved yet.
    of_machines = vocabulary.names_owner(keys[-1]) and not (told or named) and set(others) - set(keys)
    if of_machines and (machines := _find_machines(log, known)):
        return machines
    if not log.time_columns:
        raise DkdcError(
            f"{log.name} has a row for each reading, in the columns {keys[-1]!r} and {values[0]!r}, but "
            "no times to make scans by. Name its time column with --time, or give --tag-column none."
        )
    return LongLayout(tuple(keys), tuple(values), quality, label)


def _find_machines(log: Log, known: Sequence[Tag]) -> LongLayout | None:
    """Read as one log, such a table would hold each machine's readings against another's."""
    taken = {*log.timelike, *log.ignored, *log.kept, log.label}
    free = [name for name in log.columns if name not in taken] if log.time_columns else []
    candidates = machine_candidates(log, free)
    if not candidates:
        return None
    times = _times(log, pl.DataFrame(list(map(log.head, log.time_columns))))
    expected = bool(known) and not log.tags
    keys = next((own for own in candidates if take_turns(log, own, times, expected=expected)), None)
    keys = keys or next((own for own in candidates if _follow_one_another(log, own, times)), None)
    if keys is None:
        return None
    if log.tags:
        raise DkdcError(
            f"{log.name} has rows of several machines, named in {listed(keys)}, and the detector is for one. "
            "Give it the rows of one machine."
        )
    label = _label_column(log)
    values = [
        name
        for name in log.columns
        if name not in {*log.timelike, *log.ignored, *keys, label}
        and (name in log.kept or not (vocabulary.names_counter(name) or vocabulary.names_remarks(name)))
    ]
    return LongLayout(tuple(keys), tuple(values), None, label, machines=True) if values else None


def _follow_one_another(log: Log, keys: Sequence[str], times: pl.Series) -> bool:
    """Whether the table is sorted by machine, and the next one's rows go over the same time again."""
    if len(keys) > 1 or log.tags or not vocabulary.names_owner(keys[0]):
        return False
    rows = pl.DataFrame({"machine": log.head(keys[0]), "time": times}).drop_nulls()
    first = rows.filter(pl.col("machine").rle_id() == 0)["time"].sort()
    # Elapsed time starts again with each trial, which need not have run beside the others.
    if not is_regular(first.to_numpy()) or first[0].year == _YEAR_OF_ELAPSED_TIME:
        return False
    value = next((name for name in log.sensors if name not in keys), None)
    return value is not None and bool(_splits_readings(log, keys[0], value))


def _label_column(log: Log) -> str | None:
    sure = (name for name in log.columns if vocabulary.label_rank(name) in vocabulary.SURE_LABELS)
    return log.label or next(sure, None)


def _check_one_value_a_time(log: Log, value: str) -> None:
    """An export that has lost its tags' names would pass for one tag."""
    times = pl.DataFrame(list(map(log.head, log.time_columns)))
    if len(times) >= _FEWEST_ROWS and times.n_unique() <= len(times) / 2:
        raise DkdcError(
            f"{log.name} has several values in {value!r} for each time, and no column says whose they are. "
            "Name one with --tag-column. If they are one tag's, give --tag-column none."
        )


def _quality_column(log: Log, options: ReadOptions) -> str | None:
    if options.quality_column is None:
        free = (name for name in log.columns if name not in {*log.ignored, *log.kept})
        return next(filter(vocabulary.names_quality, free), None)
    given = [] if key(options.quality_column) == "none" else [options.quality_column]
    return next(iter(_named(log, given, "--quality-column")), None)


def _named(log: Log, names: Sequence[str], option: str) -> list[str]:
    found = match(names, log.columns)
    for name in names:
        if name not in found:
            raise DkdcError(
                f"{log.name} has no column {name!r} for {option}. {suggestion(name, log.columns)}"
            )
    return [found[name] for name in names]


def _only(names: list[str]) -> list[str]:
    return names if len(names) == 1 else []


def _is_identifier(name: str) -> bool:
    return vocabulary.names_tag(name) or vocabulary.names_owner(name)


def _measured(log: Log, names: Sequence[str]) -> list[str]:
    """Those that hold fractions, as no identifier or code does."""
    return [name for name in names if log.head(name).str.contains(r"[.,]\d*[1-9]").any()]


def _find_keys(log: Log, others: Sequence[str], values: Sequence[str], *, certain: bool) -> list[str]:
    """Where the column of values is `certain`, a tag column's usual name is proof enough."""
    candidates = [
        name
        for name in others
        if (name not in log.sensors or (_is_identifier(name) and not _measured(log, [name])))
        and (log.head(name) != "").any()
        and not vocabulary.names_remarks(name)
        and vocabulary.label_rank(name) is None
    ]
    # A name is better than a number for the same tag.
    candidates.sort(
        key=lambda name: (not vocabulary.names_tag(name), log.head(name).str.contains(cells.NUMBER).all())
    )
    for name in candidates:
        counts_rows = vocabulary.names_counter(name) and log.head(name).is_unique().all()
        by_name = certain and vocabulary.names_tag(name) and not counts_rows
        # Where the tag stays the same for long, only the time can tell a tag from, say, a batch.
        if by_name and (not log.time_columns or log.head(name).n_unique() > 1):
            found: bool | None = True
        else:
            found = (
                _splits_readings(log, name, values[0])
                if log.time_columns and (by_name or len(candidates) <= _MOST_WORDED)
                else False
            )
        if found or (found is None and by_name and name not in log.sensors):
            return [*(other for other in candidates if other != name and vocabulary.names_owner(other)), name]
    return []


def _splits_readings(log: Log, name: str, value: str) -> bool | None:
    """Whether each text in the column has a series of its own, over the same time. None for one text."""
    rows = pl.DataFrame([log.head(column) for column in (name, value, *log.time_columns)])
    if rows[name].n_unique() == 1:
        rows = _first_change(log, name, [value, *log.time_columns])
    times = _times(log, rows)
    number = cells.as_text(rows[value]).str.replace(",", ".").cast(pl.Float64, strict=False)
    rows = pl.DataFrame({"tag": cells.as_text(rows[name]), "time": times, "value": number})
    rows = rows.filter(pl.col("tag") != "", pl.col("time").is_not_null())
    tags, changes = rows["tag"].n_unique(), (rows["tag"] != rows["tag"].shift()).fill_null(False)
    if tags == 1:
        return None
    if len(rows) < _FEWEST_ROWS or tags > len(rows) / 2:
        return False
    if rows.select("tag", "time").n_unique() < _MOSTLY * len(rows):
        return False
    if rows["time"].n_unique() <= 0.75 * len(rows):
        return True
    if changes.sum() == tags - 1:
        forward = rows["time"].diff().dt.total_microseconds().sign()
        return bool((forward.filter(changes) != forward.median()).all())
    # Where each reading has a time of its own, tags take turns, and each keeps to its own level.
    within, overall = (
        rows.select(
            (pl.col("value") - pl.col("value").mean().over("tag")).var().alias("within"),
            pl.col("value").var(),
        )
        .fill_null(0)
        .row(0)
    )
    return bool(
        name not in log.sensors and changes.sum() > len(rows) / 2 and within < (1 - _MOSTLY) * overall
    )


def _times(log: Log, rows: pl.DataFrame) -> pl.Series:
    """Good for the steps between a few rows, whether or not they settle the order of day and month."""
    columns = [rows[name] for name in log.time_columns]
    try:
        return read_times(columns, None, "").times
    except UnsettledDateOrder:
        return read_times(columns, "day-first", "").times


def _first_change(log: Log, name: str, others: Sequence[str]) -> pl.DataFrame:
    """The rows around the column's first change, since a log may hold one tag after another."""
    first = log.head(name)[0]
    before: list[pl.DataFrame] = []
    with closing(log.blocks(dict.fromkeys([name, *others], pl.String))) as blocks:
        for block in blocks:
            rows = pl.concat([*before, block.select(name, *others)], how="vertical_relaxed")
            text = cells.as_text(rows[name])
            if len(changes := ((text != first) & (text != "")).arg_true()):
                return rows.slice(max(changes[0] - _FEWEST_ROWS, 0), 2 * _FEWEST_ROWS)
            before = [rows.tail(_FEWEST_ROWS)]
    return before[0]
