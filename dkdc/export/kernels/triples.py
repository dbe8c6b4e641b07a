"""Three sums for two multiplies, on cores with no SIMD.

With each sum S offset to lie in [0, 2^21), two registers gather `A = S0 + 2^21 S2` and `B = S1 + 2^10 S2`,
modulo 2^32. A gives S0 and the low 11 bits of S2. With those taken out, B gives S1 and the rest of S2.
"""

from functools import partial

import numpy as np

from dkdc.base.arrays import Int64
from dkdc.export.kernels.blocked import ByInput, Tiling, blocked
from dkdc.export.kernels.flow import Load, Step, run_steps, walk
from dkdc.export.kernels.layers import Layer
from dkdc.export.kernels.machines.machine import Machine, Registers
from dkdc.export.kernels.memory import WORD, Vector, round_up
from dkdc.export.kernels.sinks import Sums

_FIELD = 21
_SPILL = 32 - _FIELD


class _Words(ByInput):
    title = "two words for three weights"
    weight_size = 4

    def products(
        self, machine: Machine, sums: Registers, value: Load, at: int, scratch: Registers
    ) -> list[Step]:
        return [([value, Load()], partial(machine.multiply_add, total)) for total in sums]


class Triples:
    """A layer's inputs, cut into runs that are short enough for every sum to fit its field."""

    def __init__(self, layer: Layer, source: Vector, sink: Sums) -> None:
        self.layer, self.source, self.sink = layer, source, sink
        self.weights = np.pad(layer.weights, ((0, -layer.outputs % 3), (0, 0)))
        self.words = layer.outputs - layer.outputs // 3
        self.runs = short_runs(self.weights)

    def write(self, machine: Machine, tiling: Tiling) -> None:
        sums = self.sink.target
        packed = Vector(WORD, sums.offset + 4 * len(self.weights))
        machine.reserve(packed.offset + 4 * round_up(self.words, 2))
        least = [self.layer.product_range(self.weights[:, run])[0] for run in self.runs]
        for run, offsets in zip(self.runs, least, strict=True):
            scheme = _Words(pack(self.weights[:, run])[: self.words], self.source, skipped=run.start)
            blocked(machine, scheme, Sums(pack(-offsets)[: self.words], packed), tiling)
            first = run.start == 0
            if first:
                machine.section("biases")
                machine.constants(np.pad(self.sink.start, (0, -self.layer.outputs % 3)) + sum(least))
            _unpack(machine, packed, sums, len(self.weights) // 3, 1 if machine.compact else 2, first=first)


def short_runs(weights: Int64) -> list[slice]:
    """Runs of inputs over which no output's sum of products can span 2^21."""
    spans = np.pad(256 * np.abs(weights).cumsum(axis=1), ((0, 0), (1, 0)))
    runs, start = [], 0
    while start < weights.shape[1]:
        stop = int(((spans - spans[:, [start]]).max(axis=0) < 1 << _FIELD).sum()) - 1
        runs.append(slice(start, stop))
        start = stop
    return runs


def pack(values: Int64) -> Int64:
    """Two rows for every three."""
    shared = values[2::3]
    pairs = [values[0::3] + (shared << _FIELD), values[1::3] + (shared << (_FIELD - _SPILL))]
    return np.stack(pairs, axis=1).reshape(-1, *values.shape[1:])


def _unpack(machine: Machine, packed: Vector, sums: Vector, count: int, unroll: int, *, first: bool) -> None:
    """Adds the three fields to the biases, or after the first run to the sums so far."""
    machine.note("Unpack A = S0 + 2^21 S2 and B = S1 + 2^10 S2, where the weights keep each S in [0, 2^21).")
    machine.note("A gives S0 and the low 11 bits of S2. With those taken out, B gives S1 and the rest of S2.")
    (end,), (source_register, target_register, a, b, c, *scratch) = machine.allot(1, 7)
    source, target = machine.point(source_register, packed), machine.point(target_register, sums)

    def body(triples: int) -> None:
        for _ in range(triples):
            machine.read([a, b], source)
            machine.shift("lsr", c, a, _FIELD)
            machine.add_shifted(b, c, _FIELD - _SPILL, scratch[0], subtract=True)
            machine.shift("lsr", scratch[0], b, _FIELD)
            machine.add_shifted(c, scratch[0], _SPILL, scratch[0])
            machine.keep_low_bits(a, _FIELD)
            machine.keep_low_bits(b, _FIELD)
            addends = [Load() if first else Load(target, at) for at in (0, 4, 8)]
            adds = [partial(machine.add, field, field) for field in (a, b, c)]
            run_steps(machine, [([addend], add) for addend, add in zip(addends, adds, strict=True)], scratch)
            machine.write([a, b, c], target)

    walk(machine, body, count, unroll, (source, target), stride=8, scratch=a, end=end)
