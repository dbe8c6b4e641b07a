"""What the front end knows of the detector's records while it reads the scan."""

import typing
from dataclasses import dataclass, is_dataclass
from typing import Any

from dkdc.detector.compiler.folding import ZERO, operate
from dkdc.detector.compiler.program import Cell, Constant, Expression
from dkdc.detector.compiler.source import attribute_meaning, attribute_type
from dkdc.detector.compiler.tables import ROOT, Column, Path, Table, Tables

_RARE = 1 / 3
"""To keep rows short, optional records get their own table if it needs at most this share as many rows."""


@dataclass(frozen=True)
class Record:
    """The record at the end of `path` from one row of a table."""

    kind: type
    table: Table = ROOT
    row: Expression = ZERO
    path: Path = ()


@dataclass(frozen=True)
class Rows:
    """A tuple of records or of integers, or an array."""

    kind: type
    table: Table
    first: Expression
    count: Expression


class Records:
    """Looks into records. Without tables nothing is known, and the program serves every detector."""

    def __init__(self, tables: Tables | None) -> None:
        self.tables = tables

    def attribute(self, record: Record, name: str) -> Record | Rows | Expression:
        hint, path = attribute_type(record.kind, name), (*record.path, name)
        if isinstance(hint, type) and is_dataclass(hint):
            if self._is_rare(record.table, path):
                number = self._cell(record, Column(path, "number"))
                return Record(hint, Table(record.table, path, is_optional=True), number)
            return Record(hint, record.table, record.row, path)
        if isinstance(hint, type) and issubclass(hint, int):
            return self._cell(record, Column(path), attribute_meaning(record.kind, name))
        kind = typing.get_args(hint)[0] if typing.get_origin(hint) is tuple else int
        first = ZERO if record.table == ROOT else self._cell(record, Column(path, "first"))
        return Rows(kind, Table(record.table, path), first, self._cell(record, Column(path, "count")))

    def is_present(self, record: Record) -> Expression:
        if record.table.is_optional and not record.path:
            return operate("!=", record.row, ZERO)
        return self._cell(record, Column(record.path, "present"))

    def item(self, rows: Rows, index: Expression) -> Record | Expression:
        return self.row(rows, operate("+", rows.first, index))

    def row(self, rows: Rows, row: Expression) -> Record | Expression:
        record = Record(rows.kind, rows.table, row)
        return record if is_dataclass(rows.kind) else self._cell(record, Column(()))

    def known(self, record: Record) -> Any:
        assert self.tables and isinstance(record.row, Constant)
        return self.tables.records(record.table)[record.row.value]

    def _is_rare(self, table: Table, path: Path) -> bool:
        if self.tables is None or table == ROOT:
            return False
        return 0 < self.tables.distinct(table, path) <= _RARE * len(self.tables.records(table))

    def _cell(self, record: Record, column: Column, meaning: str = "") -> Expression:
        if self.tables is None:
            return Cell(record.table, column, record.row)
        values = self.tables.values(record.table, column)
        if isinstance(record.row, Constant):
            values = values[record.row.value : record.row.value + 1]
        choices = {value for value in values if value is not None}
        if len(choices) > 1:
            return Cell(record.table, column, record.row, range(min(choices), max(choices) + 1))
        value = choices.pop() if choices else 0
        if record.table == ROOT:
            return Constant(value, _constant_name(column), meaning, column=column)
        return Constant(value, is_tag=holds_tags(column))


def holds_tags(column: Column) -> bool:
    return column.kind == "value" and column.path[-1:] == ("tag",)


def _constant_name(column: Column) -> str:
    suffix = () if column.kind == "value" else (column.kind,)
    return "_".join((*column.path[-2:], *suffix)).upper()
