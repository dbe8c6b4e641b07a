"""What becomes of sums that are complete and still in registers: they are stored, or rounded and stored."""

from collections.abc import Sequence
from functools import cache
from itertools import groupby

import numpy as np

from dkdc.base.arrays import Int64
from dkdc.export.kernels.flow import walk
from dkdc.export.kernels.layers import Layer, rounding_addend
from dkdc.export.kernels.machines.machine import LongMultiplier, Machine, Registers
from dkdc.export.kernels.memory import WORD, Pointer, Vector

_NUDGES = np.arange(1 << 14)


class Sums:
    """Stores the sums as they are."""

    registers = 1
    """How many free registers `put` needs."""

    def __init__(self, start: Int64, target: Vector) -> None:
        self.start = start
        """What each sum must start from."""
        self.target = target
        self.shared: list[int] = []
        """Constants for all outputs, which `begin` reads from the table."""
        self.own = np.zeros((len(start), 0), np.int64)
        """Constants for each output, which `put` reads from the table."""

    def begin(self, machine: Machine, free: Registers) -> None:
        machine.read(free[: len(self.shared)], machine.table)

    def put(
        self, machine: Machine, sums: Registers, to: Pointer, places: Sequence[int], free: Registers
    ) -> None:
        """Stores each sum so many elements past `to`, which must then be moved on by the caller."""
        runs = groupby(range(len(sums)), key=lambda index: places[index] - index)
        for first, *others in (list(indices) for _, indices in runs):
            run = sums[first : first + 1 + len(others)]
            to.offset += 4 * places[first]
            machine.write(run, to, free)
            to.offset -= 4 * (places[first] + len(run))


class Outputs(Sums):
    """Rounds with the high word of a product. With r = -shift, TFLite Micro's two roundings are

        (sum * M + 2^30 + 2^(30 + r) - (2^31 if sum < 0)) >> (31 + r).

    After a ReLU the last term changes nothing, and a nudge to the bias can stand for the 2^30.
    """

    def __init__(self, kind: type[LongMultiplier], layer: Layer, target: Vector) -> None:
        self.layer = layer
        pairs = zip(layer.multipliers.tolist(), (-layer.shifts).tolist(), strict=True)
        found = [_nudge(*pair) for pair in pairs] if layer.rectified else [None]
        self.nudged = None not in found
        if self.nudged:
            nudges, addends = np.array(found).T
            shifts = -layer.shifts - 1
        else:
            nudges, addends, shifts = 0, 1 << (-layer.shifts - 1), -layer.shifts
        super().__init__(layer.bias + nudges, target)

        scaling = np.stack([layer.multipliers, addends + (layer.zero << shifts), shifts], axis=1)
        self.shift = int(shifts[0])
        self.bounds = 2 if kind.clamps_by_register else 0
        self.shared = [layer.low, layer.high][: self.bounds]
        if layer.per_channel:
            self.own = scaling
        else:
            self.shared += scaling[0, :2].tolist()
        self.constants = len(self.shared) + self.own.shape[1]
        self.registers = self.constants + kind.product_scratch + (not self.nudged)

    def begin(self, machine: Machine, free: Registers) -> None:
        if self.nudged:
            machine.note(
                "(sum * M >> 32) + c >> s steps where TFLite Micro does, as the bias was nudged to suit"
            )
        else:
            machine.note("(2 sum * M + 2^31 >> 32) + c - (sum < 0) >> s: TFLite Micro's two roundings")
        super().begin(machine, free)

    def put(
        self, machine: Machine, sums: Registers, to: Pointer, places: Sequence[int], free: Registers
    ) -> None:
        assert isinstance(machine, LongMultiplier)
        bounds, scaling, scratch = (
            free[: self.bounds],
            free[self.bounds : self.constants],
            free[self.constants :],
        )
        multiplier, addend, *own_shift = scaling
        for value, place in zip(sums, places, strict=True):
            if own_shift:
                machine.read(scaling, machine.table)
            result = value if self.nudged else scratch[0]
            if self.nudged:
                machine.multiply_high(value, multiplier, addend, scratch)
            else:
                machine.add(value, value, value)
                machine.multiply_rounded(result, value, multiplier, addend, scratch[1:])
                machine.add_shifted(result, value, -31, value)
            if own_shift:
                machine.shift("asr", result, result, own_shift[0])
            machine.clamp(result, 0 if own_shift else self.shift, self.layer.low, self.layer.high, bounds)
            machine.store(result, to, place * self.target.element.size, self.target.element)


def round_sums(sums: Vector, sink: Outputs, machine: Machine, unroll: int) -> None:
    """A pass of its own over sums that were stored."""
    count, size = len(sink.start), sink.target.element.size
    values, (source_register, target_register, end, *free) = machine.allot(min(unroll, 4), 3 + sink.registers)
    source, target = machine.point(source_register, sums), machine.point(target_register, sink.target)
    machine.section("scaling")
    machine.constants([*sink.shared, *sink.own.flat])
    sink.begin(machine, free)

    def body(items: int) -> None:
        for first in range(0, items, len(values)):
            group = values[: items - first]
            machine.read(group, source)
            sink.put(machine, group, target, range(len(group)), free)
            target.offset += size * len(group)

    walk(machine, body, count, unroll, (source, target), stride=WORD.size, scratch=values[0], end=end)


@cache
def _nudge(multiplier: int, right: int) -> tuple[int, int] | None:
    """d and c with which `(((sum + d) * M >> 32) + c) >> (r - 1)` steps at the same sums, if any."""
    rounding = rounding_addend(np.array(right))
    # By how much the product passes each of the 255 steps, at the first sum that does pass it.
    margins = (rounding - (np.arange(1, 256) << (31 + right))) % multiplier
    addends = (rounding - _NUDGES * multiplier + (1 << 31)) >> 32
    errors = _NUDGES * multiplier + (addends << 32) - rounding
    good = np.flatnonzero((errors >= -margins.min()) & (errors < multiplier - margins.max()))
    return (int(good[0]), int(addends[good[0]])) if len(good) else None
