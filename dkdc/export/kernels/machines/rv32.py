"""32-bit RISC-V with multiplication. Sizes assume compressed instructions."""

from collections.abc import Sequence

from dkdc.export.kernels.machines.machine import LongMultiplier, Registers, Shift, instalments, mentioned
from dkdc.export.kernels.memory import INT8, INT16, UINT8, UINT16, WORD, Element, Pointer, round_up

_SAVED = tuple(f"s{number}" for number in range(12))
_SHORT = frozenset(("s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5"))
_LOADS = {INT8: "lb", UINT8: "lbu", INT16: "lh", UINT16: "lhu", WORD: "lw"}
_STORES = {1: "sb", 2: "sh", 4: "sw"}
_SHIFTS = {"lsl": "sll", "lsr": "srl", "asr": "sra"}


class Rv32(LongMultiplier):
    guard = (
        "defined(__riscv_mul) && __riscv_xlen == 32 && !defined(__riscv_32e) && !defined(__riscv_big_endian)"
    )
    table_register = "a1"
    registers = ("a0", "a2", "a3", "a4", "a5", "a6", "a7", *(f"t{number}" for number in range(7)), *_SAVED)
    batch_registers = 0
    entry_size = 70
    product_scratch = 1
    clamps_by_register = True

    def reaches(self, base: str, offset: int, element: Element) -> bool:
        return -2048 <= offset <= 2047

    def _load(self, register: str, base: str, offset: int, element: Element) -> None:
        self._access(_LOADS[element], register, base, offset, element)

    def _store(self, register: str, base: str, offset: int, element: Element) -> None:
        self._access(_STORES[element.size], register, base, offset, element)

    def _access(self, name: str, register: str, base: str, offset: int, element: Element) -> None:
        has_short_form = element == WORD and (base == "sp" or _SHORT.issuperset((register, base)))
        short = has_short_form and 0 <= offset < (256 if base == "sp" else 128) and offset % 4 == 0
        self.emit(f"{name} {register}, {offset}({base})", 2 if short else 4)

    def load_indexed(self, index: str, base: str, element: Element) -> None:
        self.add(index, index, base)
        self._load(index, index, 0, element)

    def _branch_back(self, register: str, other: str | None, label: str, distance: int) -> None:
        if distance <= 4000:
            self.emit(f"bne {register}, {other or 'zero'}, {label}", 4)
        else:
            self.emit(f"beq {register}, {other or 'zero'}, 9f", 4)
            self._jump(label)
            self.emit("9:", 0, 0)

    def _skip_if_zero(self, register: str, label: str) -> None:
        self.emit(f"beqz {register}, {label}", 4)

    def _jump(self, label: str) -> None:
        self.emit(f"j {label}", 4)

    def set(self, register: str, value: int) -> None:
        long = value > 2047
        self.emit(f"li {register}, {value}", 8 if long else 2 if value < 32 else 4, 1 + long)

    def move(self, register: str, source: str) -> None:
        self.emit(f"mv {register}, {source}", 2)

    def add_constant(self, register: str, source: str, value: int) -> None:
        if value == 0 and register == source:
            return
        for part in instalments(value, 2032) or [0]:
            short = register == source and part < 32
            self.emit(f"addi {register}, {source}, {part if value > 0 else -part}", 2 if short else 4)
            source = register

    def add(self, register: str, first: str, second: str, *, subtract: bool = False) -> None:
        short = register == first and (not subtract or _SHORT.issuperset((first, second)))
        self.emit(f"{'sub' if subtract else 'add'} {register}, {first}, {second}", 2 if short else 4)

    def shift(self, kind: Shift, register: str, source: str, amount: int | str) -> None:
        fixed = isinstance(amount, int)
        short = fixed and register == source and (kind == "lsl" or register in _SHORT)
        self.emit(f"{_SHIFTS[kind]}{'i' if fixed else ''} {register}, {source}, {amount}", 2 if short else 4)

    def multiply(self, register: str, other: str) -> None:
        self.emit(f"mul {register}, {register}, {other}", 4)

    def multiply_high(self, value: str, multiplier: str, addend: str, scratch: Registers) -> None:
        self.emit(f"mulh {value}, {value}, {multiplier}", 4)
        self.add(value, value, addend)

    def multiply_rounded(
        self, result: str, value: str, multiplier: str, addend: str, scratch: Registers
    ) -> None:
        self.emit(f"mul {scratch[0]}, {value}, {multiplier}", 4)
        self.emit(f"mulh {result}, {value}, {multiplier}", 4)
        self.shift("lsr", scratch[0], scratch[0], 31)
        self.add(result, result, scratch[0])
        self.add(result, result, addend)

    def clamp(self, value: str, shift: int, low: int, high: int, bounds: Registers) -> None:
        if shift:
            self.shift("asr", value, value, shift)
        for branch, bound in zip(("bge", "ble"), bounds, strict=True):
            self.emit(f"{branch} {value}, {bound}, 9f", 4)
            self.emit(f"mv {value}, {bound}", 2, 0.5)
            self.emit("9:", 0, 0)

    def enter(self, body: Sequence[str], frame: int) -> None:
        saved = mentioned(_SAVED, body)
        self.add_constant("sp", "sp", -round_up(4 * len(saved), 16))
        self.write(saved, Pointer("sp"))
        self.add_constant("sp", "sp", -round_up(frame, 16))
        self.write(("a0", "a2"), Pointer("sp"))

    def leave(self, body: Sequence[str], frame: int) -> None:
        saved = mentioned(_SAVED, body)
        self.add_constant("sp", "sp", round_up(frame, 16))
        self.read(saved, Pointer("sp"))
        self.add_constant("sp", "sp", round_up(4 * len(saved), 16))
        self.emit("ret", 2)
