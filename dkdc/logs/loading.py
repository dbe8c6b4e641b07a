"""Loads whole logs, and makes recordings of scans from them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter

import polars as pl

from dkdc.base.errors import DkdcError
from dkdc.data.dataset import Tag
from dkdc.logs import areas
from dkdc.logs.daylight_saving import SteadyClock
from dkdc.logs.grid import grid_of_rows
from dkdc.logs.log import Log, Logs, check_tags, find_logs, open_log
from dkdc.logs.long_layout import LongLayout, find_long_layouts, is_narrow
from dkdc.logs.long_logs import LongLogs
from dkdc.logs.options import ReadOptions
from dkdc.logs.part import Part, load_part
from dkdc.logs.recording import Scans
from dkdc.logs.scans import LABEL, TIME
from dkdc.logs.succession import Piece, Stretch, pieces_in_turn

Opened = tuple[Log, LongLayout | None]


def open_logs(logs: Logs, options: ReadOptions, known: Sequence[Tag]) -> list[Opened]:
    """Each file, with its layout if it has a row for each reading."""
    files = [open_log(origin, options, known) for origin in find_logs(logs)]
    # A tag may have the name of a column of values or qualities, which must not pass for that tag's.
    plain = [
        log.without_tags(options) if 0 < len(log.tags) < len(known) and is_narrow(log) else log
        for log in files
    ]
    layouts = find_long_layouts(plain, options, known)
    return [
        (log if layout is None else own, layout)
        for log, own, layout in zip(files, plain, layouts, strict=True)
    ]


def load_parts(
    opened: Sequence[Opened],
    options: ReadOptions,
    known: Sequence[Tag],
    period: float | None,
    *,
    keep_blank: bool = False,
) -> list[Part]:
    """A part for each file with a row for each scan, and one for all those with a row for each reading.

    `keep_blank` takes rows of blank cells for scans with no reading, unless the files are to be joined.
    """
    wide = [log for log, layout in opened if layout is None]
    long = [(log, layout) for log, layout in opened if layout is not None]
    pivoted = [_load_long(LongLogs(long, options, known), known, options.period or period)] if long else []
    check_tags([*wide, *(part.log for part in pivoted)], known)
    for log in wide:
        if known and not (log.tags and log.time_columns):
            check_tags([log], known)
    keep_blank = keep_blank and not long and all(len(log.tags) == len(known) for log in wide)
    parts = [load_part(log, known, keep_blank=keep_blank) for log in wide]
    return [*parts, *pivoted]


def make_scans(
    parts: Sequence[Part],
    frames: Sequence[pl.DataFrame],
    tags: Sequence[Tag],
    options: ReadOptions,
    period: float | None,
    notify: Callable[[str], object],
    *,
    join_files: bool,
) -> list[tuple[Part, Piece]]:
    """From each part's readings: all the scans of each file, with the part that stands for it."""
    files = [(part, _with_time_and_label(part, frame)) for part, frame in zip(parts, frames, strict=True)]
    if any(frame.width < len(tags) for frame in frames):
        files = [_join(files, tags, options.period or period, notify)]
    stretches = (
        Stretch(part.log.name, rows, zoned=part.clock is not None and part.clock.zoned, grid=part.grid)
        for part, rows in files
    )
    pieces = list(pieces_in_turn(stretches, tags, options, period, notify, join_files=join_files))
    recordings = {id(piece.recording): piece.recording for piece in pieces}.values()
    for text in options.exclude:
        count = sum(recording.excluded[text] for recording in recordings)
        notify(
            f"--exclude {text} leaves out {count:,} rows." if count else f"--exclude {text} matches no row."
        )
    whole = []
    for file, group in groupby((piece for piece in pieces if len(piece.scans.frame)), attrgetter("file")):
        own = list(group)
        scans = Scans(pl.concat(piece.scans.frame for piece in own))
        whole.append((files[file][0], replace(own[0], scans=scans)))
    if not whole:
        raise DkdcError(f"--exclude leaves no row of {parts[0].log.name}. Check its times.")
    return whole


def _load_long(logs: LongLogs, known: Sequence[Tag], period: float | None) -> Part:
    blocks = list(logs.all_readings())
    if not blocks:
        raise DkdcError(f"{logs.name} has no reading with a time. Name its time column with --time.")
    if logs.settle_spellings():
        blocks = list(logs.all_readings())
    readings = pl.concat(blocks, how="diagonal")
    del blocks
    readings = logs.steadied(readings)
    series = logs.by_tag(readings)
    readings = readings.select(TIME, LABEL) if LABEL in readings else readings.clear()
    grid = logs.fit_grid(series, period)
    scans = logs.with_labels(logs.pivot(series, grid), readings, grid)
    log = logs.as_log(logs.steady_clock.in_local_time(scans))
    log.notes += logs.notes
    if logs.bad_readings:
        log.notes.append(
            f"{log.name}: readings of bad quality count as missing ({logs.bad_readings:,} in all)."
        )
    part = load_part(log, known)
    part.grid, part.zoned = grid, logs.clock.zoned
    return part


def _with_time_and_label(part: Part, readings: pl.DataFrame) -> pl.DataFrame:
    times = [part.clock.times.alias(TIME)] if part.clock else []
    return readings.hstack([*times, *([part.frame[part.label].alias(LABEL)] if part.label else [])])


def _join(
    files: Sequence[tuple[Part, pl.DataFrame]],
    tags: Sequence[Tag],
    period: float | None,
    notify: Callable[[str], object],
) -> tuple[Part, pl.DataFrame]:
    areas.check_areas([(part.log.name, rows) for part, rows in files], tags)
    if len({part.clock.zoned for part, _ in files if part.clock}) > 1:
        notify("Only some of the files give a time zone. The others are taken to be in UTC.")
    notify(f"Joined {len(files):,} files on their times, since they hold different tags.")
    speaker = next((part for part, _ in files if part.label), files[0][0])
    frames = [rows for _, rows in files]
    if (rows := areas.side_by_side(frames, len(tags))) is not None:
        return speaker, rows
    rows, clock = areas.joined(frames, len(tags)), SteadyClock(several_series=True)
    rows = rows if speaker.clock and speaker.clock.zoned else clock.steadied(rows)
    rows = rows.sort(TIME, maintain_order=True)
    return replace(speaker, grid=grid_of_rows(rows, period)), clock.in_local_time(rows)
