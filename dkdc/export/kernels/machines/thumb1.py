"""Cortex-M0 and M0+: 16-bit instructions, most of which reach only r0 to r7."""

from collections.abc import Iterable, Sequence

from dkdc.export.kernels.machines.machine import Registers, UnfitError, instalments, mentioned
from dkdc.export.kernels.machines.thumb import (
    CORTEX_M,
    HIGH,
    LOW,
    SUFFIXES,
    Thumb,
    are_low,
    braced,
    short_offset,
)
from dkdc.export.kernels.memory import INT8, INT16, WORD, Element, Pointer


class Thumb1(Thumb):
    guard = CORTEX_M
    batch_registers = len(LOW)
    entry_size = 28
    taken_branch_cycles = 2
    loads_signed_bytes = False

    def suits_all(self, register: str) -> bool:
        return are_low(register)

    def reaches(self, base: str, offset: int, element: Element) -> bool:
        if element in (INT8, INT16):
            return base != "sp" and 0 <= offset <= 255
        return short_offset(base, offset, element)

    def _load(self, register: str, base: str, offset: int, element: Element) -> None:
        if element in (INT8, INT16):
            self.set(register, offset)
            self.load_indexed(register, base, element)
        else:
            self.emit(f"ldr{SUFFIXES[element]} {register}, [{base}, #{offset}]", 2, 2)

    def _store(self, register: str, base: str, offset: int, element: Element) -> None:
        self.emit(f"str{SUFFIXES[element]} {register}, [{base}, #{offset}]", 2, 2)

    def load_indexed(self, index: str, base: str, element: Element) -> None:
        self.emit(f"ldr{SUFFIXES[element]} {index}, [{base}, {index}]", 2, 2)

    def read(self, registers: Registers, pointer: Pointer, scratch: Registers = ()) -> None:
        self.settle(pointer)
        for group, via in _routes(registers, scratch):
            self.transfer("ldm", via, pointer.register)
            for register, source in zip(group, via, strict=True):
                if register != source:
                    self.move(register, source)

    def write(self, registers: Registers, pointer: Pointer, scratch: Registers = ()) -> None:
        if pointer.register != "sp":
            self.settle(pointer)
        for group, via in _routes(registers, scratch):
            for source, register in zip(group, via, strict=True):
                if register != source:
                    self.move(register, source)
            if pointer.register == "sp":
                super().write(via, pointer)
            else:
                self.transfer("stm", via, pointer.register)

    def _branch_back(self, register: str, other: str | None, label: str, distance: int) -> None:
        self.compare(register, other)
        if distance <= 248:
            self.emit(f"bne {label}", 2, self.taken_branch_cycles)
        elif distance <= 2036:
            self.emit("beq 9f", 2)
            self._jump(label)
            self.emit("9:", 0, 0)
        else:
            raise UnfitError

    def set(self, register: str, value: int) -> None:
        if value > 255:
            self.set(register, value >> 8)
            self.shift("lsl", register, register, 8)
            self.add_constant(register, register, value & 255)
        else:
            self.emit(f"movs {register}, #{value}", 2)

    def add_constant(self, register: str, source: str, value: int) -> None:
        name = "add" if value > 0 else "sub"
        if register == source:
            for part in instalments(value, 508 if register == "sp" else 255):
                self.emit(f"{name}{'' if register == 'sp' else 's'} {register}, #{part}", 2)
        elif source == "sp" and short_offset(source, value, WORD):
            self.emit(f"add {register}, sp, #{value}", 2)
        else:
            self.set(register, value)
            self.add(register, register, source)

    def add_multiples(self, value: str, terms: Iterable[tuple[str, int]], spare: Registers) -> None:
        # A high register cannot subtract, so it adds multiples of the negated value.
        direct, negated = [], []
        for total, weight in terms:
            if weight > 0 or are_low(total):
                direct.append((total, weight))
            else:
                negated.append((total, -weight))
        super().add_multiples(value, direct, spare)
        if negated:
            self.emit(f"rsbs {value}, {value}, #0", 2)
            super().add_multiples(value, negated, spare)

    def enter(self, body: Sequence[str], frame: int) -> None:
        self.emit(".syntax unified", 0, 0)
        self.emit("push {r4, r5, r6, r7, lr}", 2)
        if carriers := _carriers(body):
            for low, high in carriers.items():
                self.move(low, high)
            self.emit(f"push {braced(list(carriers))}", 2)
        self.open_frame(frame)

    def leave(self, body: Sequence[str], frame: int) -> None:
        self.add_constant("sp", "sp", frame)
        if carriers := _carriers(body):
            self.emit(f"pop {braced(list(carriers))}", 2)
            for low, high in carriers.items():
                self.move(high, low)
        self.emit("pop {r4, r5, r6, r7, pc}", 2)


def _carriers(body: Sequence[str]) -> dict[str, str]:
    """The low registers that carry the high ones that must be saved to the stack."""
    return dict(zip(("r4", "r5", "r6"), mentioned(("r8", "r10", "r11"), body), strict=False))


def _routes(registers: Registers, scratch: Registers) -> list[tuple[Registers, Registers]]:
    """Groups of registers, each with the low registers through which it passes to or from memory."""
    low = [register for register in registers if register in LOW]
    high = [register for register in registers if register in HIGH]
    groups = [high[start : start + len(scratch)] for start in range(0, len(high), len(scratch) or 1)]
    through_scratch = [(group, scratch[: len(group)]) for group in groups]
    return [(low, low), *through_scratch] if low else [*through_scratch]
