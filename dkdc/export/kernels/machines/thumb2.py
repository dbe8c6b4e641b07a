"""Cortex-M3, and the cores that add DSP instructions or Helium to it."""

from collections.abc import Iterable, Sequence

from dkdc.export.kernels.machines.machine import LongMultiplier, Registers, UnfitError, instalments, mentioned
from dkdc.export.kernels.machines.multiples import one_step, plan_multiples
from dkdc.export.kernels.machines.thumb import CORTEX_M, SUFFIXES, Thumb, are_low, braced, short_offset
from dkdc.export.kernels.memory import INT8, UINT16, Element, Pointer, Vector

_SAVED = ("r4", "r5", "r6", "r7", "r8", "r10", "r11")
SAVED_VECTORS = ("q4", "q5", "q6", "q7")
"""Helium's registers that a function must save before it uses them."""
_PAIR_REACH = 1020
_VECTOR_REACH = 127


class Thumb2(Thumb, LongMultiplier):
    guard = f"{CORTEX_M} && defined(__thumb2__)"
    batch_registers = len(Thumb.registers)
    entry_size = 20
    pipelines_loads = True
    taken_branch_cycles = 3
    product_scratch = 1
    multiply_add_cycles = 2

    @property
    def _after_load(self) -> bool:
        return bool(self.lines) and self.lines[-1].startswith("ldr")

    def reaches(self, base: str, offset: int, element: Element) -> bool:
        return 0 <= offset <= 4095

    def _load(self, register: str, base: str, offset: int, element: Element) -> None:
        self._access("ldr", register, base, offset, element, 1 if self._after_load else 2)

    def _store(self, register: str, base: str, offset: int, element: Element) -> None:
        self._access("str", register, base, offset, element, 1)

    def _access(
        self, name: str, register: str, base: str, offset: int, element: Element, cycles: int
    ) -> None:
        short = are_low(register) and (base == "sp" or are_low(base)) and short_offset(base, offset, element)
        self.emit(f"{name}{SUFFIXES[element]} {register}, [{base}, #{offset}]", 2 if short else 4, cycles)

    def load_indexed(self, index: str, base: str, element: Element) -> None:
        size = 2 if are_low(index, base) else 4
        self.emit(f"ldr{SUFFIXES[element]} {index}, [{base}, {index}]", size, 1 if self._after_load else 2)

    def read(self, registers: Registers, pointer: Pointer, scratch: Registers = ()) -> None:
        # Single loads pipeline with the load before them; LDM does not.
        as_fast = pointer.offset == 0 and not self._after_load
        if len(registers) > 1 and pointer.register != "sp" and (self.compact or as_fast):
            self.settle(pointer)
            self.transfer("ldm", registers, pointer.register)
        else:
            super().read(registers, pointer)

    def write(self, registers: Registers, pointer: Pointer, scratch: Registers = ()) -> None:
        if len(registers) > 1 and pointer.register != "sp" and (self.compact or pointer.offset == 0):
            self.settle(pointer)
            self.transfer("stm", registers, pointer.register)
        else:
            super().write(registers, pointer)

    def _branch_back(self, register: str, other: str | None, label: str, distance: int) -> None:
        self.compare(register, other)
        self.emit(f"bne {label}", 2 if distance <= 246 else 4, self.taken_branch_cycles)

    def _skip_if_zero(self, register: str, label: str) -> None:
        if are_low(register):  # CBZ reaches 126 bytes, and a block's work on one input takes at most 110
            self.emit(f"cbz {register}, {label}", 2, (1 + self.taken_branch_cycles) / 2)
        else:
            super()._skip_if_zero(register, label)

    def set(self, register: str, value: int) -> None:
        if are_low(register) and value <= 255:
            self.emit(f"movs {register}, #{value}", 2)
        elif value <= 0xFFFF:
            self.emit(f"movw {register}, #{value}", 4)
        else:
            raise UnfitError

    def add_constant(self, register: str, source: str, value: int) -> None:
        if value == 0 and register == source:
            return
        name = "add" if value >= 0 else "sub"
        for part in instalments(value, 4092) or [0]:
            if register == source and are_low(register) and part <= 255:
                self.emit(f"{name}s {register}, #{part}", 2)
            else:
                short = source == "sp" and part % 4 == 0 and part <= 508 and are_low(register)
                self.emit(f"{name}{'' if short else 'w'} {register}, {source}, #{part}", 2 if short else 4)
            source = register

    def add_shifted(
        self, total: str, value: str, shift: int, scratch: str, *, subtract: bool = False
    ) -> None:
        if shift:
            how = f"{'lsl' if shift > 0 else 'asr'} #{abs(shift)}"
            self.emit(f"{'sub' if subtract else 'add'} {total}, {total}, {value}, {how}", 4)
        else:
            self.add(total, total, value, subtract=subtract)

    def keep_low_bits(self, register: str, bits: int) -> None:
        self.emit(f"ubfx {register}, {register}, #0, #{bits}", 4)

    def multiply_add(self, total: str, kept: str, spoilt: str) -> None:
        self.emit(f"mla {total}, {spoilt}, {kept}, {total}", 4, self.multiply_add_cycles)

    def add_multiples(self, value: str, terms: Iterable[tuple[str, int]], spare: Registers) -> None:
        """An add shifts for free, so only odd multiples are made: where it can be, in one step."""
        pending: dict[int, list[tuple[str, int]]] = {}
        for total, weight in terms:
            pending.setdefault(abs(weight) // (weight & -weight), []).append((total, weight))
        held: dict[int, str] = {}
        for odd in plan_multiples(frozenset(pending) - {1}, len(spare)) + ([1] if 1 in pending else []):
            register = value
            if odd > 1:
                sources = {1: value, **held}
                register = held.pop(next(iter(held))) if len(held) == len(spare) else spare[len(held)]
                if step := one_step(tuple(sources)).get(odd):
                    name, plain, shifted, shift = step
                    self.emit(f"{name} {register}, {sources[plain]}, {sources[shifted]}, lsl #{shift}", 4)
                else:
                    self.set(register, odd)
                    self.multiply(register, value)
                held[odd] = register
            for total, weight in pending[odd]:
                shift = (abs(weight) // odd).bit_length() - 1
                self.add_shifted(total, register, shift, register, subtract=weight < 0)

    def multiply_high(self, value: str, multiplier: str, addend: str, scratch: Registers) -> None:
        self.emit(f"smull {scratch[0]}, {value}, {value}, {multiplier}", 4, 4)
        self.add(value, value, addend)

    def multiply_rounded(
        self, result: str, value: str, multiplier: str, addend: str, scratch: Registers
    ) -> None:
        self.emit(f"smull {scratch[0]}, {result}, {value}, {multiplier}", 4, 4)
        self.emit(f"add {result}, {result}, {scratch[0]}, lsr #31", 4)
        self.add(result, result, addend)

    def clamp(self, value: str, shift: int, low: int, high: int, bounds: Registers) -> None:
        name, least, greatest = ("ssat", -128, 127) if low < 0 else ("usat", 0, 255)
        shifted = f", asr #{shift}" if shift > 0 else ""
        self.emit(f"{name} {value}, #8, {value}{shifted}", 4)
        for bound, saturated, beyond in ((low, least, "lt"), (high, greatest, "gt")):
            if bound != saturated:
                self.emit(f"cmp {value}, #{bound}", 4)
                self.emit(f"it {beyond}", 2)
                self.emit(f"mov{beyond} {value}, #{bound}", 4)

    def enter(self, body: Sequence[str], frame: int) -> None:
        self.emit(f"push {braced([*mentioned(_SAVED, body), 'lr'])}", 4)
        if mentioned(SAVED_VECTORS, body):
            self.emit("vpush {d8-d15}", 4)
        self.open_frame(frame)

    def open_frame(self, frame: int) -> None:
        if frame <= _PAIR_REACH:
            self.emit(f"strd r0, r2, [sp, #-{frame}]!", 4, 3)
        else:
            super().open_frame(frame)

    def leave(self, body: Sequence[str], frame: int) -> None:
        self.add_constant("sp", "sp", frame)
        if mentioned(SAVED_VECTORS, body):
            self.emit("vpop {d8-d15}", 4)
        self.emit(f"pop {braced([*mentioned(_SAVED, body), 'pc'])}", 4)


class Dsp(Thumb2):
    guard = f"{CORTEX_M} && defined(__ARM_FEATURE_DSP)"
    hidden = UINT16
    product_scratch = 0
    multiply_add_cycles = 1

    def multiply_high(self, value: str, multiplier: str, addend: str, scratch: Registers) -> None:
        self.emit(f"smmla {value}, {value}, {multiplier}, {addend}", 4)

    def multiply_rounded(
        self, result: str, value: str, multiplier: str, addend: str, scratch: Registers
    ) -> None:
        self.emit(f"smmlar {result}, {value}, {multiplier}, {addend}", 4)


class Helium(Dsp):
    guard = f"{CORTEX_M} && defined(__ARM_FEATURE_MVE)"
    hidden = INT8

    def __init__(self, *, compact: bool = False) -> None:
        super().__init__(compact=True)  # the fewest bytes are also the fewest instructions

    def emit(self, instruction: str, size: int, cycles: float = 1) -> None:
        super().emit(instruction, size, min(cycles, 1))

    def allot(self, sums: int, working: int, *, batches: bool = True) -> tuple[list[str], list[str]]:
        """Vector instructions add only into even registers."""
        even = ["r0", "r2", "r4", "r6", "r8", "r10", "r12", "lr"][:sums]
        others = [register for register in self.registers if register not in even]
        if len(even) < sums or len(others) < working:
            raise UnfitError
        return even, others[:working]

    def stream(self, instruction: str, vector: str, pointer: Pointer, size: int) -> None:
        """A vector load or store that then moves the pointer on by `size` bytes."""
        self.emit(f"{instruction} {vector}, [{pointer.register}], #{size}", 4)

    def load_vector(self, vector: str, pointer: Pointer, at: int) -> None:
        if abs(pointer.offset + at) > _VECTOR_REACH:
            self.move_to(pointer, at)
        self.emit(f"vldrb.u8 {vector}, [{pointer.register}, #{pointer.offset + at}]", 4)

    def point_at_vectors(self, register: str, vector: Vector, last: int) -> Pointer:
        """A pointer from which `load_vector` can reach `last` bytes into the array."""
        if not vector.callers and vector.offset + last <= _VECTOR_REACH:
            return Pointer("sp", vector.offset)
        return self.point(register, vector)

    def allow_for_saving_vectors(self) -> None:
        """Counts the VPUSH and VPOP that `enter` and `leave` will add."""
        self.code_size += 8
        self.cycles += 2

    def gather(self, vector: str, base: str, offsets: str) -> None:
        """Sixteen separate accesses, so it is priced as several instructions."""
        super().emit(f"vldrb.u8 {vector}, [{base}, {offsets}]", 4, 6)

    def predicate(self, lanes: int, bits: int, scratch: str) -> None:
        """The next instruction acts on the first lanes alone. A load clears the others."""
        self.set(scratch, lanes)
        self.emit(f"vctp.{bits} {scratch}", 4)
        self.emit("vpst", 4)
