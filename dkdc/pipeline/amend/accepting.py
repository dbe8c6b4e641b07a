"""Accepts a period as harmless, and takes that back."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dkdc.base.arrays import Bool
from dkdc.base.errors import DkdcError
from dkdc.data.dataset import NORMAL, Dataset
from dkdc.detector.detector import Detector
from dkdc.guard.muting import with_mutes
from dkdc.logs.between import between_text
from dkdc.logs.log import Logs
from dkdc.logs.options import ReadOptions
from dkdc.logs.read import read_later_logs
from dkdc.pipeline.amend.learning import has_other_period, having_learnt
from dkdc.pipeline.amend.outcome import Amended, now, save_amended, storable
from dkdc.pipeline.amend.rebuilding import learnt_again
from dkdc.pipeline.amend.rows import (
    alarms_on_attacks,
    clear_of_attacks,
    labelled_harmless,
    rows_in_periods,
    rows_to_keep,
)
from dkdc.records.amendments import Acceptance
from dkdc.report.words import counted, listed
from dkdc.run.folder import Run
from dkdc.scores.episodes import episodes, recording_breaks
from dkdc.trial.later_log import check_rows, needed_period


def accept_periods(
    run: Run, logs: Logs | Dataset, between: Sequence[str], reason: str, options: ReadOptions | None
) -> Amended:
    notes: list[str] = []
    log = _read(run, logs, options, notes)
    amendments, was_up = run.amendments, _alarm_or_standing(run.detector, log)
    harmless = _harmless_rows(run.detector, log, between, was_up, notes)
    total = counted(int(np.count_nonzero(harmless)), "row")
    rows, unmuted = _learnt(run, labelled_harmless(log, harmless))
    still_up = np.count_nonzero(_alarm_or_standing(with_mutes(unmuted, amendments.mutes), log) & harmless)
    left_over = ["That alarm comes from rows that were not accepted. Accept those if they were harmless."]
    if unmuted.hash == amendments.unmuted.hash:
        state = f"{still_up:,} are in alarm or standing" if still_up else "none is in alarm"
        notes.append(f"Nothing in these {total} needs a change, and {state}.")
        return Amended(run, (), (*notes, *(left_over if still_up else ())))
    taught = was_up & harmless
    notes += [
        f"Of the {total} accepted, {taught.sum():,} were in alarm or standing, and {still_up:,} are now.",
        *(left_over if still_up else ()),
        *_alarms_taught(log, taught),
    ]
    number = max((own.number for own in amendments.accepted), default=0) + 1
    acceptance = Acceptance(
        number, storable(_where(log, between)), storable(reason), now(), rows, amendments.mutes
    )
    amendments = replace(amendments, unmuted=unmuted, accepted=(*amendments.accepted, acceptance))
    notes.append(f"This is accepted period {number}. `--undo {number}` takes it back.")
    return save_amended(run, amendments, f"accept {acceptance.where}", notes, (log, taught))


def undo_acceptances(run: Run, numbers: Sequence[int]) -> Amended:
    """The detector as it was built learns the other periods again."""
    amendments = run.amendments
    known = [own.number for own in amendments.accepted]
    for number in numbers:
        if number not in known:
            raise DkdcError(
                f"The run in {run.path} has no accepted period {number}. `dkdc history` lists those it has."
            )
    left = [own for own in amendments.accepted if own.number not in numbers]
    amendments, _ = learnt_again(run, amendments.built, left, amendments.mutes)
    return save_amended(run, amendments, f"accept --undo {' '.join(map(str, numbers))}")


def _read(run: Run, logs: Logs | Dataset, options: ReadOptions | None, notes: list[str]) -> Dataset:
    detector, period = run.detector, needed_period(run)
    log = (
        logs if isinstance(logs, Dataset) else read_later_logs(logs, options, detector, period, notes.append)
    )
    if period and has_other_period(run, log):
        raise DkdcError(
            f"The log has a row every {log.period_seconds:g} s, and the detector scans every {period:g} s, "
            f"so it would learn the wrong limits. Give --period {period:g}."
        )
    check_rows(run, log)
    # A short log cannot show by itself whether its rows follow one another.
    return replace(log, from_ordered_log=detector.guard.block > 1) if detector.guard else log


def _harmless_rows(
    detector: Detector, log: Dataset, between: Sequence[str], was_up: Bool, notes: list[str]
) -> Bool:
    chosen = rows_in_periods(log, between)
    harmless = chosen & clear_of_attacks(log, detector)
    if not between:  # labels often cover only a part of an attack
        harmless &= ~alarms_on_attacks(log, was_up)
    if not harmless.any():
        raise DkdcError(
            "These rows are all labelled as an attack, or lie just beside one, so none can be learnt. "
            "Choose another period, or mend the labels."
        )
    if left_out := np.count_nonzero(chosen & ~harmless):
        where = "in or beside a labelled attack" + ("" if between else ", or in an alarm that touches one")
        notes.append(f"Left out {counted(int(left_out), 'row')} {where}.")
    return harmless


def _learnt(run: Run, log: Dataset) -> tuple[Dataset, Detector]:
    """The rows that the run will keep, and what they teach. So they teach the same when learnt again."""
    amendments, harmless = run.amendments, log.labels == NORMAL
    rows = rows_to_keep(log)
    unmuted = having_learnt(run, amendments, rows)
    # Baselines that have followed a long log may be where a short lead-up does not put them.
    if len(rows) < len(log) and (with_mutes(unmuted, amendments.mutes).scan(log).alarm & harmless).any():
        rows = rows_to_keep(log, lead_up=len(log))
        unmuted = having_learnt(run, amendments, rows)
    return rows, unmuted


def _alarm_or_standing(detector: Detector, log: Dataset) -> Bool:
    verdicts = detector.scan(log)
    return np.asarray(verdicts.alarm | verdicts.has_standing)


def _alarms_taught(log: Dataset, taught: Bool) -> list[str]:
    """A period may hold more than its user has looked at."""
    starts, ends = episodes(taught, recording_breaks(log))
    if len(starts) < 2 or not log.ordered:
        return []
    longest_first = np.argsort(starts - ends, kind="stable")
    spans = [between_text(log, slice(starts[own], ends[own])) for own in longest_first]
    return [
        f"They are {len(spans):,} separate alarms, and an attack among them is now taught as normal. "
        f"The longest first: {listed(spans)}."
    ]


def _where(log: Dataset, between: Sequence[str]) -> str:
    periods = listed(list(between) or [between_text(log, slice(0, len(log)))])
    files = listed([Path(source.path).name for source in log.sources if source.path])
    return f"{periods} in {files}" if files else periods
