"""A piece of assembly with its constants, which keeps count of its own size and time."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike

from dkdc.export.kernels.memory import WORD
from dkdc.export.memories import Memory


class Listing:
    """Sizes are upper bounds. Times are cycles, or instructions on a core with no model of cycles."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.sections: list[tuple[str, bytearray]] = []
        self.code_size = 0
        self.cycles = 0.0
        self.frame = 0
        self.aligned = False
        """Whether its constants start on a multiple of TABLE_ALIGNMENT."""
        self._turns = 1.0
        self._passed_over = 0.0
        self._repeats: list[tuple[int, float]] = []
        """The size of each loop, and how often it runs again straight after itself."""

    @property
    def table_size(self) -> int:
        return sum(len(content) for _, content in self.sections)

    @property
    def size(self) -> int:
        return self.code_size + self.table_size + (WORD.size if self.aligned else 0)

    def weighed(self, memory: Memory) -> tuple[float, float]:
        """Cycles with the waits that are the same in any program, and bytes that share the code's cache."""
        read = self.table_size - self._passed_over
        cycles = self.cycles + sum(times * memory.waits_again(size) for size, times in self._repeats)
        if memory.unified:
            return cycles, self.code_size + read
        return cycles + read * memory.waits_a_data_byte, self.code_size

    def pass_over(self, size: float) -> None:
        """So many bytes of the table are not read, on average, each time that this code runs."""
        self._passed_over += size * self._turns

    def emit(self, instruction: str, size: int, cycles: float = 1) -> None:
        self.lines.append(instruction)
        self.code_size += size
        self.cycles += cycles * self._turns

    def note(self, comment: str) -> None:
        self.lines.append(f"/* {comment} */")

    def section(self, title: str) -> None:
        """Starts a titled part of the table."""
        self.sections.append((title, bytearray()))

    def constants(self, values: ArrayLike, size: int = 4) -> int:
        """Appends the low `size` bytes of each value to the table, up to a whole word. Gives the padding."""
        content = self.sections[-1][1]
        content += np.asarray(values).astype(f"<u{size}").tobytes()
        padding = -len(content) % 4
        content += bytes(padding)
        return padding

    def reserve(self, end: int) -> None:
        self.frame = max(self.frame, end)

    @contextmanager
    def _running(self, times: float) -> Iterator[None]:
        self._turns *= times
        yield
        self._turns /= times
