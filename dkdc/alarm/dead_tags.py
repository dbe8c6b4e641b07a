"""Finds the tags without which the student takes normal running for an attack."""

from dataclasses import replace

import numpy as np

from dkdc.data.dataset import NORMAL, Dataset
from dkdc.data.split import Split
from dkdc.data.stretches import sample_stretches
from dkdc.detector.alarm import Alarm
from dkdc.detector.detector import Detector

_CELLS = 100_000_000
"""At most about this many readings are scanned in all, which keeps the search to seconds."""
_ROWS = (192, 8000)
_ROWS_AT_ONCE = 1000
_HARMLESS_SHARE = 0.001
"""Of normal rows, that a dead tag may turn into attacks. The trigger sees to so few."""


def needed_tags(detector: Detector, data: Dataset, split: Split) -> tuple[int, ...]:
    """Each tag that the student uses is blanked in turn, on normal rows from all through the log."""
    used = sorted({own.tag for own in detector.used_inputs})
    rows = split.learnt_from[data.labels[split.learnt_from] == NORMAL]
    if not (data.ordered and used and len(rows)):
        return ()
    wanted = int(np.clip(_CELLS // (len(used) * len(data.tags)), *_ROWS))
    normal = data.readings[sample_stretches(rows, wanted)]
    scanner = replace(detector, guard=None, alarm=Alarm()).scanner()

    anyway = scanner.scan(normal).class_index > NORMAL

    def is_needed(tag: int) -> bool:
        scanner.restart()
        flagged = 0
        for start in range(0, len(normal), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            blanked = normal[rows].copy()
            blanked[:, tag] = np.nan
            flagged += int(np.count_nonzero((scanner.scan(blanked).class_index > NORMAL) & ~anyway[rows]))
            if flagged / len(normal) > _HARMLESS_SHARE:
                return True
        return False

    return tuple(filter(is_needed, used))
