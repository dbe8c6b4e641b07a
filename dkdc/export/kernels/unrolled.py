"""The straight-line kernel: only non-zero weights get instructions."""

from abc import ABC, abstractmethod
from contextlib import nullcontext
from functools import partial
from itertools import count

import numpy as np

from dkdc.base.arrays import Int64
from dkdc.export.kernels.flow import Load, Step, run_steps
from dkdc.export.kernels.machines.machine import Machine, Registers
from dkdc.export.kernels.machines.thumb import Thumb
from dkdc.export.kernels.memory import TABLE_SLOT, Pointer, Vector
from dkdc.export.kernels.sinks import Sums


class Style(ABC):
    """How a block's products are added to its sums."""

    working = 2
    """Registers that `add` needs in its pool."""
    reorders = True
    """Whether outputs that read the same inputs should share a block."""
    reads_table = True

    def __init__(self, weights: Int64, source: Vector) -> None:
        self.weights, self.source = weights, source

    @property
    def excess(self) -> Int64:
        """What `add` adds to each sum beyond its products."""
        return np.zeros(len(self.weights), np.int64)

    @abstractmethod
    def add(
        self, machine: Machine, sums: Registers, weights: Int64, inputs: Pointer, pool: Registers
    ) -> None: ...


class Immediates(Style):
    """The weights are in the instructions."""

    reads_table = False

    def add(
        self, machine: Machine, sums: Registers, weights: Int64, inputs: Pointer, pool: Registers
    ) -> None:
        # A second scratch register pays once an input has several weights.
        crowded = np.count_nonzero(weights) > 3 * np.count_nonzero(weights.any(axis=0))
        scratch = pool[: 2 if crowded and len(pool) > 2 else 1]

        def add_column(terms: list[tuple[str, int]], value: str) -> None:
            skips = self.source.often_zero and len(terms) >= max(2, machine.taken_branch_cycles)
            with machine.unless_zero(value) if skips else nullcontext():
                machine.add_multiples(value, terms, scratch)

        element = self.source.element
        work: list[Step] = []
        for column, column_weights in enumerate(weights.T.tolist()):
            if terms := [term for term in zip(sums, column_weights, strict=True) if term[1]]:
                work.append(([Load(inputs, column * element.size, element)], partial(add_column, terms)))
        run_steps(machine, work, pool[len(scratch) :])


class Winograd(Style):
    """Two weights for two adds of a constant and one multiply-add: `(x + b)(y + a) = ax + by + xy + ab`.

    The total of xy is the same for every output, and that of ab is a constant.
    """

    working = 5
    reorders = False

    def __init__(self, weights: Int64, source: Vector) -> None:
        # An odd input out is paired with the one before it, for which its weight is then zero.
        is_odd = weights.shape[1] % 2 == 1
        super().__init__(np.insert(weights, -1, 0, axis=1) if is_odd else weights, source)
        self.last = weights.shape[1] - 2

    @property
    def excess(self) -> Int64:
        products: Int64 = (self.weights[:, 0::2] * self.weights[:, 1::2]).sum(axis=1)
        return products

    def add(
        self, machine: Machine, sums: Registers, weights: Int64, inputs: Pointer, pool: Registers
    ) -> None:
        x, y, first, second, cross = pool[:5]
        element = self.source.element
        machine.note("(x + b)(y + a) = ax + by + xy + ab. The bias allows for ab, and xy is taken out after")
        machine.set(cross, 0)
        for pair, column_pairs in enumerate(weights.reshape(len(sums), -1, 2).swapaxes(0, 1).tolist()):
            for register, column in zip((x, y), count(min(2 * pair, self.last)), strict=False):
                machine.load(register, inputs, column * element.size, element)
            held = 0
            for (a, b), total in sorted(zip(column_pairs, sums, strict=True)):
                if a not in (0, held):
                    machine.add_constant(second, y, held := a)
                machine.add_constant(first, x, b)
                machine.multiply_add(total, second if a else y, first)
            machine.multiply_add(cross, y, x)
        for total in sums:
            machine.add(total, total, cross, subtract=True)


def unrolled(machine: Machine, style: Style, sink: Sums, block: int) -> None:
    weights, source, target = style.weights, style.source, sink.target
    rows_in_order = np.split(np.arange(len(weights)), range(block, len(weights), block))
    blocks = _blocks(weights, block) if style.reorders else [rows.tolist() for rows in rows_in_order]
    reads_by_pointer = machine.compact or not machine.in_reach(source, weights.shape[1])
    stores_by_pointer = machine.compact or not machine.in_reach(target, len(weights))
    # Where registers are scarce, the table's can point at the inputs while the table is not being read.
    borrows = reads_by_pointer and not style.reads_table and isinstance(machine, Thumb)
    pointers = int(reads_by_pointer and not borrows)
    least = max(style.working + pointers, sink.registers + stores_by_pointer)
    starts = sink.start - style.excess
    machine.section("for each block of outputs: biases, any weights that are not in the code, any scaling")
    for rows in blocks:
        machine.note(f"Outputs {', '.join(map(str, rows))}")
        sums, working = machine.allot(len(rows), least, batches=machine.pipelines_loads)
        machine.constants(starts[rows])
        machine.read(sums, machine.table, working)
        inputs = Pointer("sp", source.offset)
        if borrows:
            machine.store(machine.table.register, Pointer("sp"), TABLE_SLOT)
        if reads_by_pointer:
            inputs = machine.point(machine.table.register if borrows else working[0], source)
        style.add(machine, sums, weights[rows], inputs, working[pointers:])
        if borrows:
            machine.load(machine.table.register, Pointer("sp"), TABLE_SLOT)

        machine.constants([*sink.shared, *sink.own[rows].flat])
        output = Pointer("sp", target.offset + rows[0] * target.element.size)
        if stores_by_pointer:
            output = machine.point(working[0], target, rows[0])
        sink.begin(machine, working[stores_by_pointer:])
        sink.put(machine, sums, output, [row - rows[0] for row in rows], working[stores_by_pointer:])


def _blocks(weights: Int64, size: int) -> list[list[int]]:
    """Groups outputs that read the same inputs, as a block loads each input once."""
    reads = (weights != 0).astype(np.float32)
    placed = np.zeros(len(weights), np.bool_)
    blocks = []
    while not placed.all():
        rows: list[int] = []
        while len(rows) < size and not placed.all():
            # The first is the one that reads most. Others gain for inputs shared, and lose for new ones.
            worth = 2 * reads[rows].max(axis=0) - 1 if rows else np.ones(reads.shape[1], np.float32)
            rows.append(int(np.where(placed, -np.inf, reads @ worth).argmax()))
            placed[rows[-1]] = True
        blocks.append(sorted(rows))
    return blocks
