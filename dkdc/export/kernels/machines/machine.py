"""The operations that kernels are written in, whatever the instruction set."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, Literal

from dkdc.export.kernels.machines.listing import Listing
from dkdc.export.kernels.memory import TABLE_ALIGNMENT, UINT8, WORD, Element, Pointer, Vector

Shift = Literal["lsl", "lsr", "asr"]
Registers = Sequence[str]


class UnfitError(Exception):
    """This way of writing a layer does not suit its weights, or runs out of registers or reach."""


class Machine(Listing, ABC):
    """Writes part of a function that takes the codes, a table of constants and the logits.

    The table is read once, from front to back. Any method may change the flags.
    """

    guard: ClassVar[str]
    """The preprocessor condition under which these instructions exist."""
    table_register: ClassVar[str]
    registers: ClassVar[Registers]
    """Free for any use, in ascending order. The first ones suit every instruction."""
    batch_registers: ClassVar[int]
    """How many of those it can pay to load in one go."""
    entry_size: ClassVar[int]
    """The most bytes that `enter` and `leave` take, with a small frame."""
    hidden: ClassVar[Element] = UINT8
    """How hidden layers' outputs are stored. Unsigned codes have 128 added."""
    pipelines_loads: ClassVar[bool] = False
    taken_branch_cycles: ClassVar[int] = 1
    loads_signed_bytes: ClassVar[bool] = True
    """Whether they cost no more than unsigned ones."""

    def __init__(self, *, compact: bool = False) -> None:
        super().__init__()
        self.compact = compact
        """Whether to save bytes before cycles."""
        self.table = Pointer(self.table_register)
        self.loads_words_of_codes = False
        self._loops: list[tuple[int, tuple[Pointer, ...]]] = []

    def allot(self, sums: int, working: int, *, batches: bool = True) -> tuple[list[str], list[str]]:
        """Registers for `sums` running sums, and at least `working` that suit every instruction."""
        spare = len(self.registers) - sums
        if spare < working:
            raise UnfitError
        count = max(working, min(spare, self.batch_registers if batches else 0))
        return list(self.registers[count : count + sums]), list(self.registers[:count])

    def suits_all(self, register: str) -> bool:
        """Whether every instruction can name the register."""
        return True

    def point(self, register: str, vector: Vector, index: int = 0) -> Pointer:
        skipped = index * vector.element.size
        if vector.callers:
            self.load(register, Pointer("sp"), vector.offset)
            return Pointer(register, skipped)
        self.add_constant(register, "sp", vector.offset + skipped)
        return Pointer(register)

    def in_reach(self, vector: Vector, count: int) -> bool:
        """Whether the stack pointer alone can address so many elements."""
        size = vector.element.size
        return not vector.callers and self.reaches("sp", vector.offset + count * size, vector.element)

    def settle(self, *pointers: Pointer) -> None:
        """Brings the registers up to date."""
        for pointer in pointers:
            self.add_constant(pointer.register, pointer.register, pointer.offset)
            pointer.offset = 0

    def move_to(self, pointer: Pointer, at: int) -> None:
        """Makes the register hold the address `at` bytes past the pointer. The pointer means the same."""
        self.add_constant(pointer.register, pointer.register, pointer.offset + at)
        pointer.offset = -at

    def align_table(self) -> None:
        """Comes before any of this part's constants."""
        self.aligned = True
        register = self.table.register
        self.add_constant(register, register, TABLE_ALIGNMENT - 1)
        for kind in ("lsr", "lsl"):
            self.shift(kind, register, register, TABLE_ALIGNMENT.bit_length() - 1)

    def load(self, register: str, pointer: Pointer, at: int = 0, element: Element = WORD) -> None:
        self._load(register, pointer.register, self._offset(pointer, at, element), element)

    def store(self, register: str, pointer: Pointer, at: int = 0, element: Element = WORD) -> None:
        element = Element(element.size, signed=element == WORD)
        self._store(register, pointer.register, self._offset(pointer, at, element), element)

    def read(self, registers: Registers, pointer: Pointer, scratch: Registers = ()) -> None:
        """Loads consecutive words into ascending registers, and moves past them."""
        for register in registers:
            self.load(register, pointer)
            pointer.offset += 4

    def write(self, registers: Registers, pointer: Pointer, scratch: Registers = ()) -> None:
        for register in registers:
            self.store(register, pointer)
            pointer.offset += 4

    @contextmanager
    def loop(self, turns: float, *pointers: Pointer) -> Iterator[None]:
        """The body ends with `repeat_unless_equal`. It may move the table, and the pointers named here."""
        pointers = (self.table, *pointers)
        self.settle(*pointers)
        self._loops.append((self.code_size, pointers))
        self.emit(f"{len(self._loops)}:", 0, 0)
        with self._running(turns):
            yield
        start, _ = self._loops.pop()
        self._repeats.append((self.code_size - start, self._turns * max(turns - 1, 0)))

    def repeat_unless_equal(self, register: str, other: str | None) -> None:
        """None stands for zero."""
        start, pointers = self._loops[-1]
        self.settle(*pointers)
        self._branch_back(register, other, f"{len(self._loops)}b", self.code_size - start)

    @contextmanager
    def unless_zero(self, register: str, table_bytes: int = 0) -> Iterator[None]:
        """For a short body, which is taken to run half the time, and moves the table on by `table_bytes`."""
        if table_bytes:
            self.settle(self.table)
        self._skip_if_zero(register, "6f")
        with self._running(0.5):
            yield
            self.pass_over(max(table_bytes - TABLE_ALIGNMENT / 2, 0))  # its neighbours' reads overlap it
            if table_bytes:
                self.settle(self.table)
                self._jump("7f")
                self.emit("6:", 0, 0)
                self.add_constant(self.table.register, self.table.register, table_bytes)
        self.emit("7:" if table_bytes else "6:", 0, 0)

    def add_shifted(
        self, total: str, value: str, shift: int, scratch: str, *, subtract: bool = False
    ) -> None:
        """`total += value << shift`. A negative shift is an arithmetic one to the right."""
        self.shift("lsl" if shift > 0 else "asr", scratch, value, abs(shift))
        self.add(total, total, scratch, subtract=subtract)

    def keep_low_bits(self, register: str, bits: int) -> None:
        self.shift("lsl", register, register, 32 - bits)
        self.shift("lsr", register, register, 32 - bits)

    def multiply_add(self, total: str, kept: str, spoilt: str) -> None:
        self.multiply(spoilt, kept)
        self.add(total, total, spoilt)

    def add_multiples(self, value: str, terms: Iterable[tuple[str, int]], spare: Registers) -> None:
        """`total += weight * value` for each total and non-zero weight. May spoil `value`."""
        scratch, held = spare[0], 0
        for total, weight in sorted(terms, key=lambda term: abs(term[1])):
            size = abs(weight)
            if size not in (1, held):
                if size.bit_count() == 1:
                    self.shift("lsl", scratch, value, size.bit_length() - 1)
                elif held and size % held == 0 and (size // held).bit_count() == 1:
                    self.shift("lsl", scratch, scratch, (size // held).bit_length() - 1)
                elif size == held + 1:
                    self.add(scratch, scratch, value)
                else:
                    self.set(scratch, size)
                    self.multiply(scratch, value)
                held = size
            self.add(total, total, value if size == 1 else scratch, subtract=weight < 0)

    def _offset(self, pointer: Pointer, at: int, element: Element) -> int:
        if not self.reaches(pointer.register, pointer.offset + at, element):
            if pointer.register == "sp":
                raise UnfitError
            self.move_to(pointer, at)
        return pointer.offset + at

    @abstractmethod
    def reaches(self, base: str, offset: int, element: Element) -> bool: ...

    @abstractmethod
    def _load(self, register: str, base: str, offset: int, element: Element) -> None: ...

    @abstractmethod
    def _store(self, register: str, base: str, offset: int, element: Element) -> None: ...

    @abstractmethod
    def _branch_back(self, register: str, other: str | None, label: str, distance: int) -> None: ...

    @abstractmethod
    def _skip_if_zero(self, register: str, label: str) -> None: ...

    @abstractmethod
    def _jump(self, label: str) -> None: ...

    @abstractmethod
    def load_indexed(self, index: str, base: str, element: Element) -> None:
        """Replaces a byte offset from `base` by the element there."""

    @abstractmethod
    def set(self, register: str, value: int) -> None: ...

    @abstractmethod
    def move(self, register: str, source: str) -> None: ...

    @abstractmethod
    def add_constant(self, register: str, source: str, value: int) -> None: ...

    @abstractmethod
    def add(self, register: str, first: str, second: str, *, subtract: bool = False) -> None: ...

    @abstractmethod
    def shift(self, kind: Shift, register: str, source: str, amount: int | str) -> None: ...

    @abstractmethod
    def multiply(self, register: str, other: str) -> None: ...

    @abstractmethod
    def enter(self, body: Sequence[str], frame: int) -> None:
        """Saves the registers that `body` spoils, makes the frame and fills its first two slots."""

    @abstractmethod
    def leave(self, body: Sequence[str], frame: int) -> None: ...


class LongMultiplier(Machine):
    """A machine that gives the high word of a 64-bit product."""

    product_scratch: ClassVar[int]
    """Registers that `multiply_high` needs."""
    clamps_by_register: ClassVar[bool] = False

    @abstractmethod
    def multiply_high(self, value: str, multiplier: str, addend: str, scratch: Registers) -> None:
        """`value = (value * multiplier >> 32) + addend`."""

    @abstractmethod
    def multiply_rounded(
        self, result: str, value: str, multiplier: str, addend: str, scratch: Registers
    ) -> None:
        """`result = (value * multiplier + 2^31 >> 32) + addend`."""

    @abstractmethod
    def clamp(self, value: str, shift: int, low: int, high: int, bounds: Registers) -> None:
        """`value = clamp(value >> shift)`, within one byte's range. See `clamps_by_register` for `bounds`."""


def mentioned(registers: Registers, lines: Sequence[str]) -> list[str]:
    words = set(re.findall(r"\w+", " ".join(lines)))
    return [register for register in registers if register in words]


def instalments(value: int, most: int) -> list[int]:
    """Magnitudes of at most `most` that add up to that of `value`."""
    whole, rest = divmod(abs(value), most)
    return [most] * whole + ([rest] if rest else [])
