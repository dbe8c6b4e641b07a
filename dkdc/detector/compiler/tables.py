"""A detector's records as tables of integers. A table has only the columns that the scan reads."""

from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, Literal

from dkdc.detector.scan.language import follow

Path = tuple[str, ...]


@dataclass(frozen=True)
class Table:
    """The items of one tuple or array, from every row of the parent table in turn."""

    parent: "Table | None" = None
    path: Path = ()
    is_optional: bool = False
    """Whether it holds an optional record instead. Row 0 then stands for none, and equals share a row."""

    @property
    def full_path(self) -> Path:
        return (*self.parent.full_path, *self.path) if self.parent else ()


ROOT = Table()
"""Has one row: the record that the scan is given."""


@dataclass(frozen=True)
class Column:
    path: Path
    """The attributes that lead to it from a row's record."""
    kind: Literal["value", "present", "number", "first", "count"] = "value"
    """`present` says whether an optional record is there, and `number` is its row in a table of its own.

    `first` and `count` find a tuple's rows.
    """


class Tables:
    def __init__(self, root: object) -> None:
        self.root = root
        self._records: dict[Table, list[Any]] = {ROOT: [root]}
        self._values: dict[tuple[Table, Column], list[int | None]] = {}

    def records(self, table: Table) -> list[Any]:
        if table not in self._records:
            assert table.parent
            held = (follow(owner, table.path) for owner in self.records(table.parent))
            found = [own for own in held if own is not None]
            rows = [None, *dict.fromkeys(found)] if table.is_optional else chain.from_iterable(found)
            self._records[table] = list(rows)
        return self._records[table]

    def values(self, table: Table, column: Column) -> list[int | None]:
        """One for each row; None where an optional record on the way is absent."""
        if (table, column) not in self._values:
            found = [follow(record, column.path) for record in self.records(table)]
            self._values[table, column] = _as_integers(found, column)
        return self._values[table, column]

    def integers(self, table: Table, column: Column) -> list[int]:
        return [value or 0 for value in self.values(table, column)]

    def distinct(self, table: Table, path: Path) -> int:
        """How many different records the rows have there."""
        return len(self.records(Table(table, path, is_optional=True))) - 1


def _as_integers(found: list[Any], column: Column) -> list[int | None]:
    if column.kind == "value":
        return [None if value is None else int(value) for value in found]
    if column.kind == "present":
        return [int(value is not None) for value in found]
    if column.kind == "number":
        numbers = {value: number for number, value in enumerate(dict.fromkeys([None, *found]))}
        return [numbers[value] for value in found]
    counts = [0 if group is None else len(group) for group in found]
    firsts = list(accumulate(counts, initial=0))[:-1]
    return [*(counts if column.kind == "count" else firsts)]
