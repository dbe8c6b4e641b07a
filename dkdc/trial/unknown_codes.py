"""Explains an alarm on a number such as -9999, which a sensor may give for "no reading"."""

import numpy as np

from dkdc.base.arrays import Float32
from dkdc.detector.detector import Detector
from dkdc.detector.encoder import Status
from dkdc.detector.verdicts import Verdicts
from dkdc.encoding.no_reading import is_code, no_reading_codes

_MOST_ROWS = 1000


def unknown_code_note(detector: Detector, readings: Float32, verdicts: Verdicts) -> str | None:
    """About the first such number that is in an alarm, and that the detector has not learnt."""
    rows = np.flatnonzero(verdicts.alarm)
    rows = rows[(verdicts.status[rows] & Status.OUT_OF_RANGE.value) != 0]
    alarming = readings[rows[:: 1 + len(rows) // _MOST_ROWS]]
    learnt = {(own.tag, own.size) for own in detector.guard.dropouts} if detector.guard else set()
    for tag in np.flatnonzero(is_code(alarming).any(axis=0)).tolist():
        for code in no_reading_codes(readings[:, tag]):
            if code in alarming[:, tag] and (tag, int(np.float32(abs(code)).view(np.int32))) not in learnt:
                return (
                    f"{detector.tags[tag].name!r} reads {code:g} in an alarm. The detector has never "
                    'seen that value. If it only means "no reading", teach it with `dkdc accept`.'
                )
    return None
