"""Runs a function of the scan on the host, once for each row of some arrays."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from dkdc.base.arrays import Int32
from dkdc.detector.compiler.front_end import FrontEnd
from dkdc.detector.compiler.host_source import HostSource, Layout, member_offsets
from dkdc.detector.compiler.machine_code import load
from dkdc.detector.compiler.program import ArrayType
from dkdc.detector.compiler.tables import ROOT, Column, Table, Tables
from dkdc.detector.scan.language import Struct, follow, length_of, slots

_WORD = 4
"""Bytes."""
_ROWS_IN_CACHE = 4096
_compiling = Lock()
"""Two threads that scan must not both compile."""


class HostFunction:
    """A function of the scan with its first argument, the record, filled in. It is compiled once for all.

    With `state`, the second argument is a struct of that kind, which starts as all 0 and is kept.
    `checks` is how many scores `report_score` may give.
    """

    def __init__(
        self, function: Callable[..., Any], record: object, state: type[Struct] | None = None, checks: int = 0
    ) -> None:
        with _compiling:
            self._code, layout = _compiled(function)
        memory = _Memory(layout, Tables(record))
        self._unwanted_scores = memory.array(checks)
        self._state = [memory.struct(state, record), 0] if state else []
        self._fresh = np.array(memory.words, np.int32)
        self._memory = self._fresh.copy()

    def start_from(self, state: Struct) -> None:
        """Makes this the state now, and after every restart."""
        self.write_state(state)
        self._fresh = self._memory.copy()

    def restart(self) -> None:
        self._memory[:] = self._fresh

    def read_state(self, state: Struct) -> None:
        """Fills a struct that `new` has made."""
        for struct, name, words in self._members(state, self._state[0]):
            values = getattr(struct, name)
            if isinstance(values, int):
                setattr(struct, name, int(words[0]))
            else:
                np.asarray(values)[:] = words

    def write_state(self, state: Struct) -> None:
        for struct, name, words in self._members(state, self._state[0]):
            words[:] = np.asarray(getattr(struct, name))

    def _members(self, struct: Struct, address: int) -> Iterator[tuple[Struct, str, Int32]]:
        """Each number or array within a struct, with the words that hold it here."""
        offsets = member_offsets(type(struct))[0]
        for name, slot in slots(type(struct)).items():
            place, value = address + offsets[name], getattr(struct, name)
            if isinstance(value, Struct):
                yield from self._members(value, place)
            else:
                first = int(self._memory[place]) if isinstance(slot.length, str) else place
                yield struct, name, self._memory[first : first + (1 if slot.length is None else len(value))]

    def copy(self) -> "HostFunction":
        twin = copy(self)
        twin._memory = self._memory.copy()
        return twin

    def __call__(self, *arguments: np.ndarray, scores: Int32 | None = None) -> Int32:
        """Returns each row's result. Every argument has a row for each call, of 32-bit numbers.

        A row of `scores` gets what `report_score` is told in that call.
        """
        rows = len(arguments[0])
        results = np.empty(rows, np.int32)
        base = self._memory.ctypes.data

        def stream(values: np.ndarray) -> list[int]:
            assert values.itemsize == _WORD and values.flags.c_contiguous and len(values) == rows
            return [(values.ctypes.data - base) // _WORD, values[0].size]

        if rows:
            words = stream(results) + ([self._unwanted_scores, 0] if scores is None else stream(scores))
            words += self._state + [word for values in arguments for word in stream(values)]
            streams = np.array(words, np.int64)
            self._code(base, streams.ctypes.data, rows)
        return results


def words(values: np.ndarray, kind: type[np.int32 | np.float32] = np.int32) -> np.ndarray:
    """An array in the form that a `HostFunction` takes."""
    return np.require(values, kind, ["C", "A"])


def struct_rows(kind: type[Struct], rows: int) -> Int32:
    """Room for one struct on each row. Its arrays must have fixed lengths."""
    return np.zeros((rows, member_offsets(kind)[1]), np.int32)


def struct_columns(kind: type[Struct], rows: Int32) -> dict[str, np.ndarray]:
    """Each member of `struct_rows`, in its own type."""
    offsets = member_offsets(kind)[0]
    members, columns = {}, {}
    for name, slot in slots(kind).items():
        first = offsets[name]
        members[name] = rows[:, first if slot.length is None else slice(first, first + int(slot.length))]
        columns[name] = np.empty(members[name].shape, slot.kind)
    for start in range(0, len(rows), _ROWS_IN_CACHE):
        some = slice(start, start + _ROWS_IN_CACHE)
        for name, column in columns.items():
            column[some] = members[name][some]
    return columns


@cache
def _compiled(function: Callable[..., Any]) -> tuple[Callable[[int, int, int], None], Layout]:
    source = HostSource(FrontEnd().program({function: ()}))
    return load(source.text), source.layout


class _Memory:
    """Fills in the header, and lays out what it points to."""

    def __init__(self, layout: Layout, tables: Tables) -> None:
        self.words = [0] * len(layout.header)
        for place, entry in enumerate(layout.header):
            if isinstance(entry, Column):
                self.words[place] = tables.integers(ROOT, entry)[0]
            elif isinstance(entry, Table):
                self.words[place] = len(self.words)
                columns = [tables.integers(entry, column) for column in layout.columns[entry]]
                self.words += [value for row in zip(*columns, strict=True) for value in row]
            else:
                kind, source = entry[1].variable.type, entry[1].source
                if isinstance(kind, ArrayType):
                    self.words[place] = self.array(tables.integers(ROOT, source)[0])
                elif issubclass(kind, Struct):
                    self.words[place] = self.struct(kind, follow(tables.root, source.path))

    def array(self, length: int) -> int:
        """The word before an array holds its length."""
        self.words += [length, *[0] * length]
        return len(self.words) - length

    def struct(self, kind: type[Struct], record: object) -> int:
        address = len(self.words)
        self.words += [0] * member_offsets(kind)[1]
        self._add_arrays(address, kind, record)
        return address

    def _add_arrays(self, address: int, kind: type[Struct], record: object) -> None:
        for name, slot in slots(kind).items():
            place = address + member_offsets(kind)[0][name]
            if issubclass(slot.kind, Struct):
                self._add_arrays(place, slot.kind, follow(record, slot.record))
            elif isinstance(slot.length, str):
                self.words[place] = self.array(length_of(slot, record))
