"""Judges a log with a run's detector, exactly as the device would."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
import polars as pl

from dkdc.base.arrays import Int64, UInt16
from dkdc.base.threads import one_ahead, one_thread
from dkdc.data.dataset import Dataset
from dkdc.detector.alarm import Reason
from dkdc.detector.detector import Detector, Verdicts
from dkdc.detector.encoder import Status
from dkdc.logs.log import Logs
from dkdc.logs.options import ReadOptions
from dkdc.logs.stream import Batch, stream_log
from dkdc.run.folder import Run
from dkdc.trial.later_log import check_rows, needed_period
from dkdc.trial.unknown_codes import unknown_code_note

_STATUSES = [
    "+".join(str(flag.name).lower() for flag in Status(bits)) or "ok" for bits in range(2 ** len(Status))
]
_REASONS = [None if reason is Reason.NONE else reason.name.lower() for reason in Reason]
_SHARED_ROWS = 2**15
_SHORTEST_MEAN_RUN = 512
"""Rows. A column of more and shorter pieces would be slow to use."""


@dataclass(frozen=True)
class Judged:
    """The verdicts on some scans of one recording."""

    verdicts: Verdicts
    times: pl.Series
    """Null where the log has no clock."""
    restarts: bool
    first_row: int
    """The number of the batch's first row, from 1 through all files."""
    places: Int64 | None
    """As in `Batch`."""

    def rows_of_scans(self) -> Int64:
        """The number of the row that each scan was made of."""
        if self.places is None:
            return self.first_row + np.arange(len(self.verdicts))
        scans, rows = np.unique(self.places, return_index=True)
        return self.first_row + rows[scans >= 0]


def judge_log(
    run: Run, log: Logs | Dataset, options: ReadOptions | None, notify: Callable[[str], object]
) -> Iterator[Judged]:
    """Reading, scanning and the caller's own work run side by side."""
    if run.manifest.doubt:
        notify(run.manifest.doubt)
    return one_ahead(_judged(run.detector, one_ahead(_batches(run, log, options, notify)), notify))


def _judged(
    detector: Detector, batches: Iterable[Batch], notify: Callable[[str], object]
) -> Iterator[Judged]:
    scanner, first_row, clock, note = detector.scanner(), 1, None, None
    with one_thread():  # the other cores are parsing
        for batch in batches:
            if batch.restarts:
                scanner.restart()
            clock = clock or pl.Datetime("us", "UTC" if batch.zoned else None)
            times = (
                pl.Series(dtype=clock).clear(len(batch)) if batch.times is None else pl.Series(batch.times)
            )
            verdicts = scanner.scan(batch.readings, batch.gaps)
            if not note and (note := unknown_code_note(detector, batch.readings, verdicts)):
                notify(note)
            yield Judged(verdicts, times.cast(clock), batch.restarts, first_row, batch.places)
            first_row += len(batch if batch.places is None else batch.places)


def verdict_frames(
    detector: Detector, batches: Iterable[Judged], spell: Callable[[str], str]
) -> Iterator[pl.DataFrame]:
    """The columns that `dkdc predict` prints, a batch of rows at a time."""
    classes = [spell(name) for name in detector.classes]
    tags = [*(spell(tag.name) for tag in detector.tags), None]
    for batch in batches:
        verdicts = batch.verdicts
        columns = {
            "class": named(classes, verdicts.class_index),
            "alarm": verdicts.alarm.view(np.int8),
            "status": named(_STATUSES, verdicts.status),
            "reason": named(_REASONS, verdicts.reason),
            "attack": named([None, *classes[1:]], verdicts.attack),
            **_tag_columns("blame", tags, verdicts.blame),
            "standing": verdicts.has_standing.view(np.int8),
            **_tag_columns("standing", tags, verdicts.standing),
            **_tag_columns("missing", tags, verdicts.missing),
            "time": batch.times,
        }
        yield _by_row(pl.DataFrame(columns), batch.places, batch.first_row)


def named(names: Sequence[str | None], indices: np.ndarray) -> pl.Series:
    # A column mostly keeps one value for long, and all such runs can share the same memory.
    changes = indices[1:] != indices[:-1]
    if (1 + np.count_nonzero(changes)) * _SHORTEST_MEAN_RUN > len(indices):
        return pl.Series(names, dtype=pl.String).gather(indices.astype(np.uint32))
    changes[_SHARED_ROWS - 1 :: _SHARED_ROWS] = True
    column = pl.Series(dtype=pl.String)
    for start, end in pairwise([0, *(np.flatnonzero(changes) + 1).tolist(), len(indices)]):
        column.append(_repeated(names[indices[start]]).slice(0, end - start))
    return column


@lru_cache(maxsize=64)
def _repeated(name: str | None) -> pl.Series:
    return pl.repeat(name, _SHARED_ROWS, dtype=pl.String, eager=True)


def _batches(
    run: Run, log: Logs | Dataset, options: ReadOptions | None, notify: Callable[[str], object]
) -> Iterator[Batch]:
    if not isinstance(log, Dataset):
        period = needed_period(run)
        yield from stream_log(log, run.detector.tags, options, period_seconds=period, notify=notify)
        return
    check_rows(run, log)
    for rows in log.recordings:
        times = None if log.times is None else log.times[rows].astype("datetime64[us]")
        yield Batch(log.readings[rows], True, True, log.gaps[rows], times, zoned=log.zoned)


def _by_row(scans: pl.DataFrame, places: Int64 | None, first_row: int) -> pl.DataFrame:
    """In the file's order, under each row's own number."""
    rows = np.arange(len(scans)) if places is None else np.flatnonzero(places >= 0)
    scans = scans if places is None else scans[places[rows]]
    return scans.insert_column(0, pl.Series("row", first_row + rows))


def _tag_columns(title: str, names: Sequence[str | None], tags: UInt16) -> dict[str, pl.Series]:
    """The last of the `names` stands for no tag."""
    places = np.minimum(tags.T, len(names) - 1, order="C")
    return {f"{title}_{number}": named(names, place) for number, place in enumerate(places, 1)}
