"""Runs the scan over many rows, in machine code."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from dkdc.base.arrays import Bool, Float32, Int8, Int32, UInt8
from dkdc.base.errors import DkdcError
from dkdc.base.threads import one_ahead
from dkdc.detector.alarm import LONGEST_MAINTENANCE, Alarm, Trigger, maintenance_scans
from dkdc.detector.compiler.host import HostFunction, struct_columns, struct_rows, words
from dkdc.detector.network import Network
from dkdc.detector.scan.alarm import Latch, Recovery, advance, choose_reason
from dkdc.detector.scan.language import new
from dkdc.detector.scan.verdict import Verdict
from dkdc.detector.traces import Traces
from dkdc.detector.verdicts import Verdicts

if TYPE_CHECKING:
    from dkdc.detector.detector import Detector
    from dkdc.detector.saved_state import SavedState

_BLOCK_CELLS = 1 << 18  # readings scanned at once: keeps the temporaries in cache
_MARGIN_TO_DOUBLE = 16
"""The student's score doubles with this many steps of its margin, as odds would."""
_MOST_DOUBLINGS = 5
"""That brings it to the guard's highest score."""
_MAINTENANCE_SCANS = maintenance_scans(period_seconds=None)


class _Block(NamedTuple):
    """Rows that are scanned at once."""

    rows: slice
    readings: Float32
    gaps: Int32
    codes: Int32
    logits: Int32


