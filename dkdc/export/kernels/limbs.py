"""Rounds on Cortex-M0+, which has no long multiply.

Each sum is first held to the range in which the output varies. The multiplier M is cut into limbs small
enough that each product fits a word, and floors nest:

    sum * M >> 2k  =  sum * m2 + (sum * m1 + (sum * m0 >> k) >> k)
"""

import numpy as np

from dkdc.base.arrays import Int64
from dkdc.export.kernels.flow import walk
from dkdc.export.kernels.layers import Layer, rounding_addend
from dkdc.export.kernels.machines.machine import Machine, UnfitError
from dkdc.export.kernels.machines.thumb import HIGH
from dkdc.export.kernels.memory import WORD, Vector


def round_by_limbs(layer: Layer, sums: Vector, target: Vector, machine: Machine, unroll: int) -> None:
    right = -layer.shifts
    least, greatest = layer.sum_range
    bottom, top = _first_sum(layer, layer.low + 1) - 1, _first_sum(layer, layer.high)
    widest = int(np.abs([np.clip(least, bottom, top), np.clip(greatest, bottom, top)]).max()).bit_length()
    width = 31 - widest
    dropped = int(right.max()) + 8  # what is left of the product then fits a word
    if width < 4:
        raise UnfitError
    edges = [*range(0, dropped, width), dropped]
    widths = np.diff(edges).tolist()
    limbs = [(layer.multipliers >> edge) % (1 << bits) for edge, bits in zip(edges, widths, strict=False)]
    scaled_zero = layer.zero << (31 + right)
    addend = (rounding_addend(right) + scaled_zero) >> dropped
    shifts = 31 + right - dropped
    columns = [bottom, top, *limbs, layer.multipliers >> dropped, addend]
    constants = np.stack([*columns, shifts], axis=1) if layer.per_channel else np.array(columns)[:, :1].T

    machine.note("Clamp each sum, then scale it by the multiplier's limbs m0, m1, m2 of k bits:")
    machine.note("sum * M >> 2k = sum * m2 + (sum * m1 + (sum * m0 >> k) >> k)")
    machine.section("scaling: the sums at which the output saturates, the multiplier's limbs, the addend")
    machine.constants(constants)
    value, result, part, source_register, target_register, end, spare = machine.registers[:7]
    # Constants that every output shares stay in registers, as far as those go, if that pays.
    kept = [spare, *HIGH][: len(columns)] if layer.outputs > 2 and not layer.per_channel else []
    machine.read(kept, machine.table, (value, result, part))
    source, output = machine.point(source_register, sums), machine.point(target_register, target)

    def operand(column: int, register: str) -> str:
        if column < len(kept):
            return kept[column]
        machine.load(register, machine.table, 4 * (column - len(kept)))
        return register

    def multiply_limb(register: str, limb: int) -> None:
        if (holder := operand(2 + limb, register)) != register:
            machine.move(register, holder)
        machine.multiply(register, value)

    def round_one() -> None:
        machine.read([value], source)
        for column, (code, branch) in enumerate(((layer.low, "ble"), (layer.high, "bge"))):
            machine.set(result, code & 255)
            machine.emit(f"cmp {value}, {operand(column, part)}", 2)
            machine.emit(f"{branch} 8f", 2)
        multiply_limb(result, 0)
        for limb, bits in enumerate(widths, start=1):
            machine.shift("asr", result, result, bits)
            multiply_limb(part, limb)
            machine.add(result, result, part)
        machine.add(result, result, operand(len(columns) - 1, part))
        if not layer.rectified:  # ties go away from zero
            machine.shift("asr", value, value, 31)
            machine.add_shifted(result, value, 31 - dropped, value)
        machine.shift(
            "asr", result, result, operand(len(columns), part) if layer.per_channel else int(shifts[0])
        )
        machine.emit("8:", 0, 0)
        machine.store(result, output, 0, target.element)
        output.offset += 1
        if layer.per_channel:
            machine.table.offset += 4 * constants.shape[1]

    def body(count: int) -> None:
        for _ in range(count):
            machine.settle(machine.table)  # so that no load inside a branch has to move it
            round_one()

    walk(machine, body, layer.outputs, unroll, (source, output), stride=WORD.size, scratch=value, end=end)
    if not layer.per_channel:
        machine.table.offset += 4 * (len(columns) - len(kept))


def _first_sum(layer: Layer, code: int) -> Int64:
    """For each output, the least sum that gives `code` or more before the clamp."""
    steps, right = code - layer.zero, -layer.shifts
    away_from_zero = 1 << 31 if steps <= 0 else 0
    least_product = (steps << (31 + right)) - rounding_addend(right) + away_from_zero
    first: Int64 = -(-least_product // layer.multipliers)  # rounds up
    return first
