"""Fits a detector that is the guard alone, within a false-alarm budget."""

from dkdc.base.arrays import Int64
from dkdc.base.progress import Notify, Progress, silent
from dkdc.data.dataset import Dataset
from dkdc.detector.alarm import Alarm, Trigger
from dkdc.detector.detector import Detector, level_bounds
from dkdc.detector.encoder import Encoder
from dkdc.detector.guard import MARGIN, STRAINED
from dkdc.guard.checks import fit_checks
from dkdc.guard.dropouts import fit_dropouts
from dkdc.guard.history import read_history, settled_rows
from dkdc.guard.silence import silenced
from dkdc.guard.timing import choose_timing

FEWEST_NORMAL_ROWS = 20


def fit_guard_alone(
    data: Dataset,
    learnt_from: Int64,
    encoder: Encoder,
    per_row: float,
    notify: Notify,
    standing_hours: float | None = None,
    progress: Progress = silent,
) -> Detector | None:
    """None where the log has too few normal rows. `per_row` is the false-alarm budget."""
    rows = settled_rows(data, learnt_from)
    if len(rows) < FEWEST_NORMAL_ROWS:
        return None
    timing = choose_timing(data.period_seconds, len(rows), standing_hours, ordered=data.ordered)
    normal = data if len(rows) == len(data) else data.take(rows)
    dropouts = fit_dropouts(normal, encoder)
    history = read_history(normal, encoder, dropouts)
    checks = fit_checks(history, timing, level_bounds(encoder), dropouts, per_row * len(history), progress)
    if not checks.relations:
        return None
    if per_row * len(rows) < 1:
        notify(
            f"The guard learnt from {_length(data, len(rows))} of normal running, too little to show one "
            f"false alarm in {_length(data, 1 / per_row)}: its limits are extrapolated."
        )
    alarm = Alarm(
        new=Trigger(MARGIN, STRAINED, 0, timing.off_delay) if data.ordered else Trigger(MARGIN, MARGIN)
    )
    return silenced(checks, lambda guard: Detector(encoder, None, guard, alarm, data.classes), normal)


def _length(data: Dataset, rows: float) -> str:
    if data.period_seconds is None:
        return f"{rows:,.0f} rows"
    hours = rows * data.period_seconds / 3600
    return f"{hours:.1f} hours" if hours < 72 else f"{hours / 24:,.0f} days"
