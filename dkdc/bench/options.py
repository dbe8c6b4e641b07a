"""What a bench is asked to measure."""

import math
from dataclasses import dataclass

from dkdc.base.errors import DkdcError
from dkdc.cores import core_named
from dkdc.export.memories import NO_WAITS, Memory, memory_named
from dkdc.export.options import Goal
from dkdc.toolchain.compilers import Compiler

ALL_CORES = "all"
"""Stands for every core that can be emulated here."""
_USUAL_CLOCK_MHZ = 64.0


def default_core(memory: str | None) -> str:
    """That of the chip which has the memory."""
    return (memory and memory_named(memory).core) or BenchOptions.cores[0]


@dataclass(frozen=True)
class BenchOptions:
    cores: tuple[str, ...] = ("cortex-m4",)
    optimize: Goal = "speed"
    flash_limit: int | None = None
    """As for `export`: the fastest code that fits is measured."""
    clock_mhz: float | None = None
    """By default that of the memory's chip, or 64."""
    rows: int | None = None
    """How many rows TFLite Micro and the emulated cores run. By default, about a second's worth."""
    compiler: Compiler | None = None
    """By default GCC where it is installed, else Zig."""
    peers: bool = False
    memory: str | None = None
    """Code is tuned for it, and pays its wait states. With none, the default code runs with no waits."""
    close_bound: bool | None = None
    """Whether the compiled code is searched for its longest path. If not, the bound is the header's.

    By default it is, where that takes only seconds.
    """

    def __post_init__(self) -> None:
        for name in self.cores:
            if name != ALL_CORES:
                core_named(name)
        if self.memory is not None:
            memory_named(self.memory)
        if self.clock_mhz is not None and not (math.isfinite(self.clock_mhz) and self.clock_mhz > 0):
            raise DkdcError(f"A clock of {self.clock_mhz} MHz cannot be. Give a positive number, such as 64.")
        if self.rows is not None and self.rows < 1:
            raise DkdcError("A bench needs at least one row.")

    @property
    def flash(self) -> Memory:
        """The memory whose wait states are counted."""
        return NO_WAITS if self.memory is None else memory_named(self.memory)

    @property
    def megahertz(self) -> float:
        return self.clock_mhz or self.flash.clock_mhz or _USUAL_CLOCK_MHZ
