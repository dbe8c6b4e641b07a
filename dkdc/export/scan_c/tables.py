"""A detector's constants as C tables, each with only the columns that are read, in the narrowest types."""

from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass, replace
from inspect import getdoc

import numpy as np

from dkdc.detector.compiler.front_end import label_of
from dkdc.detector.compiler.source import attribute_meaning, attribute_type
from dkdc.detector.compiler.tables import ROOT, Column, Table, Tables
from dkdc.detector.scan.language import Storage, values_of
from dkdc.export.c_text import comment, rows
from dkdc.export.scan_c.layout import (
    INDENT,
    WIDTH,
    block_comment,
    identifier,
    indented,
    snake_case,
    trailing,
    type_name,
)

_TYPES = (np.uint8, np.int8, np.uint16, np.int16, np.int32)
_BYTE_BITS, _WORD_BITS = 8, 32
_WORTH_PACKING = 0.75
"""Bit-fields are slower to read, so they must shrink a row to this share of its size."""
_WORTH_PACKING_ALL = 64
"""Bytes. A smaller gain goes to the longer code that reads the bit-fields."""


@dataclass(frozen=True)
class _Field:
    column: Column
    values: list[int]
    storage: Storage
    bits: int
    is_packed: bool = False
    unit: int = _WORD_BITS
    """The bits of the integer that holds a bit-field."""


def field_name(column: Column) -> str:
    path = "_".join(column.path)
    return {"value": identifier(path), "present": f"has_{path}"}.get(column.kind, f"{path}_{column.kind}")


class CTable:
    def __init__(
        self, name: str, tables: Tables, table: Table, columns: Sequence[Column], *, is_seldom_read: bool
    ) -> None:
        """Code for speed has its constants in place on the usual path, so it seldom reads a table."""
        self.name, self.row_type = name, f"{name}_entry"
        self._tables, self._table, self._records = tables, table, tables.records(table)
        fields = [_narrowest(column, tables.integers(table, column)) for column in columns]
        self._fields = _packed(sorted(fields, key=lambda own: -own.bits))
        if is_seldom_read:
            tight = _all_packed(fields)
            size = _row_bytes(tight) * len(self._records)
            if size <= min(_WORTH_PACKING * self.size, self.size - _WORTH_PACKING_ALL):
                self._fields = tight

    @property
    def record_name(self) -> str:
        """Empty for a table of bare numbers."""
        return snake_case(type(self._records[-1]).__name__) if is_dataclass(self._records[-1]) else ""

    @property
    def size(self) -> int:
        return _row_bytes(self._fields) * len(self._records)

    def storage(self, column: Column) -> Storage:
        return next(own.storage for own in self._fields if own.column == column)

    def lines(self, tag_names: Sequence[str]) -> list[str]:
        count = len(self._records)
        if not is_dataclass(self._records[-1]):
            (only,) = self._fields
            opening = f"static const {type_name(only.storage)} {self.name}[{count}] = {{"
            return [*block_comment(self._meaning()), opening, rows(only.values), "};"]
        members = [line for own in self._fields for line in self._member(own)]
        is_nested = self._table.parent != ROOT and not self._table.is_optional
        return [
            *block_comment(f"{summary_of(type(self._records[-1]))}\n{self._meaning()}".strip()),
            "typedef struct {",
            *indented(members),
            f"}} {self.row_type};",
            "",
            f"static const {self.row_type} {self.name}[{count}] = {{",
            *indented(self._rows_by_owner(tag_names) if is_nested else self._rows(tag_names)),
            "};",
        ]

    def _meaning(self) -> str:
        assert self._table.parent
        owner = type(self._tables.records(self._table.parent)[-1])
        return meaning_at(owner, self._table.path)

    def _member(self, own: _Field) -> list[str]:
        name = field_name(own.column)
        holder = "uint8_t" if own.unit == _BYTE_BITS else "signed" if min(own.values) < 0 else "unsigned"
        code = f"{holder} {name} : {own.bits};" if own.is_packed else f"{type_name(own.storage)} {name};"
        is_value = own.column.kind == "value"
        return trailing(code, meaning_at(type(self._records[-1]), own.column.path) if is_value else "")

    def _rows(self, tag_names: Sequence[str]) -> list[str]:
        widths = [max(len(str(value)) for value in own.values) for own in self._fields]
        lines = []
        for row, record in enumerate(self._records):
            cells = (f"{own.values[row]:{width}}" for own, width in zip(self._fields, widths, strict=True))
            lines.append(f"{{{', '.join(cells)}}}, {_caption(row, record, tag_names)}")
        return lines

    def _rows_by_owner(self, tag_names: Sequence[str]) -> list[str]:
        parent, path = self._table.parent, self._table.path
        assert parent
        firsts, counts = (self._tables.integers(parent, Column(path, kind)) for kind in ("first", "count"))
        lines = []
        for number, owner in enumerate(self._tables.records(parent)):
            if counts[number]:
                lines += [_caption(number, owner, tag_names), ""]
            for row in range(firsts[number], firsts[number] + counts[number]):
                cells = f"{{{', '.join(str(own.values[row]) for own in self._fields)}}},"
                if len(lines[-1]) + len(cells) >= WIDTH - len(INDENT):
                    lines.append("")
                lines[-1] = f"{lines[-1]} {cells}".lstrip()
        return lines


