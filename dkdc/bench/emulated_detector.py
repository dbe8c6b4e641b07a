"""A detector's exported C on an emulated core: its answers, and what they cost."""

from dataclasses import dataclass

import numpy as np

from dkdc.base.arrays import Float32, Int8, Int64, UInt8, UInt16
from dkdc.data.dataset import Dataset
from dkdc.detector.detector import Detector
from dkdc.export.c import export_c
from dkdc.export.header import stated_bound
from dkdc.export.options import ExportOptions
from dkdc.toolchain.compilers import Toolchain
from dkdc.toolchain.emulator import Measured, Program
from dkdc.toolchain.job import Out, Scratch
from dkdc.toolchain.verdict_fields import FIELDS, scan_harness
from dkdc.toolchain.worst_scan import worst_scan_cycles

_INSTRUCTIONS_A_SECOND = 200_000_000
_INSTRUCTIONS_A_WEIGHT, _INSTRUCTIONS_A_TAG = 2, 100
_FEWEST_ROWS, _MOST_ROWS = 200, 50_000
"""In a batch: enough for an alarm to rise and clear, and few enough for the emulator's memory."""
_MOST_CYCLES_TO_SEARCH = 600_000
"""Over all kinds of scan. The search for the longest path follows this many in a few seconds."""


def rows_a_second(detector: Detector) -> int:
    """Roughly, under emulation. It depends on the detector alone, so that results repeat."""
    weights = sum(layer.weights.size for layer in detector.network.layers) if detector.network else 0
    per_row = _INSTRUCTIONS_A_WEIGHT * weights + _INSTRUCTIONS_A_TAG * len(detector.tags)
    return min(max(_INSTRUCTIONS_A_SECOND // per_row, _FEWEST_ROWS), _MOST_ROWS)


@dataclass(frozen=True)
class Scanned:
    fields: UInt16
    """As `verdict_fields` gives them."""
    states: UInt8
    """The bytes of `detector_state` before each of the rows that were asked for."""


class EmulatedDetector:
    def __init__(self, detector: Detector, options: ExportOptions, toolchain: Toolchain) -> None:
        self._detector = detector
        self._toolchain = toolchain
        self.flags = ("-O2",) if options.optimize == "speed" else ("-Os",)
        files = export_c(detector, options)
        self.header_bound = stated_bound(files, options.prefix)
        self._objects = toolchain.compile(files | scan_harness(), self.flags)
        entries = ["bench_state_size", "bench_verdict_size", "bench_scan"]
        if detector.network is not None:
            entries += ["detector_encode", "detector_invoke"]
        self._program = Program(toolchain, self._objects, entries)
        self.state_size = int(self._program.run("bench_state_size").returned[0])

    def scan(self, data: Dataset, keep_states: Int64 | None = None) -> Scanned:
        """Every row through `detector_step`, starting afresh at each recording and skipping at each gap."""
        kept = np.empty(0, np.int64) if keep_states is None else keep_states
        flags = np.zeros((len(data), 3), np.uint8)
        flags[list(data.starts), 0] = flags[kept, 1] = 1
        flags[:, 2] = data.gaps
        output = Out(np.uint16, FIELDS + (self.state_size + 1) // 2)
        state = bytearray(self.state_size)
        fields, states = [], []
        for rows in self._batches(len(data)):
            (batch,) = self._program.run(
                "bench_scan", state, flags[rows], data.readings[rows], output
            ).outputs
            fields.append(batch[:, :FIELDS].copy())
            states.append(batch[flags[rows, 1] == 1, FIELDS:].view(np.uint8)[:, : self.state_size])
        return Scanned(np.concatenate(fields), np.concatenate(states)[np.searchsorted(np.unique(kept), kept)])

    def encode(self, readings: Float32) -> Int8:
        return self._each_row("detector_encode", readings, self._codes)

    def invoke(self, codes: Int8) -> Int8:
        return self._each_row("detector_invoke", codes, self._logits)

    def measure_encode(self, *batches: Float32) -> list[Measured]:
        program = self._alone("detector_encode")
        return [program.measure("detector_encode", readings, self._codes) for readings in batches]

    def measure_invoke(self, *batches: Int8) -> list[Measured]:
        program = self._alone("detector_invoke")
        return [program.measure("detector_invoke", codes, self._logits) for codes in batches]

    def measure_step(self, *batches: tuple[UInt8, Float32]) -> list[Measured]:
        """Each row of readings comes with the state that it starts from."""
        program = self._alone("detector_step", "detector_init")
        verdict = Out(np.uint8, int(self._program.run("bench_verdict_size").returned[0]))
        return [program.measure("detector_step", Scratch(states), rows, verdict) for states, rows in batches]

    @property
    def has_quick_close_bound(self) -> bool:
        guard = self._detector.guard
        return self.header_bound * (len(guard.distinct_turns) if guard else 1) <= _MOST_CYCLES_TO_SEARCH

    def close_bound(self) -> int | None:
        """The longest path through the compiled `detector_step`, where it can be found."""
        image = self._alone("detector_step", "detector_init").image
        return worst_scan_cycles(self._detector, self._toolchain.core, image, 2 * self.header_bound)

    @property
    def _codes(self) -> Out:
        return Out(np.int8, self._detector.encoder.inputs)

    @property
    def _logits(self) -> Out:
        return Out(np.int8, self._detector.network.outputs if self._detector.network else 0)

    def _alone(self, *entries: str) -> Program:
        """Linked afresh, so that the sizes are of what these functions reach."""
        return Program(self._toolchain, self._objects, entries)

    def _each_row(self, function: str, inputs: np.ndarray, output: Out) -> Int8:
        batches = (self._program.run(function, inputs[rows], output) for rows in self._batches(len(inputs)))
        return np.concatenate([batch.outputs[0] for batch in batches])

    def _batches(self, rows: int) -> list[slice]:
        """Short enough that memory stays small and Ctrl-C is heard."""
        step = rows_a_second(self._detector)
        return [slice(start, start + step) for start in range(0, rows, step)]
