"""Reads whole logs into one Dataset."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import accumulate, compress
from typing import Protocol

import numpy as np
import polars as pl

from dkdc.base.errors import DkdcError
from dkdc.data.dataset import UNLABELLED, Dataset, Source, Tag
from dkdc.logs import roles
from dkdc.logs.files import LogFile
from dkdc.logs.findings import Column, Findings
from dkdc.logs.giveaways import giveaways
from dkdc.logs.label_column import find_label
from dkdc.logs.labels import read_labels
from dkdc.logs.loading import load_parts, make_scans, open_logs
from dkdc.logs.log import Log, Logs
from dkdc.logs.memory import memory_source
from dkdc.logs.names import chosen, key, listed, suggestion
from dkdc.logs.options import ReadOptions
from dkdc.logs.part import Part, read_clocks
from dkdc.logs.readings import tag_readings, to_array
from dkdc.logs.scans import LABEL, TIME, tag_columns


class Known(Protocol):
    """The tags and classes of a training set or a detector."""

    @property
    def tags(self) -> tuple[Tag, ...]: ...
    @property
    def classes(self) -> tuple[str, ...]: ...


def read_logs(
    logs: Logs,
    options: ReadOptions | None = None,
    like: Known | None = None,
    *,
    require_labels: bool = True,
    notify: Callable[[str], object] | None = None,
) -> Dataset:
    """Reads files, folders, patterns, data frames or arrays. Each file is one recording.

    With `like`, the result has its tags, and its classes followed by any new ones. Without `require_labels`,
    the rows of a log without labels are UNLABELLED. `notify` is told what was dropped, assumed or suspicious.
    A log that needs a time grid, or is much faster, gets the period of a Dataset in `like`.
    """
    findings = survey_logs(logs, options or ReadOptions(), like, require_labels=require_labels)
    if notify is not None:
        dropped: dict[str, list[str]] = {}
        for column in findings.columns:
            if column.reason and like is None:
                dropped.setdefault(column.reason, []).append(column.name)
        for reason, names in dropped.items():
            if reason != roles.IGNORED:
                notify(f"Left out {listed(names)}: {reason}. --keep makes a column a tag all the same.")
        for note in findings.notes:
            notify(note)
    return findings.data


def read_later_logs(
    logs: Logs,
    options: ReadOptions | None,
    detector: Known,
    period_seconds: float | None,
    notify: Callable[[str], object],
) -> Dataset:
    """The scans that `predict` judges, with their labels if they have any.

    Files that follow one another in time are one recording, and a grid has the detector's period.
    """
    options = options or ReadOptions()
    findings = survey_logs(
        logs,
        options,
        detector,
        require_labels=options.label is not None,
        period=period_seconds,
        later=True,
    )
    for note in findings.notes:
        notify(note)
    return findings.data


def survey_logs(
    logs: Logs,
    options: ReadOptions,
    like: Known | None = None,
    *,
    require_labels: bool,
    period: float | None = None,
    later: bool = False,
) -> Findings:
    """The data, with all that was decided on the way. `later` is for `read_later_logs`."""
    known = like.tags if like is not None else ()
    if not later and isinstance(like, Dataset) and like.period_seconds and like.ordered:
        period = like.period_seconds
    opened = open_logs(logs, options, known)
    files = [log for log, _ in opened]
    if like is None and not any(layout for _, layout in opened):
        _check_named_columns(files, options)
    parts = load_parts(opened, options, known, period, keep_blank=later)
    if like is None:
        _check_named_columns([*files, *(part.log for part in parts)], options)
    frames = {part.log: part.frame for part in parts}
    # Parsing has had every core. What follows mostly needs one, so hashing runs beside it.
    with ThreadPoolExecutor(1) as pool:
        sources = pool.map(_source, files, [frames.get(log, parts[-1].frame) for log in files])
        return _interpret(parts, sources, options, like, require_labels, period, join_files=later)


def _source(log: Log, frame: pl.DataFrame) -> Source:
    return log.origin.source() if isinstance(log.origin, LogFile) else memory_source(frame)


def _interpret(
    parts: Sequence[Part],
    sources: Iterable[Source],
    options: ReadOptions,
    like: Known | None,
    require_labels: bool,
    period: float | None,
    *,
    join_files: bool,
) -> Findings:
    known = like.tags if like is not None else ()
    read_clocks(parts, options)
    for part in parts:
        find_label(part, options)
    notes = [note for part in parts for note in part.log.notes]

    aligned = roles.align_columns(parts)
    tags, columns = (known, []) if known else _choose_tags(aligned, parts, notes)
    frames = []
    for part in parts:
        own = part.log.tags or {
            tag.name: aligned[tag.name][part] for tag in tags if part in aligned[tag.name]
        }
        frames.append(tag_readings(part.log, part.frame, tags, own))
    files = make_scans(parts, frames, tags, options, period, notes.append, join_files=join_files)
    pieces = [piece for _, piece in files]
    frames = [piece.scans.frame for piece in pieces]
    labels, classes = read_labels(
        [_as_scanned(part, piece.scans.frame) for part, piece in files],
        options,
        like.classes if like is not None else (),
        require_labels,
        notes,
    )
    clocks = [scans[TIME] for scans in frames if TIME in scans]
    if 0 < len(clocks) < len(frames):
        notes.append("Only some of the files have times, so none are used.")
    firsts = accumulate((len(frame) for frame in frames[:-1]), initial=0)
    data = Dataset(
        tags,
        to_array(frames),
        labels,
        classes,
        times=pl.concat(clocks).to_numpy() if len(clocks) == len(frames) else None,
        starts=tuple(compress(firsts, (piece.restarts for piece in pieces))),
        sources=tuple(sources),
        zoned=all(piece.recording.zoned for piece in pieces),
    )
    held = {name: how for piece in pieces for name, how in piece.recording.held.items()}
    return Findings(data, tuple(columns), (*notes, *_warnings(data, frames, fresh=like is None)), held)


def _as_scanned(part: Part, scans: pl.DataFrame) -> Part:
    """With the labels and times of its scans, in place of those of its rows."""
    frame = scans.select(pl.col(LABEL).alias(part.label)) if part.label else scans
    return replace(part, frame=frame, clock=part.clock and replace(part.clock, times=scans[TIME]))


def _check_named_columns(logs: Sequence[Log], options: ReadOptions) -> None:
    names = list(dict.fromkeys(name for log in logs for name in log.columns))
    time = [options.time] if options.time and key(options.time) != "none" else []
    given = {
        "ignore": options.ignore,
        "keep": options.keep,
        "time": time,
        "label": filter(None, [options.label]),
    }
    for option, patterns in given.items():
        for pattern in patterns:
            if not chosen([pattern], names):
                raise DkdcError(
                    f"{logs[0].name} has no column {pattern!r} for --{option}. {suggestion(pattern, names)}"
                )


def _choose_tags(
    aligned: dict[str, dict[Part, str]], parts: Sequence[Part], notes: list[str]
) -> tuple[tuple[Tag, ...], list[Column]]:
    tags, columns = [], []
    for name, places in aligned.items():
        if column := roles.settled_role(name, places):
            columns.append(column)
        elif isinstance(verdict := roles.judge(name, places, notes), str):
            columns.append(Column(name, "dropped", verdict))
        else:
            tags.append(verdict)
            columns.append(Column(name, "category" if verdict.categories else "number"))
    if not tags:
        why = "; ".join(f"{column.name!r}: {column.reason or 'the ' + column.role}" for column in columns[:8])
        raise DkdcError(f"{parts[0].log.name} has no tags ({why}). Name any that is one with --keep.")
    return tuple(tags), columns


def _missing(scans: pl.DataFrame) -> list[int]:
    # A sum is quicker than a test of each reading, and is NaN if any is.
    return [
        column.null_count() + (int(column.is_nan().sum()) if math.isnan(column.sum()) else 0)
        for column in scans.select(tag_columns(scans))
    ]


def _warnings(data: Dataset, frames: Sequence[pl.DataFrame], fresh: bool) -> list[str]:
    warnings = []
    gaps = np.sum([_missing(frame) for frame in frames], axis=0)
    if gaps.any():
        worst = [data.tags[index].name for index in np.argsort(-gaps, kind="stable") if gaps[index]]
        warnings.append(f"Readings are missing in {listed(worst)} ({gaps.sum():,} in all).")
    if 0 < (unlabelled := np.count_nonzero(data.labels == UNLABELLED)) < len(data):
        warnings.append(f"{unlabelled:,} of the {len(data):,} rows are not labelled.")
    sizes = np.bincount(data.labels - UNLABELLED)[2:]
    if fresh and (rare := [data.classes[1 + index] for index in np.flatnonzero(sizes < 3)]):
        warnings.append(f"Hardly any rows have the labels {listed(rare)}. Mend those that are slips.")
    if fresh and (names := giveaways(data)):
        warnings.append(
            f"The label is given away by {listed(names)}: each alone tells attacks from normal rows. "
            "Leave out with --ignore any that the device could not read from the plant."
        )
    return warnings
