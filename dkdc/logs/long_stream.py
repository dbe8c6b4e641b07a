"""Streams logs with a row for each reading, holding no more of them than their order makes it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from dkdc.base.errors import DkdcError
from dkdc.data.dataset import Tag
from dkdc.logs.daylight_saving import HOUR, comes_twice
from dkdc.logs.log import check_tags
from dkdc.logs.long_logs import LongLogs
from dkdc.logs.options import ReadOptions
from dkdc.logs.readings import tag_readings
from dkdc.logs.recording import Recording, Scans
from dkdc.logs.scans import LABEL, TIME, microseconds

_READINGS_AT_A_TIME = 2**20


@dataclass(frozen=True)
class _Turn:
    """The next block of a file."""

    earliest: int
    """No reading in it, or later in the file, is before this time."""
    file: int
    last: bool


def stream_long_logs(
    logs: LongLogs,
    tags: Sequence[Tag],
    options: ReadOptions,
    period: float | None,
    notify: Callable[[str], object],
) -> tuple[Recording, Iterator[Scans]]:
    """A first pass finds the tags and how early each block reaches. The second gives the scans."""
    turns = _turns(logs)
    if not turns:
        raise DkdcError(f"{logs.name} has no reading with a time. Name its time column with --time.")
    logs.settle_spellings()
    stretches = ((logs.steadied(readings), last) for readings, last in _stretches(logs, turns))
    opening, alone = next(stretches)
    series = logs.by_tag(opening)
    grid = logs.fit_grid(series, options.period or period)
    first = logs.pivot(series, grid)
    log = logs.as_log(first)
    check_tags([log], tags)
    for note in logs.notes:
        notify(note)
    recording = Recording(logs.name, tags, options, notify, period, grid, logs.clock.zoned)

    def scans(pivoted: Iterator[tuple[pl.DataFrame, bool]]) -> Iterator[Scans]:
        for rows, last in pivoted:
            cells = log.without_units(rows.rename(dict(zip(rows.columns, log.columns, strict=True))))
            readings = tag_readings(log, cells, tags, log.tags).hstack([rows[TIME]])
            yield from recording.scans(logs.steady_clock.in_local_time(readings), last=last)

    later = ((logs.pivot(logs.by_tag(readings), grid), last) for readings, last in stretches)
    return recording, scans(chain([(first, alone)], later))


def _turns(logs: LongLogs) -> list[_Turn]:
    """The blocks of all files, in the order to read them in."""
    turns = []
    for file in range(len(logs.files)):
        firsts = [microseconds(block[TIME]).min() for block in logs.readings(file, with_values=False)]
        earliest = np.minimum.accumulate(firsts[::-1])[::-1].tolist() if firsts else []
        turns += [_Turn(time, file, number == len(firsts)) for number, time in enumerate(earliest, 1)]
    return sorted(turns, key=lambda turn: turn.earliest)


def _stretches(logs: LongLogs, turns: Sequence[_Turn]) -> Iterator[tuple[pl.DataFrame, bool]]:
    """All the readings of one stretch of time after another, and whether each is the last."""
    readers = [logs.readings(file) for file in range(len(logs.files))]
    waiting: dict[int, list[pl.DataFrame]] = {}
    held, enough = 0, _READINGS_AT_A_TIME
    for turn in turns:
        if held >= enough:
            # Only the order of a file's rows tells the two passes of an hour apart, so they stay together.
            end = turn.earliest // HOUR * HOUR if comes_twice(turn.earliest) else turn.earliest
            files = {file: pl.concat(blocks, how="diagonal") for file, blocks in sorted(waiting.items())}
            due = {file: microseconds(readings[TIME]) < end for file, readings in files.items()}
            count = sum(map(np.count_nonzero, due.values()))
            enough = 2 * (held - count) + _READINGS_AT_A_TIME
            if count >= _READINGS_AT_A_TIME // 2:
                waiting = {file: [files[file].filter(~due[file])] for file in files if not due[file].all()}
                held -= count
                yield pl.concat((files[file].filter(due[file]) for file in files), how="diagonal"), False
        block = next(readers[turn.file]).drop(LABEL, strict=False)
        waiting.setdefault(turn.file, []).append(block)
        held += len(block)
        if turn.last:
            readers[turn.file].close()
    yield pl.concat((block for file in sorted(waiting) for block in waiting[file]), how="diagonal"), True