class Scanner:
    """The detector's state, like the C `detector_state`. Batch boundaries make no difference."""

    # The scan's source names `Detector`, whose module imports this one. So methods import it.
    def __init__(self, detector: "Detector") -> None:
        from dkdc.detector.scan.averages import Recollection
        from dkdc.detector.scan.rows import encode_row, scan_row
        from dkdc.detector.scan.step import State, init

        self._detector = detector
        self._checks = detector.guard.checks if detector.guard else 0
        self._scan_row = HostFunction(scan_row, detector, State, self._checks)
        self._encode = HostFunction(encode_row, detector.encoder, Recollection) if detector.network else None
        fresh = new(State, detector)
        init(detector, fresh)
        self._scan_row.start_from(fresh)
        self._skipping = False

    def restart(self) -> None:
        """Forgets every earlier scan, like `detector_init`."""
        self._scan_row.restart()
        if self._encode:
            self._encode.restart()
        self._skipping = False

    def copy(self) -> "Scanner":
        """A scanner in the same state, which goes on by itself."""
        twin = copy(self)
        twin._scan_row, twin._encode = self._scan_row.copy(), self._encode and self._encode.copy()
        return twin

    def skip(self) -> None:
        """Says that scans were lost, like `detector_skip`: the next is not held against the last."""
        self._skipping = True

    def save(self) -> bytes:
        """The state, as the bytes that `detector_save` leaves in a `detector_state`."""
        from dkdc.detector.scan.step import State, skip

        state = new(State, self._detector)
        self._scan_row.read_state(state)
        if self._encode:
            self._encode.read_state(state.recollection)
        if self._skipping:
            skip(self._detector, state)
        return self._saved_state.pack(state)

    def restore(self, saved: bytes) -> None:
        """Goes on from a saved state. If scans were lost meanwhile, call `skip` next.

        Bytes that are damaged, or another detector's, raise `DkdcError` and leave a fresh state.
        """
        self.restart()
        state = self._saved_state.unpack(bytes(saved))
        self._scan_row.write_state(state)
        if self._encode:
            self._encode.write_state(state.recollection)

    def scan(
        self,
        readings: Float32,
        after_gap: Bool | None = None,
        *,
        maintenance: Bool | None = None,
        maintenance_scans: int = _MAINTENANCE_SCANS,
    ) -> Verdicts:
        """Judges the next scans: rows by tags, in engineering units. It skips before each `after_gap` row.

        `maintenance` is that input on each row. It holds alarms off for up to `maintenance_scans`.
        """
        if not 0 < maintenance_scans <= LONGEST_MAINTENANCE:
            raise DkdcError(f"`maintenance_scans` must be from 1 to {LONGEST_MAINTENANCE:,}.")
        allowed = _flags("maintenance", maintenance, len(readings)) * np.int32(maintenance_scans)
        verdicts = struct_rows(Verdict, len(readings))
        for block in self._blocks(readings, after_gap):
            self._judge(block, verdicts=verdicts[block.rows], maintenance=allowed[block.rows])
        columns = struct_columns(Verdict, verdicts)
        return Verdicts(**columns, score=self._score(columns["guard_score"], columns["margin"]))

    def trace(self, readings: Float32, checks: Sequence[int], after_gap: Bool | None = None) -> Traces:
        """Scans the rows, and gives what these checks expected on each. They are numbered as in a verdict."""
        from dkdc.detector.scan.tracing import CHECK, EXPECTED, TRACE_WORDS

        if not all(0 <= check <= self._detector.student_check for check in checks):
            raise DkdcError(f"This detector's checks are numbered from 0 to {self._detector.student_check}.")
        traced = np.full((len(readings), len(checks), TRACE_WORDS), np.nan, np.float32)
        traced.view(np.int32)[..., CHECK] = checks
        for block in self._blocks(readings, after_gap):
            self._judge(block, trace=traced[block.rows])
        expected, low, high, block_low, block_high = np.moveaxis(traced[..., EXPECTED:], -1, 0)
        # A negative weight on a check's own tag turns its limits round.
        return Traces(
            expected.copy(),
            np.minimum(low, high),
            np.maximum(low, high),
            np.minimum(block_low, block_high),
            np.maximum(block_low, block_high),
        )

    def check_scores(self, readings: Float32, after_gap: Bool | None = None) -> Int32:
        """Scans the rows, and gives every check's score on each: rows by `Guard.checks`.

        A check that runs only at the end of a block scores 0 on the other scans.
        """
        scores = np.zeros((len(readings), self._checks), np.int32)
        for block in self._blocks(readings, after_gap):
            self._judge(block, scores=scores[block.rows])
        return scores

    def peak_scores(
        self, readings: Float32, after_gap: Bool | None = None, chosen: Bool | None = None
    ) -> Int32:
        """Scans all the rows, and gives each check's highest score on the chosen ones."""
        peaks = np.zeros(self._checks, np.int32)
        for block in self._blocks(readings, after_gap):
            scores = np.zeros((len(block.readings), self._checks), np.int32)
            self._judge(block, scores=scores)
            wanted = scores if chosen is None else scores[chosen[block.rows]]
            peaks = np.maximum(peaks, wanted.max(axis=0, initial=0))
        return peaks

    @cached_property
    def _saved_state(self) -> "SavedState":
        from dkdc.detector.compiler.device import device_scan
        from dkdc.detector.saved_state import SavedState

        return SavedState(self._detector, device_scan(self._detector))

    def _blocks(self, readings: Float32, after_gap: Bool | None) -> Iterator[_Block]:
        tags = len(self._detector.tags)
        if readings.ndim != 2 or readings.shape[1] != tags:
            raise DkdcError(f"Readings must be rows by {tags} tags, but their shape is {readings.shape}.")
        gaps = _flags("after_gap", after_gap, len(readings))
        step = max(_BLOCK_CELLS // tags, 1)
        blocks = (
            self._block(slice(start, start + step), readings, gaps) for start in range(0, len(readings), step)
        )
        # The network needs nothing of the scan's state, so it can work a block ahead on another core.
        return one_ahead(blocks) if self._encode and len(readings) > step else blocks

    def _block(self, rows: slice, readings: Float32, gaps: Int32) -> _Block:
        own = words(readings[rows], np.float32)
        zeros = codes = logits = np.zeros(len(own), np.int32)
        if self._encode and (network := self._detector.network):
            codes = np.empty((len(own), network.inputs), np.int32)
            self._encode(zeros, own, codes)
            logits = words(network.invoke(codes.astype(np.int8)))
        return _Block(rows, own, gaps[rows], codes, logits)

    def _judge(
        self,
        block: _Block,
        *,
        verdicts: Int32 | None = None,
        maintenance: Int32 | None = None,
        trace: Float32 | None = None,
        scores: Int32 | None = None,
    ) -> None:
        count = len(block.readings)
        zeros = np.zeros(count, np.int32)
        block.gaps[0] |= self._skipping
        self._skipping = False
        self._scan_row(
            block.gaps,
            zeros if maintenance is None else maintenance,
            *((zeros, zeros) if trace is None else (np.full(count, trace.shape[1], np.int32), trace)),
            block.readings,
            block.codes,
            block.logits,
            struct_rows(Verdict, count) if verdicts is None else verdicts,
            scores=scores,
        )

    def _score(self, guard_scores: Int32, margins: Int32) -> Float32:
        detector, alarm = self._detector, self._detector.alarm
        score = np.zeros(len(margins), np.float32)
        if detector.guard:
            score[:] = guard_scores / alarm.new.raise_at
        if detector.network and alarm.student_alone:
            doublings = (margins - np.float32(alarm.known.raise_at)) / _MARGIN_TO_DOUBLE
            score = np.maximum(score, np.exp2(np.minimum(doublings, _MOST_DOUBLINGS)).astype(np.float32))
        return score


def _flags(name: str, flags: Bool | None, rows: int) -> Int32:
    given = np.zeros(rows, np.int32) if flags is None else np.asarray(flags, bool).astype(np.int32)
    if given.shape != (rows,):
        raise DkdcError(f"`{name}` must have one flag for each of the {rows} rows.")
    return given


def student_margins(network: Network, codes: Int8, logits: Int8 | None = None) -> Int32:
    """How far each row's likeliest attack lies above normal running, in steps of a logit.

    `logits` are another interpreter's, in place of the network's own.
    """
    from dkdc.detector.scan.rows import margin_of_row

    return HostFunction(margin_of_row, network)(
        words(codes), words(network.invoke(codes) if logits is None else logits)
    )


def run_trigger(trigger: Trigger, scores: Int32) -> Bool:
    """Whether the trigger's alarm stands on each scan, from a fresh start."""
    return HostFunction(advance, trigger, Latch)(words(scores)).astype(bool)


def alarm_reasons(alarm: Alarm, known: Bool, surprised: Bool) -> UInt8:
    """The `Reason` for each scan, given where the student's trigger and the guard's stand."""
    return HostFunction(choose_reason, alarm, Recovery)(words(known), words(surprised)).astype(np.uint8)
