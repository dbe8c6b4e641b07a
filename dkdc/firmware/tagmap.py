"""The tag map as people edit it: a sheet with a row for each tag."""

import csv
import difflib
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import get_args

from dkdc.base import csv_text
from dkdc.base.errors import DkdcError
from dkdc.base.output import replace_file
from dkdc.base.progress import unheard
from dkdc.data.dataset import Tag
from dkdc.firmware.map_addresses import ADDRESSES, Numbering, read_address
from dkdc.firmware.map_columns import Columns, Row, is_header
from dkdc.firmware.map_rows import Gain, read_place
from dkdc.firmware.places import Place, Table
from dkdc.logs import names
from dkdc.logs.sheets import sheets_of
from dkdc.records.ranges import TagRanges

COLUMNS = ("tag", "unit", "address", "type", "order", "scale", "offset", "no_reading")

_MOST_PROBLEMS = 10
"""More would scroll the first, which is often the cause of the rest, off the screen."""
_HEADER_LINES = 50
"""The header is looked for this far down, below any title block."""


@dataclass(frozen=True)
class TagMap:
    """A tag map's file, with what it cannot settle itself. The fields are the options of the same names."""

    path: Path | str
    addresses: Numbering | None = None
    """How a plain number counts: as on the "wire", "from-1", or as a "reference" such as 40001."""
    gain: Gain | None = None
    """Whether a column named gain "multiplies" or "divides" the raw value."""

    def __post_init__(self) -> None:
        for given, choices in ((self.addresses, get_args(Numbering)), (self.gain, get_args(Gain))):
            if given not in (None, *choices):
                raise DkdcError(
                    f"{given!r} is no way to read a tag map. Choose one of: {', '.join(choices)}."
                )


MapSource = TagMap | Path | str


def write_template(out: Path, tags: Sequence[Tag], ranges: TagRanges, start: str | None) -> None:
    if out.exists():
        raise DkdcError(f"{out} exists, so it is left alone. Check it with --map, or choose another --out.")
    if out.suffix.lower() != ".csv":
        raise DkdcError(
            f"The template is a CSV file, so name it {out.stem}.csv. A spreadsheet can save it as xlsx."
        )
    notes = [
        ", ".join(f"{number} is {text}" for number, text in enumerate(tag.categories))
        or f"in training: {ranges.describe(index)}"
        for index, tag in enumerate(tags)
    ]
    replace_file(out, template(tags, notes, start))


def template(tags: Sequence[Tag], notes: Sequence[str], start: str | None = None) -> bytes:
    """A map to fill in. From a `start` address, the tags are floats that follow one another."""
    table, first = (Table.HOLDING_REGISTERS, 0) if start is None else _start(start, len(tags))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow((*COLUMNS, "note"))
    for index, (tag, note) in enumerate(zip(tags, notes, strict=True)):
        address = "" if start is None else table.reference(first + 2 * index)
        writer.writerow(
            (csv_text.protect(tag.name), 1, address, "float32", "ABCD", 1, 0, "", csv_text.protect(note))
        )
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel misreads letters beyond ASCII


