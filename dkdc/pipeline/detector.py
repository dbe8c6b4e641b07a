"""Completes a detector: joins the network to a guard, and sets both alarms from a false-alarm budget."""

from dataclasses import replace

from dkdc.alarm.dead_tags import needed_tags
from dkdc.alarm.fit import fit_student_alarm
from dkdc.base.errors import DkdcError
from dkdc.base.progress import Notify, Progress, silent, unheard
from dkdc.base.threads import one_thread
from dkdc.data.dataset import Dataset
from dkdc.data.split import Split
from dkdc.detector.alarm import Alarm
from dkdc.detector.detector import Detector
from dkdc.detector.encoder import Encoder
from dkdc.detector.network import Network
from dkdc.guard.fit import FEWEST_NORMAL_ROWS, fit_guard_alone
from dkdc.scores.budget import false_alarms_per_row


@one_thread()
def fit_detector(
    data: Dataset,
    split: Split,
    encoder: Encoder,
    network: Network | None,
    false_alarms: float | None = None,
    *,
    notify: Notify = unheard,
    standing_hours: float | None = None,
    progress: Progress = silent,
) -> Detector:
    """`false_alarms` is the budget for a month of normal running. No test row is used.

    It is one by default, except that the student keeps its best F1 on rows with no time order.
    `notify` gets a sentence wherever the log cannot show that the budget is met.
    """
    per_row = false_alarms_per_row(data, false_alarms)
    guard_alone = fit_guard_alone(data, split.learnt_from, encoder, per_row, notify, standing_hours, progress)
    return joined(data, split, encoder, network, guard_alone, false_alarms, notify)


def joined(
    data: Dataset,
    split: Split,
    encoder: Encoder,
    network: Network | None,
    guard_alone: Detector | None,
    false_alarms: float | None,
    notify: Notify,
) -> Detector:
    """The rest of `fit_detector`, for a guard that is fitted already."""
    if guard_alone is None:
        lack = f"The guard needs {FEWEST_NORMAL_ROWS} normal rows with readings to learn from"
        if network is None:
            raise DkdcError(f"{lack}, and the log has too few. Give a longer log of normal running.")
        notify(f"{lack}, so the detector has no guard and will miss new kinds of attack.")
        detector = Detector(encoder, network, None, Alarm(), data.classes)
    else:
        detector = replace(guard_alone, network=network)
    if network is None:
        return detector
    detector = replace(
        detector, alarm=replace(detector.alarm, needed_tags=needed_tags(detector, data, split))
    )
    if len(split.validation) == 0:
        return detector
    per_row = false_alarms_per_row(data, false_alarms)
    alarm = fit_student_alarm(
        data, split, detector, guard_alone, per_row, budget_given=false_alarms is not None, notify=notify
    )
    return replace(detector, alarm=alarm)
