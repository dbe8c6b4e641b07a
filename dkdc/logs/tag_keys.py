"""Numbers and names the tags of a log with a row for each reading, as they are met."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import polars as pl

from dkdc.data.dataset import Tag
from dkdc.logs.limits import check_width
from dkdc.logs.names import column_names, key, match, tidy

_JOINT = "\x1f"
"""Stands between the cells that name a tag."""
_LOGGERS_OWN = re.compile(r"(\$\w+\$)?")
"""A row with no name is no reading, and nor is one of a logger's own events, such as $RT_OFF$."""


class TagKeys:
    def __init__(self, where: str) -> None:
        self._where = where
        self._tags: dict[tuple[str, ...], int] = {}
        self._spellings: dict[str, int | None] = {}

    def __len__(self) -> int:
        return len(self._tags)

    def numbers(self, keys: pl.DataFrame) -> pl.Series:
        """From the cells that name each row's tag, its own name last. Null where they name none."""
        cells = pl.all().cast(pl.String).fill_null("")
        text = keys.select(pl.concat_str(cells, separator=_JOINT) if keys.width > 1 else cells).to_series()
        codes = text.cast(pl.Enum(list(self._spellings)), strict=False)
        if codes.has_nulls():
            for spelling in text.filter(codes.is_null()).unique(maintain_order=True):
                self._spellings[spelling] = self._number(spelling)
            codes = text.cast(pl.Enum(list(self._spellings)))
        return pl.Series(list(self._spellings.values()), dtype=pl.UInt16).gather(codes.to_physical())

    def names(self, known: Sequence[Tag]) -> list[str]:
        """A tag's own name, or its owners' and its own where only that tells it from another."""
        shared = set.intersection(*(set(cells[:-1]) for cells in self._tags))
        uses = Counter(cells[-1] for cells in self._tags)
        full = {
            cells: ".".join([*(cell for cell in cells[:-1] if cell and cell not in shared), cells[-1]])
            for cells in self._tags
        }
        in_use = set(match([tag.name for tag in known], full.values()).values())
        return column_names(
            [whole if uses[cells[-1]] > 1 or whole in in_use else cells[-1] for cells, whole in full.items()]
        )

    def alike(self) -> list[list[int]]:
        """The groups of tags whose names differ only in letter case or spacing."""
        groups: dict[tuple[str, ...], list[int]] = {}
        for cells, number in self._tags.items():
            groups.setdefault(tuple(map(key, cells)), []).append(number)
        return [group for group in groups.values() if len(group) > 1]

    def merge(self, into: Mapping[int, int]) -> None:
        """From now on, these tags are spellings of those others. It numbers all tags anew."""
        kept = [cells for cells, number in self._tags.items() if number not in into]
        numbers = {self._tags[cells]: number for number, cells in enumerate(kept)}
        self._tags = {cells: number for number, cells in enumerate(kept)}
        self._spellings = {
            text: None if old is None else numbers[into.get(old, old)]
            for text, old in self._spellings.items()
        }

    def _number(self, spelling: str) -> int | None:
        # A workbook holds the number 7 as 7.0.
        cells = tuple(re.sub(r"^(\d+)\.0$", r"\1", tidy(cell)) for cell in spelling.split(_JOINT))
        if _LOGGERS_OWN.fullmatch(cells[-1]):
            return None
        number = self._tags.setdefault(cells, len(self._tags))
        check_width(self._where, len(self._tags))
        return number
