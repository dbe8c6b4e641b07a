"""A build's two guards. They need no student, so they can be fitted while other work goes on."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dkdc.base.archive import fingerprint
from dkdc.base.arrays import Int64
from dkdc.base.progress import Notify, Progress, silent
from dkdc.base.threads import SideThreads
from dkdc.base.worker import Worker
from dkdc.data.dataset import Dataset
from dkdc.detector.detector import Detector
from dkdc.detector.encoder import Encoder
from dkdc.encoding.scales import fit_scales
from dkdc.guard.fit import fit_guard_alone
from dkdc.pipeline.settings import AlarmSettings
from dkdc.scores.budget import false_alarms_per_row

_Outcome = tuple[Detector | None, list[str]]
"""The guard alone, and what the user should hear of it."""


@dataclass(frozen=True)
class GuardFit:
    log: Dataset
    rows: Int64
    encoder: Encoder
    alarm: AlarmSettings

    @property
    def key(self) -> str:
        """A guard reads levels, so the encoder's curves and averages do not matter to it."""
        return fingerprint((self.rows, self.encoder.scales, self.alarm))

    def __call__(self, progress: Progress = silent) -> _Outcome:
        notes: list[str] = []
        per_row, hours = false_alarms_per_row(self.log, self.alarm.false_alarms), self.alarm.standing_hours
        return fit_guard_alone(
            self.log, self.rows, self.encoder, per_row, notes.append, hours, progress
        ), notes


class Guards:
    """Keeps the fits that have been begun, all on one log."""

    def __init__(self) -> None:
        self._begun: dict[str, Callable[..., _Outcome]] = {}

    def begin_in(self, worker: Worker, fit: GuardFit) -> None:
        if fit.key not in self._begun:
            self._begun[fit.key] = worker.start(fit)

    def begin_beside(self, threads: SideThreads, fit: GuardFit, *after: Callable[[], object]) -> None:
        """It first waits for whatever is in `after`."""

        def when_due() -> _Outcome:
            for wait in after:
                wait()
            return fit()

        if fit.key not in self._begun:
            outcome = threads.start(when_due)
            self._begun[fit.key] = lambda progress: outcome()

    def begin_in_turn(self, threads: SideThreads, worker: Worker, fits: Sequence[GuardFit]) -> None:
        """On threads, one at a time, each once the worker has left its core free."""
        earlier: list[Callable[[], object]] = []
        for fit in fits:
            self.begin_beside(threads, fit, *earlier, worker.wait)
            earlier = [partial(self._begun[fit.key], progress=silent)]

    def fitted(self, fit: GuardFit, notify: Notify, progress: Progress) -> Detector | None:
        """The guard alone, or None where the rows are too few. A fit that was not begun is done now."""
        guard_alone, notes = self._begun.pop(fit.key, fit)(progress=progress)
        for note in notes:
            notify(note)
        return guard_alone and replace(guard_alone, encoder=fit.encoder)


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
