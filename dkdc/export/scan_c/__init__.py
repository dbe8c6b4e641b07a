"""The scan printed as C: the encoder's file, the scan's file, and the types for the header."""

from dataclasses import replace
from functools import cached_property
from importlib.resources import files
from math import ceil

from dkdc.detector.compiler.device import device_scan
from dkdc.detector.compiler.expressions import Form
from dkdc.detector.compiler.longest_path import most_operations
from dkdc.detector.compiler.program import (
    Allocate,
    ArrayType,
    Cell,
    Command,
    For,
    Function,
    Node,
    Operation,
    Variable,
    While,
    walk,
)
from dkdc.detector.compiler.pruning import reached
from dkdc.detector.compiler.tables import Column, Table
from dkdc.detector.detector import Detector
from dkdc.detector.saved_state import SavedState
from dkdc.detector.scan import levels as levels_source
from dkdc.detector.scan import step as step_source
from dkdc.detector.scan.language import Struct, follow
from dkdc.detector.scan.step import State
from dkdc.detector.scan.verdict import Verdict
from dkdc.export.c_text import render
from dkdc.export.header import tag_constants
from dkdc.export.options import ExportOptions, Files
from dkdc.export.scan_c.expressions import Expressions, about_a_middle, number
from dkdc.export.scan_c.flash import operations
from dkdc.export.scan_c.functions import FunctionPrinter
from dkdc.export.scan_c.layout import trailing
from dkdc.export.scan_c.structs import Structs
from dkdc.export.scan_c.tables import CTable

_ENCODER_NAMES = {
    "read_and_screen": "read_and_screen",
    "read": "read",
    "make_used_codes": "used_codes",
    "make_all_codes": "codes",
    "encode": "encode",
    "reading_bits": "reading_bits",
}
_SCAN_NAMES = {name: name for name in ("init", "skip", "maintain", "step", "expected_bits")}
_PUBLIC_NAMES = _ENCODER_NAMES | _SCAN_NAMES | {"invoke": "invoke"}
"""From the scan's name for a function to that in the C interface, less the prefix."""
_BYTES_TO_AN_OPERATION = {"thumb2": 3.5, "dsp": 3.5, "helium": 3.5, "thumb1": 4.0}
_BYTES_ELSEWHERE, _BYTES_IN_RISCV_LOOPS = 5.0, 4.1
"""Set a little above the most that compilers took on random detectors. A test holds them to it."""
_CYCLES_TO_AN_OPERATION = {"thumb2": 1.0, "dsp": 1.0, "helium": 1.0}
_CYCLES_ELSEWHERE = 1.2
"""A quarter above the longest paths through random detectors, as compiled. A test holds them to it."""
_ROUNDED_TO = 100