def _caption(row: int, record: object, tag_names: Sequence[str]) -> str:
    if record is None:
        return f"/* {row}: none */"
    label = label_of(record, tag_names) or (tag_names[record.tag] if hasattr(record, "tag") else "")
    return f"/* {row}: {comment(label)} */" if label else f"/* {row} */"


def summary_of(kind: type) -> str:
    """A dataclass with no docstring is given its signature for one."""
    text = getdoc(kind) or ""
    return "" if text.startswith(f"{kind.__name__}(") else text


def meaning_at(kind: type, path: Sequence[str]) -> str:
    for name in path[:-1]:
        kind = attribute_type(kind, name)
    return attribute_meaning(kind, path[-1])


def _narrowest(column: Column, values: list[int]) -> _Field:
    for storage in _TYPES:
        if min(values) in values_of(storage) and max(values) in values_of(storage):
            return _Field(column, values, storage, np.iinfo(storage).bits)
    raise OverflowError(f"The constant {'.'.join(column.path)} does not fit 32 bits.")


def _packed(fields: list[_Field]) -> list[_Field]:
    """Makes bit-fields of the narrowest columns, as few as will make the rows shorter."""
    small = [own for own in fields if own.storage is np.uint8]
    small.sort(key=lambda own: max(own.values).bit_length())
    best = fields
    for chosen in (small[:number] for number in range(2, len(small) + 1)):
        packed = [replace(own, bits=max(own.values).bit_length(), is_packed=True) for own in chosen]
        trial = [*(own for own in fields if own not in chosen), *packed]
        if _row_bytes(trial) <= _WORTH_PACKING * _row_bytes(best):
            best = trial
    return best


def _all_packed(fields: list[_Field]) -> list[_Field]:
    """Bit-fields. They are widened to whole bytes, which are quicker to read, if the row grows no longer."""
    tight = [replace(own, bits=_bits_for(own.values), is_packed=True) for own in fields]
    if sum(own.bits for own in tight) <= _BYTE_BITS and all(own.storage is np.uint8 for own in tight):
        return [replace(own, unit=_BYTE_BITS) for own in tight]
    in_bytes = [replace(own, bits=_whole_bytes(own.bits)) for own in tight]
    return min(_in_words(in_bytes), _in_words(tight), key=_row_bytes)


def _whole_bytes(bits: int) -> int:
    """But never a whole word: C would then do the field's sums as unsigned."""
    rounded = bits + -bits % _BYTE_BITS
    return rounded if rounded < _WORD_BITS else bits


def _in_words(fields: list[_Field]) -> list[_Field]:
    """Each goes in the first word that has room. The widest goes at the top, where one shift reads it."""
    words: list[list[_Field]] = [[] for _ in fields]
    for own in sorted(fields, key=lambda own: -own.bits):
        roomy = (word for word in words if sum(other.bits for other in word) + own.bits <= _WORD_BITS)
        next(roomy).append(own)
    return [own for word in words for own in reversed(word)]


def _bits_for(values: list[int]) -> int:
    """With a sign bit if any is negative."""
    size = max((value if value >= 0 else ~value).bit_length() for value in values)
    return size + 1 if min(values) < 0 else max(size, 1)


def _row_bytes(fields: Sequence[_Field]) -> int:
    """As the Arm and RISC-V ABIs lay a struct out. No bit-field crosses from one word to the next."""
    bits = 0
    for own in fields:
        if bits % _WORD_BITS + own.bits > _WORD_BITS:
            bits += -bits % _WORD_BITS
        bits += own.bits
    alignment = fields[-1].unit if fields[-1].is_packed else fields[0].bits
    return (bits + -bits % alignment) // 8
