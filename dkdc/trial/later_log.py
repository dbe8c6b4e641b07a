"""Runs a finished detector over a later log, for `score`, `explain` and `compare`."""

from collections.abc import Callable

from dkdc.base.errors import DkdcError
from dkdc.data.dataset import Dataset
from dkdc.logs.log import Logs
from dkdc.logs.options import ReadOptions
from dkdc.logs.periods import far_period
from dkdc.logs.read import read_later_logs
from dkdc.run.folder import Run
from dkdc.trial.alarms import Alarms, scans_in_order
from dkdc.trial.unknown_codes import unknown_code_note


def alarms_on(
    run: Run, log: Logs | Dataset, options: ReadOptions | None, notify: Callable[[str], object]
) -> Alarms:
    """The alarms of the detector that ships, as `predict` gives them."""
    if isinstance(log, Dataset):
        check_rows(run, log)
        if len(log) == 0:
            raise DkdcError("There are no rows to judge. Give at least one.")
        rows = log
    else:
        rows = read_later_logs(log, options, run.detector, needed_period(run), notify)
    accepted = [source for period in run.amendments.accepted for source in period.rows.sources]
    learnt = {source.sha256 for source in (*run.manifest.logs, *accepted)}
    if seen := [source.path for source in rows.sources if source.sha256 in learnt]:
        notify(
            f"The detector has learnt from {seen[0]}, so it does better there than it will on a later log."
        )
    alarms = Alarms.of(run.detector, rows)
    for note in filter(
        None, [run.manifest.doubt, unknown_code_note(run.detector, rows.readings, alarms.verdicts)]
    ):
        notify(note)
    return alarms


def needed_period(run: Run) -> float | None:
    """The training log's, unless the detector judges each row by itself."""
    return run.manifest.period_seconds if run.detector.guard and scans_in_order(run.detector) else None


def check_rows(run: Run, rows: Dataset) -> None:
    if rows.tags != run.detector.tags:
        raise DkdcError("The rows have other tags than the detector. Read them with `like=run.detector`.")
    period = needed_period(run)
    if period and rows.times is not None and (found := far_period(rows.times, period)):
        raise DkdcError(
            f"The rows come every {found:g} s, but the detector is for one every {period:g} s. "
            "Pass the log itself, or to judge these rows all the same, a Dataset with no times."
        )
