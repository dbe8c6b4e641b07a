"""A build's two guards. They need no student, so they can be fitted while other work goes on."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from dkdc.base.archive import fingerprint
from dkdc.base.arrays import Int64
from dkdc.base.progress import Notify, Progress, silent
from dkdc.base.threads import SideThreads
from dkdc.base.worker import Worker
from dkdc.data.dataset import Dataset
from dkdc.data.split import Split
from dkdc.detector.detector import Detector
from dkdc.detector.encoder import Encoder
from dkdc.encoding import fit_encoder
from dkdc.encoding.scales import fit_scales
from dkdc.guard.fit import fit_guard_alone
from dkdc.pipeline.settings import AlarmSettings
from dkdc.scores.budget import false_alarms_per_row

MOST_CELLS_AT_ONCE = 100_000_000
"""A guard's fit copies the log. On a longer one, it runs beside no other large job."""


@dataclass(frozen=True)
class FittedGuard:
    key: str
    """Of all that it was fitted from but the log. Curves and averages do not matter to a guard."""
    encoder: Encoder
    guard_alone: Detector | None
    notes: list[str]

    def told(self, notify: Notify) -> Detector | None:
        """The guard alone, or None where the rows were too few. `notify` hears of the fit."""
        for note in self.notes:
            notify(note)
        return self.guard_alone and replace(self.guard_alone, encoder=self.encoder)


EarlyFit = Callable[..., FittedGuard]
"""Waits for a fit that was begun before there was a student. It takes `progress`."""


def fitted_guard(
    log: Dataset,
    rows: Int64,
    encoder: Encoder,
    alarm: AlarmSettings,
    progress: Progress,
    early: EarlyFit | None = None,
) -> FittedGuard:
    """The `early` fit serves, unless the student has ended with other levels than were expected."""
    key = fingerprint((rows, encoder.scales, alarm))
    if early and (found := early(progress=progress)).key == key:
        return replace(found, encoder=encoder)
    notes: list[str] = []
    per_row = false_alarms_per_row(log, alarm.false_alarms)
    guard_alone = fit_guard_alone(log, rows, encoder, per_row, notes.append, alarm.standing_hours, progress)
    return FittedGuard(key, encoder, guard_alone, notes)


@dataclass(frozen=True)
class ExpectedGuards:
    """With the levels that a student nearly always ends with: every curve has the same."""

    log: Dataset
    split: Split
    alarm: AlarmSettings

    def begin_in(self, worker: Worker) -> list[EarlyFit]:
        return [worker.start(partial(self._fitted, rows)) for rows in self._sides]

    def begin_in_turn(self, threads: SideThreads, worker: Worker) -> list[EarlyFit]:
        """On threads, one at a time, each once the worker has left its core free."""

        def begin(rows: Int64, earlier: list[EarlyFit]) -> EarlyFit:
            def when_due() -> FittedGuard:
                for wait in earlier:
                    wait()
                worker.wait()
                return self._fitted(rows)

            result = threads.start(when_due)
            return lambda progress=silent: result()

        fits: list[EarlyFit] = []
        for rows in self._sides:
            fits.append(begin(rows, fits.copy()))
        return fits

    @property
    def _sides(self) -> list[Int64]:
        """The trial guard's rows, and then those of the guard that ships."""
        return [self.split.learnt_from, *([self.split.every_row] if len(self.split.test) else [])]

    @cached_property
    def _encoder(self) -> Encoder:
        return fit_encoder(self.log, self.split.train)

    def _fitted(self, rows: Int64, progress: Progress = silent) -> FittedGuard:
        return fitted_guard(self.log, rows, covering(self._encoder, self.log, rows), self.alarm, progress)


def covering(encoder: Encoder, log: Dataset, rows: Int64) -> Encoder:
    """The encoder with levels that cover these rows, on every tag where that changes no input."""
    # A tag that stood still in training, such as a standby pump, gives the student no input.
    unused = np.setdiff1d(np.arange(len(encoder.tags)), encoder.input_tags)
    if len(unused) == 0:
        return encoder
    scales, wider = deepcopy(encoder.scales), fit_scales(log, rows, unused)
    scales.exponents[unused], scales.centres[unused] = wider.exponents, wider.centres
    scales.logarithmic[unused], scales.signed[unused] = wider.logarithmic, wider.signed
    return replace(encoder, scales=scales)
