"""Teaches a run's detector one more accepted period."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dkdc.base.threads import one_thread
from dkdc.data.dataset import NORMAL, Dataset
from dkdc.detector.check_ids import STUDENT_ID
from dkdc.detector.detector import Detector
from dkdc.guard.accepting import Evidence, Lesson, teach_guard, widen_checks
from dkdc.guard.by_id import checks_by_id
from dkdc.guard.muting import muted_ids
from dkdc.logs.periods import FAR_RATIO
from dkdc.pipeline.amend.rows import with_tags
from dkdc.pipeline.amend.student import quieten_student
from dkdc.records.amendments import Amendments
from dkdc.records.ranges import TagRanges
from dkdc.run.folder import Run
from dkdc.scores.budget import false_alarms_per_row


def has_other_period(run: Run, log: Dataset) -> bool:
    ours, theirs = run.manifest.period_seconds, log.period_seconds
    return bool(ours and theirs and max(ours, theirs) > FAR_RATIO * min(ours, theirs))


@one_thread()
def having_learnt(run: Run, amendments: Amendments, log: Dataset) -> Detector:
    """`amendments.unmuted`, taught that the log's rows which are labelled normal were harmless."""
    before = detector = amendments.unmuted
    earlier = [with_tags(own.rows, detector.tags) for own in amendments.accepted if applies_to(run, own.rows)]
    lesson = Lesson(
        log,
        log.labels == NORMAL,
        _known_ranges(run, earlier),
        frozenset(muted_ids(detector, amendments.mutes)),
        false_alarms_per_row(log, run.manifest.false_alarms),
    )
    if detector.guard:
        detector = teach_guard(detector, lesson)
        if checks_by_id(detector).keys() - checks_by_id(before).keys():
            for rows in earlier:  # the new checks have not seen them
                old_lesson = replace(lesson, log=rows, harmless=rows.labels == NORMAL)
                detector = widen_checks(detector, Evidence(detector, old_lesson))
    return detector if STUDENT_ID in lesson.muted else quieten_student(detector, lesson)


def applies_to(run: Run, rows: Dataset) -> bool:
    shared = {tag.name for tag in rows.tags} & {tag.name for tag in run.detector.tags}
    return bool(shared) and not has_other_period(run, rows)


def _known_ranges(run: Run, accepted: Sequence[Dataset]) -> TagRanges:
    ranges = [
        run.ranges,
        *(TagRanges.of_log(own.take(np.flatnonzero(own.labels == NORMAL))) for own in accepted),
    ]
    return TagRanges(
        np.fmin.reduce([own.low for own in ranges]), np.fmax.reduce([own.high for own in ranges])
    )
