"""Scores a trial detector on the test rows, and then ships one whose guard has learnt those rows too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dkdc.alarm.silence import silence_student
from dkdc.base.arrays import Int64
from dkdc.base.errors import DkdcError
from dkdc.base.progress import Notify, Progress, as_step, silent, unheard
from dkdc.base.threads import SideThreads, one_thread
from dkdc.data.dataset import Dataset
from dkdc.data.split import Split
from dkdc.data.timeline import time_order
from dkdc.detector.detector import Detector
from dkdc.detector.encoder import Encoder
from dkdc.detector.network import Network
from dkdc.encoding import fit_encoder
from dkdc.guard.glitches import find_glitches
from dkdc.pipeline.detector import joined
from dkdc.pipeline.guards import MOST_CELLS_AT_ONCE, EarlyFit, FittedGuard, covering, fitted_guard
from dkdc.pipeline.settings import AlarmSettings
from dkdc.records.noise import Noise
from dkdc.report.glitches import glitch_note
from dkdc.report.noise import culprit_lines
from dkdc.report.words import duration
from dkdc.run.folder import Records
from dkdc.trial.catches import with_shipped_student
from dkdc.trial.noise import calm_rows, measure_noise, normal_time_in_alarm
from dkdc.trial.planting import find_blind_spots
from dkdc.trial.usable import why_unusable

_FITTING, _PLANTING = "Fitting the guard and the alarm", "Looking for blind spots"
_NEAR_ENOUGH = 0.1
"""A standing time within this share of the one that was asked for needs no note."""


@dataclass(frozen=True)
class Shipping:
    log: Dataset
    split: Split
    test: Dataset
    """The split's test rows, or else another log, which is never learnt from."""
    student: tuple[Encoder, Network] | None
    alarm: AlarmSettings
    early_guards: Sequence[EarlyFit] = ()
    """Those that have been begun: the trial's, and then the one that ships."""

    @one_thread()
    def records(self, notify: Notify, progress: Progress = silent) -> Records:
        """Both detectors, and what the trial showed. It refuses an unusable one, unless that is allowed."""
        learns_test_rows = len(self.split.test) > 0
        with SideThreads() as threads:
            fitted, trial, shipped = self._detectors(threads, notify, progress)
            measured = threads.start(
                partial(measure_noise, trial, shipped, self.log, self.test, self.alarm.false_alarms)
            )
            found = threads.start(partial(find_glitches, shipped, self.log, self.split.every_row))
            progress(_PLANTING, 0, 1)
            blind_spots = find_blind_spots(with_shipped_student(trial, shipped), self.log, self.test)
            progress(_PLANTING, 1, 1)
            noise, glitches = measured(), found()
        if learns_test_rows and why_unusable(noise):
            noise = replace(noise, in_alarm_after_learning=self._in_alarm_after_learning(fitted))
        if not self.alarm.allow_noisy:
            _check_usable(noise)
        if hours := self.alarm.standing_hours:
            _note_standing_time(shipped, self.log.period_seconds, hours, notify)
        if glitches.total:
            notify(glitch_note(glitches))
        return Records(
            detector=shipped,
            trial=trial if learns_test_rows else None,
            test_rows=self.test if len(self.test) else None,
            noise=noise,
            blind_spots=blind_spots,
            glitches=glitches,
        )

    @one_thread()
    def trial(self) -> Detector:
        """The detector that no test row has touched."""
        return self._silenced(self._fitted(unheard, unheard), self.split.learnt_from, unheard)

    def _detectors(
        self, threads: SideThreads, notify: Notify, progress: Progress
    ) -> tuple[Detector, Detector, Detector]:
        """The trial detector before and after its student is silenced, and the detector that ships."""
        progress(_FITTING, 0, 2)
        learnt = self.split.learnt_from
        first_half, second_half = (as_step(progress, _FITTING, step, 2) for step in (0, 1))
        if len(self.split.test) == 0:
            fitted = self._fitted(notify, notify, first_half)
            shipped = trial = self._silenced(fitted, learnt, notify)
        else:
            every = self.split.every_row
            second_guard = partial(self._guard, every, next(iter(self.early_guards[1:]), None))
            has_room = self.log.readings.size <= MOST_CELLS_AT_ONCE
            begun = threads.start(second_guard) if has_room else partial(second_guard, second_half)
            # What the user hears of the guard, and of silencing the student, is about what ships.
            fitted = self._fitted(notify, unheard, first_half)
            progress(_FITTING, 1, 2)
            silencing = partial(self._silenced, fitted, learnt, unheard)
            silenced = threads.start(silencing) if has_room else silencing
            shipped = self._having_learnt(fitted, begun(), every, notify)
            trial = silenced()
        progress(_FITTING, 2, 2)
        return fitted, trial, shipped

    def _fitted(self, notify: Notify, notify_of_guard: Notify, progress: Progress = silent) -> Detector:
        guard = self._guard(self.split.learnt_from, next(iter(self.early_guards), None), progress)
        guard_alone, network = guard.told(notify_of_guard), self.student[1] if self.student else None
        return joined(
            self.log, self.split, guard.encoder, network, guard_alone, self.alarm.false_alarms, notify
        )

    def _having_learnt(self, fitted: Detector, guard: FittedGuard, rows: Int64, notify: Notify) -> Detector:
        """The detector with a guard that was fitted on these rows, and its student silenced on them."""
        if guarded := guard.told(notify):
            fitted = replace(
                guarded, network=fitted.network, alarm=replace(fitted.alarm, new=guarded.alarm.new)
            )
        return self._silenced(fitted, rows, notify)

    def _silenced(self, detector: Detector, rows: Int64, notify: Notify) -> Detector:
        if detector.network is None:
            return detector
        taught = self.log if len(rows) == len(self.log) else self.log.take(rows)
        return silence_student(detector, taught, calm_rows(taught), notify)

    def _in_alarm_after_learning(self, fitted: Detector) -> float:
        """Tells one late change, which the shipped guard learns, from a plant that keeps changing."""
        order = time_order(self.log)
        earlier, later = map(np.sort, np.array_split(order[np.isin(order, self.split.test)], 2))
        if len(later) == 0:
            return 0.0
        rows = np.union1d(self.split.learnt_from, earlier)
        detector = self._having_learnt(fitted, self._guard(rows), rows, unheard)
        return normal_time_in_alarm(detector, self.log.take(later))

    def _guard(self, rows: Int64, early: EarlyFit | None = None, progress: Progress = silent) -> FittedGuard:
        encoder = covering(self.student[0], self.log, rows) if self.student else fit_encoder(self.log, rows)
        return fitted_guard(self.log, rows, encoder, self.alarm, progress, early)


def _check_usable(noise: Noise) -> None:
    if unusable := why_unusable(noise):
        raise DkdcError(
            "\n".join(
                [
                    f"The detector is unusable, so no run was written: {unusable.reason}.",
                    *culprit_lines(unusable.culprits),
                    "Check the labels, give a longer log that covers every normal way of running, or leave "
                    "out the tags at fault with --ignore. To keep it all the same, give --allow-noisy.",
                ]
            )
        )


def _note_standing_time(detector: Detector, period: float | None, asked: float, notify: Notify) -> None:
    """The device counts that time in whole ticks, so it may not be the one that was asked for."""
    scans = detector.guard.standing_scans if detector.guard else 0
    if scans == 0:
        notify("No check of this detector can become a standing condition, so --standing-hours does nothing.")
    elif period is None or not math.isclose(scans * period / 3600, asked, rel_tol=_NEAR_ENOUGH):
        notify(f"A check stands after {duration(scans, period)} in alarm, in place of {asked:g} hours.")
