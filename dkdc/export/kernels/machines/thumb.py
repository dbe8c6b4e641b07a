"""What all Cortex-M cores share."""

from dkdc.export.kernels.machines.machine import Machine, Registers, Shift
from dkdc.export.kernels.memory import INT8, INT16, UINT8, UINT16, WORD, Element

# r9 is left alone: some platforms keep a base address there, which their interrupt handlers rely on.
LOW = ("r0", "r2", "r3", "r4", "r5", "r6", "r7")
HIGH = ("r8", "r10", "r11", "r12", "lr")
CORTEX_M = "defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' && !defined(__ARM_BIG_ENDIAN)"
SUFFIXES = {INT8: "sb", UINT8: "b", INT16: "sh", UINT16: "h", WORD: ""}

_SHORT = frozenset((*LOW, "r1"))


def are_low(*registers: str) -> bool:
    """Whether 16-bit instructions can name them all."""
    return _SHORT.issuperset(registers)


def braced(registers: Registers) -> str:
    return f"{{{', '.join(registers)}}}"


def short_offset(base: str, offset: int, element: Element) -> bool:
    """Whether a 16-bit load or store has room for the offset."""
    if offset < 0 or offset % element.size:
        return False
    if base == "sp":
        return element == WORD and offset <= 1020
    return element in (UINT8, UINT16, WORD) and offset < 32 * element.size


class Thumb(Machine):
    table_register = "r1"
    registers = LOW + HIGH

    def move(self, register: str, source: str) -> None:
        self.emit(f"mov {register}, {source}", 2)

    def add(self, register: str, first: str, second: str, *, subtract: bool = False) -> None:
        name = "sub" if subtract else "add"
        if are_low(register, first, second):
            self.emit(f"{name}s {register}, {first}, {second}", 2)
        elif register == first and not subtract:
            self.emit(f"add {register}, {second}", 2)
        else:
            self.emit(f"{name} {register}, {first}, {second}", 4)

    def shift(self, kind: Shift, register: str, source: str, amount: int | str) -> None:
        if isinstance(amount, str):
            self.emit(f"{kind}s {register}, {source}, {amount}", 2 if are_low(register, amount) else 4)
        else:
            self.emit(f"{kind}s {register}, {source}, #{amount}", 2 if are_low(register, source) else 4)

    def multiply(self, register: str, other: str) -> None:
        short = are_low(register, other)
        self.emit(f"mul{'s' if short else ''} {register}, {other}, {register}", 2 if short else 4)

    def reverse_bytes(self, register: str, source: str) -> None:
        self.emit(f"rev {register}, {source}", 2 if are_low(register, source) else 4)

    def transfer(self, name: str, registers: Registers, base: str) -> None:
        """LDM or STM, which moves `base` on."""
        self.emit(
            f"{name} {base}!, {braced(registers)}", 2 if are_low(base, *registers) else 4, 1 + len(registers)
        )

    def compare(self, register: str, other: str | None) -> None:
        self.emit(f"cmp {register}, {other or '#0'}", 2 if other or are_low(register) else 4)

    def _skip_if_zero(self, register: str, label: str) -> None:
        self.compare(register, None)
        self.emit(f"beq {label}", 2, (1 + self.taken_branch_cycles) / 2)

    def _jump(self, label: str) -> None:
        self.emit(f"b {label}", 2, self.taken_branch_cycles)

    def open_frame(self, frame: int) -> None:
        self.add_constant("sp", "sp", -frame)
        self.emit("str r0, [sp]", 2)
        self.emit("str r2, [sp, #4]", 2)