class PrintedScan:
    def __init__(self, detector: Detector, options: ExportOptions) -> None:
        self._detector, self._options = detector, options
        self._for_speed = options.optimize == "speed"
        speed: Form = "thumb1 speed" if options.core.instructions == "thumb1" else "speed"
        self._form: Form = speed if self._for_speed else "loops"
        self._scan = device_scan(detector, self._form)
        self._structs = Structs(self._scan, options.prefix)

    def public_types(self) -> dict[str, str]:
        """The typedefs for the header."""
        verdict = self._structs.definitions(Verdict, None)[Verdict]
        return {"verdict_type": verdict, "state_types": "\n\n".join(self._state_types.values())}

    def sources(self) -> Files:
        prefix = self._options.prefix
        return {
            f"{prefix}_encoder.c": self._source(_ENCODER_NAMES, levels_source.__doc__),
            f"{prefix}_scan.c": self._source(_SCAN_NAMES, step_source.__doc__),
        }

    @property
    def saved_state(self) -> SavedState:
        return SavedState(self._detector, self._scan)

    def most_cycles(self) -> int:
        """No `step` takes more when compiled with -O2 or -Os, with no wait states.

        On a core whose cycles are not estimated, it counts instructions.
        """
        each = _CYCLES_TO_AN_OPERATION.get(self._options.core.instructions, _CYCLES_ELSEWHERE)
        return ceil(each * most_operations(self._detector, self._scan) / _ROUNDED_TO) * _ROUNDED_TO

    def flash_bound(self) -> int:
        """Bytes of flash that `sources` will not exceed when compiled with -O2 or -Os."""
        size = _BYTES_TO_AN_OPERATION.get(self._options.core.instructions, _BYTES_ELSEWHERE)
        if self._options.core.is_riscv and self._options.optimize == "size":
            size = _BYTES_IN_RISCV_LOOPS
        flash = 0
        for entries in (_ENCODER_NAMES, _SCAN_NAMES):
            functions = self._functions(entries)
            whole = [own for own in functions if own.name in entries or "noinline" in own.marks]
            flash += round(size * operations(self._scan, whole))
            flash += sum(table.size for table in self._tables(functions).values())
        return flash

    @cached_property
    def _state_types(self) -> dict[type[Struct], str]:
        return self._structs.definitions(State, self._detector)

    def _functions(self, entries: dict[str, str]) -> list[Function]:
        functions = self._scan.program.functions
        functions = {
            name: replace(own, body=()) if "primitive" in own.marks else own
            for name, own in functions.items()
        }
        elsewhere = tuple(name for name in _PUBLIC_NAMES if name not in entries)
        own = tuple(name for name in entries if name in functions)
        return [functions[name] for name in reached(functions, own, stop_at=elsewhere)]

    def _tables(self, functions: list[Function]) -> dict[Table, CTable]:
        nodes = _nodes(functions)
        columns: dict[Table, dict[Column, None]] = {}
        for node in nodes:
            if isinstance(node, Cell):
                columns.setdefault(node.table, {})[node.column] = None
        taken = {node.name for node in nodes if isinstance(node, Variable)} | {own.name for own in functions}
        tables = {}
        for table, used in columns.items():
            name = table.path[-1]
            if name in taken or table.is_optional or Column(()) in used:
                name = "_".join(table.full_path[-2:])
            while name in taken:
                name += "_table"
            taken.add(name)
            tables[table] = CTable(name, self._scan.tables, table, list(used), is_seldom_read=self._for_speed)
        return tables

    def _source(self, entries: dict[str, str], summary: str | None) -> bytes:
        prefix, functions = self._options.prefix, self._functions(entries)
        tables = self._tables(functions)
        public = {name: f"{prefix}_{own}" for name, own in _PUBLIC_NAMES.items()}
        expressions = Expressions(
            prefix, tag_constants(self._detector, prefix), tables, self._structs, public
        )
        code = [
            FunctionPrinter(function, expressions, self._scan.tables, self._form).text()
            for function in functions
            if "primitive" not in function.marks
        ]
        definitions = [
            line
            for name, own in expressions.constants.items()
            for line in trailing(f"#define {name} {_literal(name, own.value)}", own.meaning)
        ]
        sections = [
            "\n".join(definitions),
            *("\n".join(table.lines(self._scan.tag_names)) for table in tables.values()),
            *self._local_types(functions),
            *_primitives(functions, for_speed=self._for_speed),
            *code,
        ]
        return render("printed.c.j2", prefix, summary=summary or "", sections=filter(None, sections))

    def _local_types(self, functions: list[Function]) -> list[str]:
        found: dict[type[Struct], str] = {}
        for node in _nodes(functions):
            if isinstance(node, Allocate):
                kind = node.variable.type
                if not isinstance(kind, ArrayType) and issubclass(kind, Struct):
                    found |= self._structs.definitions(kind, follow(self._detector, node.source.path))
        return [text for kind, text in found.items() if kind not in self._state_types]


def _nodes(functions: list[Function]) -> list[Node]:
    return [node for own in functions for node in walk(own.body)]


def _primitives(functions: list[Function], *, for_speed: bool) -> list[str]:
    """The hand-written C for the primitives that these functions use."""
    names = [own.name for own in functions if "primitive" in own.marks]
    if for_speed and any("compact" in own.marks for own in functions):
        names.append("compact")
    for node in _nodes(functions):
        match node:
            case Operation("outside" | "times" | "bits_of" as name) | Command("clear" as name):
                names.append(name)
            case For() | While():
                names.append("rolled")
            case Cell() if about_a_middle(node):
                names.append("pinned")
    folder = files("dkdc_export") / "primitives"
    return [(folder / f"{name}.c").read_text(encoding="utf-8").rstrip() for name in dict.fromkeys(names)]


def _literal(name: str, value: int) -> str:
    is_bit_pattern = name.endswith(("_MASK", "_BITS")) and value > 0xFF
    return f"0x{value:X}" if is_bit_pattern else f"({number(value)})" if value < 0 else str(value)
