"""Reads a log of any length in constant memory, for a detector whose tags are known."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import compress, groupby
from operator import attrgetter

import numpy as np
import polars as pl

from dkdc.base.arrays import Bool, Float32, Int64, Times
from dkdc.base.progress import unheard
from dkdc.data.clock import find_gaps
from dkdc.data.dataset import Tag
from dkdc.logs.late_rows import whole_stretches
from dkdc.logs.loading import Opened, load_parts, make_scans, open_logs
from dkdc.logs.log import BLANK, LINE, Log, Logs, without_blank_end
from dkdc.logs.long_logs import LongLogs
from dkdc.logs.long_stream import stream_long_logs
from dkdc.logs.names import listed
from dkdc.logs.options import DateOrder, ReadOptions
from dkdc.logs.part import read_clocks
from dkdc.logs.readings import tag_readings, to_array
from dkdc.logs.recording import rows_at_a_time
from dkdc.logs.scans import TIME
from dkdc.logs.stream_clock import StreamClock, settled_order
from dkdc.logs.succession import Piece, Stretch, pieces_in_turn

_RECENT_SCANS = 1_000
"""A batch's gaps are judged with this many scans before it, since it may be short."""

Notify = Callable[[str], object]


@dataclass(frozen=True)
class Batch:
    """Some scans of one recording, in the order of time."""

    readings: Float32
    starts_file: bool
    restarts: bool
    """False where the scans carry on from the batch before, as those of a file that follows in time do."""
    gaps: Bool
    """Marks the scans that follow a gap in time."""
    times: Times | None
    """Day and month may be swapped, where the log does not settle their order."""
    places: Int64 | None = None
    """For each of the file's rows, its scan, or -1 if it is left out. None if each scan is a row."""
    zoned: bool = False
    """Whether the log gave offsets, so that the times are UTC."""

    def __len__(self) -> int:
        return len(self.readings)


def stream_log(
    log: Logs,
    tags: Sequence[Tag],
    options: ReadOptions | None = None,
    *,
    period_seconds: float | None = None,
    notify: Notify = unheard,
) -> Iterator[Batch]:
    """The scans that training would make of the logs, a batch at a time.

    `notify` is told what was mended or assumed, of another period than `period_seconds`, and of a tag with no
    reading.
    """
    options = options or ReadOptions()
    # All are opened first, so that a wrong file is refused before any result is out.
    opened = open_logs(log, options, tags)
    logs = [log for log, _ in opened]
    long = [(log, layout) for log, layout in opened if layout is not None]
    pieces: Iterable[Piece]
    if len(long) == len(opened):
        one, scans = stream_long_logs(LongLogs(long, options, tags), tags, options, period_seconds, notify)
        pieces = (Piece(0, one, own, restarts=number == 0) for number, own in enumerate(scans))
    elif long or any(len(log.tags) < len(tags) for log in logs):
        pieces = _load_whole(opened, tags, options, period_seconds, notify)
    else:
        common_order = cache(partial(_common_order, logs, notify))
        stretches = (stretch for log in logs for stretch in _stretches(log, tags, options, common_order))
        pieces = pieces_in_turn(stretches, tags, options, period_seconds, notify, join_files=True)
    yield from _batches(pieces, tags, notify)


def _batches(pieces: Iterable[Piece], tags: Sequence[Tag], notify: Notify) -> Iterator[Batch]:
    recent = np.array([], "datetime64[us]")
    for _, file in groupby(pieces, attrgetter("file")):
        unread, scanned = np.ones(len(tags), bool), 0
        for piece in file:
            scans, name = piece.scans, piece.recording.name
            readings, times, gaps = to_array([scans.frame]), None, np.zeros(len(scans.frame), bool)
            unread &= ~np.isfinite(readings[:1]).any(axis=0)
            unread[unread] = ~np.isfinite(readings[:, unread]).any(axis=0)
            recent = recent[:0] if piece.restarts else recent
            if TIME in scans.frame:
                times = scans.frame[TIME].to_numpy()
                known = np.concatenate([recent, times])
                gaps, recent = find_gaps(known)[len(recent) :], known[-_RECENT_SCANS:]
            yield Batch(
                readings, scanned == 0, piece.restarts, gaps, times, scans.places, piece.recording.zoned
            )
            scanned += len(readings)
        if unread.any() and scanned:
            names = listed(tag.name for tag in compress(tags, unread))
            notify(
                f"{name} has no reading of {names}, so no attack there could show. "
                "Check that those columns hold plain values."
            )


def _load_whole(
    opened: Sequence[Opened], tags: Sequence[Tag], options: ReadOptions, period: float | None, notify: Notify
) -> list[Piece]:
    parts = load_parts(opened, options, tags, period)
    read_clocks(parts, options)
    frames = [tag_readings(part.log, part.frame, tags, part.log.tags) for part in parts]
    return [piece for _, piece in make_scans(parts, frames, tags, options, period, notify, join_files=True)]


def _common_order(logs: Sequence[Log], notify: Notify) -> DateOrder | None:
    """For files that do not settle the order of day and month by themselves, as one day's cannot."""
    order = settled_order([log for log in logs if log.time_columns]) if len(logs) > 1 else None
    if order is None:
        notify(
            "Either the day or the month could come first in the dates. If not the day, give --date-order."
        )
    return order


def _stretches(
    log: Log, tags: Sequence[Tag], options: ReadOptions, common_order: Callable[[], DateOrder | None]
) -> Iterator[Stretch]:
    numeric = [log.tags[tag.name] for tag in tags if not tag.categories]
    worded = [log.tags[tag.name] for tag in tags if tag.categories]
    timing = [name for name in log.time_columns if name not in log.tags.values()]
    clock = StreamClock([log], options.date_order, insist=bool(options.exclude), otherwise=common_order)
    blocks = log.rows_to_judge(numeric, [*worded, *timing])

    def readings() -> Iterator[tuple[pl.DataFrame, bool]]:
        for number, (block, last) in enumerate(_gathered(blocks, rows_at_a_time(len(tags)))):
            rows = tag_readings(log, block, tags, log.tags).hstack([block[LINE]])
            if timing:
                times = clock.read(block[timing].get_columns(), whole=last and number == 0)
                rows = rows.hstack([times.alias(TIME)]) if times.count() else rows
            yield rows, last

    for number, (rows, last) in enumerate(whole_stretches(readings(), log.name)):
        yield Stretch(log.name, rows, clock.zoned, starts_file=number == 0, ends_file=last)


def _gathered(blocks: Iterable[pl.DataFrame], size: int) -> Iterator[tuple[pl.DataFrame, bool]]:
    """Blocks of `size` rows or more, and whether each is the last. Blank rows at the end are dropped."""
    waiting: list[pl.DataFrame] = []
    for block in blocks:
        real = BLANK not in block or not block[BLANK].all()
        if real and sum(map(len, waiting)) >= size:
            yield pl.concat(waiting, how="diagonal_relaxed"), False
            waiting.clear()
        waiting.append(block)
    yield without_blank_end(pl.concat(waiting, how="diagonal_relaxed")), True
