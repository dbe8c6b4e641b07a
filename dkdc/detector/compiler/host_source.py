"""Prints a program as Python for numba, over one flat memory of 32-bit words.

Every array and struct is the address of its first word. The memory starts with a header, whose cells
hold the root record's constants and the addresses of the tables and of the local arrays and structs.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import cast

from dkdc.detector.compiler.program import (
    Allocate,
    Assign,
    Block,
    Call,
    Cell,
    Command,
    Constant,
    Element,
    Evaluate,
    Expression,
    For,
    Function,
    If,
    Member,
    Operation,
    Program,
    Return,
    Statement,
    Variable,
    While,
    walk,
)
from dkdc.detector.compiler.tables import ROOT, Column, Table
from dkdc.detector.scan.language import Slot, Struct, slots

ENTRY = "run_rows"
_SCORES = "scores"
"""Every function is passed the address at which `report_score` writes."""
_OUTSIDE = ("@inlined", "def outside(value, low, high):", "    return value < low or value > high")


@dataclass
class Layout:
    header: list[Column | Table | tuple[str, Allocate]] = field(default_factory=list)
    columns: dict[Table, list[Column]] = field(default_factory=dict)


def _member_offsets(kind: type[Struct]) -> tuple[dict[str, int], int]:
    """Each member's place, and the struct's size. An array of no fixed length has its address there."""
    offsets, size = {}, 0
    for name, slot in slots(kind).items():
        offsets[name] = size
        size += member_offsets(slot.kind)[1] if issubclass(slot.kind, Struct) else _words(slot)
    return offsets, size


member_offsets = cast("Callable[[type[Struct]], tuple[dict[str, int], int]]", cache(_member_offsets))


def _words(slot: Slot) -> int:
    return slot.length if isinstance(slot.length, int) else 1


class HostSource:
    def __init__(self, program: Program) -> None:
        self.layout = Layout()
        self._function = ""
        for function in program.functions.values():
            for node in walk(function.body):
                if isinstance(node, Cell) and node.table != ROOT:
                    columns = self.layout.columns.setdefault(node.table, [])
                    if node.column not in columns:
                        columns.append(node.column)
        lines = [line for function in program.functions.values() for line in self._definition(function)]
        self.text = "\n".join([*_OUTSIDE, *lines, *_loop_over_rows(program.functions[program.entries[0]])])

    def _definition(self, function: Function) -> list[str]:
        self._function = function.name
        names = ", ".join(["memory", _SCORES, *map(self._text, function.parameters)])
        return [
            f"@compiled({len(function.parameters) + 1})",
            f"def {function.name}({names}):",
            *self._block(function.body),
            "    return 0",
        ]

    def _block(self, block: Block) -> list[str]:
        lines = [line for statement in block for line in self._statement(statement)]
        return [f"    {line}" for line in lines or ["pass"]]

    def _statement(self, statement: Statement) -> list[str]:
        text = self._text
        match statement:
            case Assign(Variable() as target, value):
                return [f"{text(target)} = int64({text(value)})"]
            case Assign(target, value):
                return [f"{text(target)} = {text(value)}"]
            case Allocate(variable):
                return [f"{text(variable)} = int64({self._header((self._function, statement))})"]
            case If(condition, then, otherwise):
                return [f"if {text(condition)}:", *self._block(then), "else:", *self._block(otherwise)]
            case For(variable, start, stop, body):
                return [
                    f"for {text(variable)} in range(int64({text(start)}), {text(stop)}):",
                    *self._block(body),
                ]
            case While(condition, body):
                return [f"while {text(condition)}:", *self._block(body)]
            case Return(value):
                return [f"return int64({text(value) if value else 0})"]
            case Evaluate(call):
                return [text(call)]
            case Command("clear", (values,)):
                match values:
                    case Member(slot=Slot(length=int(length))):
                        words = str(length)
                    case _:
                        words = f"memory[{text(values)} - 1]"
                return [
                    f"start = {text(values)}",
                    f"for word in range({words}):",
                    "    memory[start + word] = 0",
                ]
            case Command("report_score", (check, score)):
                return [f"memory[{_SCORES} + {text(check)}] = {text(score)}"]
            case Command("break" | "continue" as name):
                return [name]
        return []  # a remark, or `forget`: the host starts from memory that is all 0

    def _text(self, expression: Expression) -> str:
        text = self._text
        match expression:
            case Constant(value):
                return f"({value})"
            case Variable(name):
                return f"{name}_"
            case Member(struct, owner, name, slot=slot):
                address = f"({text(struct)} + {member_offsets(owner)[0][name]})"
                lies_within = issubclass(slot.kind, Struct) or isinstance(slot.length, int)
                return address if lies_within else f"memory[{address}]"
            case Element(values, index) | Operation("bits_of", (values, index)):
                return f"memory[{text(values)} + {text(index)}]"
            case Cell(table, column, row):
                if table == ROOT:
                    return self._header(column)
                columns = self.layout.columns[table]
                return (
                    f"memory[{self._header(table)} + {text(row)} * {len(columns)} + {columns.index(column)}]"
                )
            case Call(function, arguments):
                return f"{function}({', '.join(['memory', _SCORES, *map(text, arguments)])})"
            case Operation("if", (condition, first, second)):
                return f"({text(first)} if {text(condition)} else {text(second)})"
            case Operation("outside", (value, low, high)):
                return f"outside({text(value)}, {text(low)}, {text(high)})"
            case Operation("and" | "or" as symbol, (first, second)):
                return f"({text(first)} != 0 {symbol} {text(second)} != 0)"
            case Operation(symbol, (operand,)):
                return f"({ {'negate': '-', 'not': 'not ', 'unlikely': ''}[symbol] }{text(operand)})"
            case Operation(symbol, (first, second)):
                return f"({text(first)} {'*' if symbol == 'times' else symbol} {text(second)})"
        raise NotImplementedError(expression)

    def _header(self, entry: Column | Table | tuple[str, Allocate]) -> str:
        if entry not in self.layout.header:
            self.layout.header.append(entry)
        return f"memory[{self.layout.header.index(entry)}]"


def _loop_over_rows(entry: Function) -> list[str]:
    """`streams` holds an address and a stride for the results, the scores and each parameter in turn."""
    result, scores, *places = (
        f"streams[{2 * stream}] + row * streams[{2 * stream + 1}]"
        for stream in range(2 + len(entry.parameters))
    )
    arguments = [
        f"memory[{place}]" if parameter.type is int else place
        for parameter, place in zip(entry.parameters, places, strict=True)
    ]
    return [
        f"def {ENTRY}(memory, streams, rows):",
        "    for row in range(rows):",
        f"        memory[{result}] = {entry.name}({', '.join(['memory', scores, *arguments])})",
    ]