def read_tag_map(
    source: MapSource, tags: Sequence[Tag], notify: Callable[[str], object] = unheard
) -> tuple[Place, ...]:
    """Each tag's place, in the detector's order. Rows for other tags are passed over.

    `notify` is told what was assumed.
    """
    tag_map = source if isinstance(source, TagMap) else TagMap(source)
    path = Path(tag_map.path)
    known = {names.key(tag.name): tag.name for tag in tags} | {tag.name: tag.name for tag in tags}

    def tag_named(written: str) -> str | None:
        forms = [csv_text.restore(written), written]
        return next((known[form] for form in (*forms, *map(names.key, forms)) if form in known), None)

    header, cells = _rows_by_line(path)
    columns = Columns(header, list(cells.values()), lambda text: tag_named(text) is not None, str(path))
    rows = {line: columns.row(row) for line, row in cells.items()}
    places: dict[str, Place] = {}
    lines: dict[str, int] = {}
    problems, strangers = [], []
    for line, row in rows.items():
        name = tag_named(row["tag"])
        if name is None:
            strangers.append(row["tag"])
        elif lines.setdefault(name, line) != line:
            problems.append(f"row {line}: {name!r} is in row {lines[name]} too; delete one")
        else:
            try:
                places[name] = read_place(name, row, tag_map.addresses, tag_map.gain)
            except DkdcError as problem:
                problems.append(f"row {line}, {name!r}: {problem}")
    problems += [_absence(tag.name, strangers) for tag in tags if tag.name not in lines]
    problems += _overlaps(list(places.values()))
    if problems:
        shown = problems[:_MOST_PROBLEMS]
        if len(problems) > len(shown):
            shown.append(f"and {len(problems) - len(shown)} more")
        raise DkdcError("\n  ".join([f"The tag map {path} needs mending:", *shown]))
    for note in _assumptions(tag_map, columns, {place: rows[lines[name]] for name, place in places.items()}):
        notify(note)
    return tuple(places[tag.name] for tag in tags)


def _rows_by_line(path: Path) -> tuple[list[str], dict[int, list[str]]]:
    """The header, and the rows below it, each as wide."""
    if not path.is_file():
        raise DkdcError(f"There is no tag map {path}. `dkdc tagmap` writes one to fill in.")
    openings = ((cells, line) for cells in sheets_of(path) for line, _ in enumerate(cells[:_HEADER_LINES], 1))
    for cells, line in openings:
        header = list(map(names.tidy, cells[line - 1]))
        if is_header(header):
            rows = list(enumerate(cells[line:], line + 1))
            if long := [number for number, row in rows if len(row) > len(header)]:
                raise DkdcError(
                    f"Row {long[0]} of {path} has more cells than the header. Write 0.1, not 0,1."
                )
            return header, {
                number: [*map(names.tidy, row), *[""] * (len(header) - len(row))] for number, row in rows
            }
    raise DkdcError(
        f"{path} has no header with tag, address and type. `dkdc tagmap` writes a map to start from."
    )


def _assumptions(tag_map: TagMap, columns: Columns, rows: dict[Place, Row]) -> Iterator[str]:
    if columns.passed_over:
        yield f"Passed over the columns {names.listed(columns.passed_over)}."
    if tag_map.addresses is None and any(row["address"] == str(place.address) for place, row in rows.items()):
        yield "The addresses are taken as on the wire. If the vendor counts from 1, give --addresses from-1."
    if any(
        place.type.endswith("32") and not (row["order"] or row["word order"]) for place, row in rows.items()
    ):
        yield "Where no order is given, the high word comes first (ABCD). Check it with `dkdc watch`."


def _start(text: str, tags: int) -> tuple[Table, int]:
    table, address = read_address(text, "float32")
    if table.holds_bits or address + 2 * tags > ADDRESSES:
        raise DkdcError(f"{tags} floats do not fit from {text} on. Start at a register, such as 40001.")
    return table, address


def _absence(name: str, strangers: Sequence[str]) -> str:
    alike = difflib.get_close_matches(name, strangers[:2000], 1)
    return f"{name!r} has no row" + (f"; is {alike[0]!r} meant for it?" if alike else "; add one")


def _overlaps(places: Sequence[Place]) -> list[str]:
    ordered = sorted(places, key=lambda place: (place.unit, place.table, place.address, place.type))
    return [
        f"{a.tag!r} and {b.tag!r} share {b.table.reference(b.address)}; a 32-bit value takes two registers"
        for a, b in pairwise(ordered)
        if (a.unit, a.table) == (b.unit, b.table) and a.address < b.address < a.end
    ] + [
        f"{a.tag!r} and {b.tag!r} are both {a.table.reference(a.address)}; give each its own address"
        for a, b in pairwise(ordered)
        if (a.unit, a.table, a.address) == (b.unit, b.table, b.address)
        and (a.type == b.type or a.end != b.end or a.end - a.address > 1)
    ]
