"""The fixed range of each tag: a relation with one term, and no memory."""

from dkdc.detector.guard import Guard
from dkdc.detector.scan.arithmetic import excess
from dkdc.detector.scan.findings import Findings, record
from dkdc.detector.scan.history import MISSING_NOW, History, levels_now
from dkdc.detector.scan.language import noinline, unlikely


@noinline
def check_ranges(guard: Guard, history: History, found: Findings) -> None:
    now = levels_now(history)
    for index, own in enumerate(guard.ranges):
        residual = ((own.weight * now[own.tag]) >> own.shift) + own.baseline
        distance = excess(residual, own.low, own.high)
        if unlikely(distance > guard.faint):
            check = len(guard.weighed) + index
            if not history.missing[own.tag] & MISSING_NOW and (history.phases & own.paused_in) == 0:
                record(guard, found, check, distance, residual, check)
