"""Prints one function as C."""

from collections import Counter
from inspect import getdoc

import numpy as np

from dkdc.detector.compiler.expressions import Form
from dkdc.detector.compiler.folding import OPPOSITES
from dkdc.detector.compiler.program import (
    Allocate,
    ArrayType,
    Assign,
    Block,
    Cell,
    Command,
    Constant,
    Element,
    Evaluate,
    Expression,
    For,
    Function,
    If,
    Node,
    Operation,
    Remark,
    Return,
    Statement,
    Type,
    Variable,
    While,
    type_of,
    walk,
)
from dkdc.detector.compiler.tables import ROOT, Table, Tables
from dkdc.export.scan_c.expressions import Expressions
from dkdc.export.scan_c.layout import block_comment, identifier, indented, trailing, type_name, wrapped
from dkdc.export.scan_c.structs import array_declaration

_COMPOUND = ("+", "-", "|", "&", "^")
_READS_TO_NAME_A_ROW = 2
_WRITTEN_OUT = frozenset({"noinline", "unrolled"})
_NARROW_RESULTS = {"read": np.uint8}
"""Status bits."""


class FunctionPrinter:
    def __init__(self, function: Function, expressions: Expressions, tables: Tables, form: Form) -> None:
        self._is_compact = form != "loops" and "compact" in function.marks
        # Thumb-1 has too few registers to keep levels in.
        self._keeps_levels = form == "speed" and function.marks >= _WRITTEN_OUT
        self._function, self._c, self._tables = function, expressions, tables
        self._names = {node.name for node in walk(function.body) if isinstance(node, Variable)}
        self._names |= {table.name for table in expressions.tables.values()}
        self._public_name = expressions.public_names.get(function.name)
        self._result = _NARROW_RESULTS.get(function.name, np.int32)

    def text(self) -> str:
        function, nodes = self._function, list(walk(self._function.body))
        local = {node.variable for node in nodes if isinstance(node, Allocate)}
        self._c.in_place = {own for own in local if not isinstance(own.type, ArrayType)}
        self._c.cleared = {own for own in local if Command("clear", (own,)) in nodes}
        used = _variables(function.body)
        unused = [f"(void){identifier(own.name)};" for own in function.parameters if own not in used]
        body = unused + self._block(function.body, frozenset(function.parameters))
        lines = [self._signature(), "{", *indented(body), "}"]
        return "\n".join(
            [*block_comment(getdoc(function.source) or ""), *(p for x in lines for p in wrapped(x))]
        )

    def _signature(self) -> str:
        function = self._function
        parameters = ", ".join(map(self._parameter, function.parameters))
        if self._public_name:
            return (
                f"{type_name(self._result) if function.returns else 'void'} {self._public_name}({parameters})"
            )
        head = f"{function.name}({parameters or 'void'})"
        linkage = "COMPACT" if self._is_compact else "NOINLINE" if "noinline" in function.marks else "INLINE"
        return f"{linkage} {self._declared(function.returns, head) if function.returns else f'void {head}'}"

    def _parameter(self, parameter: Variable) -> str:
        """Told that its arguments lie apart, a compiler can keep a level from one check to the next."""
        lies_apart = self._keeps_levels and parameter.type is not int
        return self._declared(parameter.type, "RESTRICT " * lies_apart + identifier(parameter.name))

    def _declared(self, kind: Type, name: str, *, is_constant: bool = False) -> str:
        const = "const " * is_constant
        if isinstance(kind, ArrayType):
            return f"{'const ' * kind.read_only}{type_name(kind.element)} *{const}{name}"
        if issubclass(kind, int):
            return f"{const}int32_t {name}"
        return f"{self._c.structs.name(kind)} *{const}{name}"

    def _block(self, block: Block, declared: frozenset[Variable]) -> list[str]:
        """Each variable is declared as late as it can be, in the innermost block that holds all its uses."""
        uses = [_variables(statement) for statement in block]
        last_use = {variable: place for place, variables in enumerate(uses) for variable in variables}
        outer_pointers = dict(self._c.row_pointers)
        lines, label = self._point_to_rows(block, declared), ""
        for place, statement in enumerate(block):
            if isinstance(statement, Remark):
                if statement.is_label:
                    label = statement.text
                else:
                    lines += block_comment(statement.text) or [""]
                continue
            own = statement.variable if isinstance(statement, Allocate) else None
            if isinstance(statement, Assign) and isinstance(statement.target, Variable):
                own = statement.target
            fresh = [v for v in uses[place] if v not in declared and (last_use[v] > place or v == own)]
            declared |= set(fresh)
            lines += [f"{self._declared(v.type, identifier(v.name))};" for v in fresh if v != own]
            if isinstance(statement, Assign) and own in fresh:
                first, *others = [self._initialised(statement, block[place + 1 :])]
            else:
                first, *others = self._statement(statement, declared)
            lines += [*trailing(first, label), *others]
            label = ""
        self._c.row_pointers = outer_pointers
        return lines

    def _point_to_rows(self, block: Block, declared: frozenset[Variable]) -> list[str]:
        """A row that the block reads several times gets a name."""
        c, lines = self._c, []
        reads = Counter((node.table, node.row) for node in walk(block) if isinstance(node, Cell))
        for (table, row), count in reads.items():
            own = c.tables[table]
            is_steady = row in declared and not _sets(block, row) and not _compares(block, row)
            if (
                count >= _READS_TO_NAME_A_ROW
                and is_steady
                and own.record_name
                and (table, row) not in c.row_pointers
            ):
                name = own.record_name
                while name in self._names or name in c.row_pointers.values():
                    name = f"this_{name}"
                c.row_pointers[table, row] = name
                lines.append(f"const {own.row_type} *const {name} = &{own.name}[{c.text(row)}];")
        return lines

    def _initialised(self, statement: Assign, rest: Block) -> str:
        target = statement.target
        assert isinstance(target, Variable)
        head = self._declared(target.type, identifier(target.name), is_constant=not _sets(rest, target))
        return f"{head} = {self._c.text(statement.value)};"

    def _statement(self, statement: Statement, declared: frozenset[Variable]) -> list[str]:
        c = self._c
        match statement:
            case Assign(target, value):
                return [self._assignment(target, value)]
            case Allocate(Variable(name, ArrayType(element)) as values, source):
                length = self._tables.integers(ROOT, source)[0]
                return [array_declaration(identifier(name), element, length, is_cleared=values in c.cleared)]
            case Allocate(Variable(name, kind)):
                return [self._declared(kind, identifier(name)).replace("*", "") + ";"]
            case If(condition, then, otherwise):
                lines = [f"if ({c.condition(condition)}) {{", *indented(self._block(then, declared))]
                if len(otherwise) == 1 and isinstance(otherwise[0], If):
                    first, *others = self._statement(otherwise[0], declared)
                    return [*lines, f"}} else {first}", *others]
                if otherwise:
                    lines += ["} else {", *indented(self._block(otherwise, declared))]
                return [*lines, "}"]
            case For():
                return self._for(statement, declared)
            case While(condition, body):
                head = f"ROLLED while ({c.condition(condition)}) {{"
                return [head, *indented(self._block(body, declared)), "}"]
            case Return(None):
                return ["return;"]
            case Return(value) if value:
                return [f"return {c.converted(value, self._result, type_name(self._result))};"]
            case Evaluate(call):
                return [f"{'(void)' * (call.type is not None)}{c.text(call)};"]
            case Command("clear", (values,)):
                words = c.place(values) + ".words" * (type_of(values) != ArrayType(np.int32))
                return [f"clear_words({words}, sizeof {c.place(values)});"]
            case Command("forget", (struct,)):
                return [f"memset({c.text(struct)}, 0, sizeof *{c.text(struct)});"]
            case Command("break" | "continue" as name):
                return [f"{name};"]
        raise NotImplementedError(statement)

    def _assignment(self, target: Expression, value: Expression) -> str:
        c = self._c
        storage = c.storage(target)
        match value:
            case Operation(symbol, (first, Constant(1, name=""))) if first == target and symbol in ("+", "-"):
                return f"{c.text(target)}{symbol * 2};"
            case Operation(symbol, (first, change)) if (
                first == target and symbol in _COMPOUND and storage is np.int32
            ):
                return f"{c.text(target)} {symbol}= {c.text(change)};"
        return f"{c.text(target)} = {c.converted(value, storage, type_name(storage))};"

    def _for(self, loop: For, declared: frozenset[Variable]) -> list[str]:
        c, counter = self._c, loop.variable
        if cleared := _bytes_cleared(loop):
            return [f"memset(&{c.text(cleared)}, 0, (size_t){c.operand(loop.stop)});"]
        nodes = list(walk(loop.body))
        cells = [node for node in nodes if isinstance(node, Cell) and node.row == counter]
        tables = {cell.table for cell in cells if cell.column.path}
        if len(cells) == nodes.count(counter) and len(tables) == 1:
            return self._through_table(loop, tables.pop(), declared)
        name, stop = identifier(counter.name), c.text(loop.stop)
        head = f"int32_t {name} = {c.text(loop.start)}"
        if not isinstance(loop.stop, Constant | Variable) or _sets(loop.body, loop.stop):
            head, stop = f"{head}, {name}_end = {stop}", f"{name}_end"
        body = self._block(loop.body, declared | {counter})
        return [f"ROLLED for ({head}; {name} < {stop}; {name}++) {{", *indented(body), "}"]

    def _through_table(self, loop: For, table: Table, declared: frozenset[Variable]) -> list[str]:
        """A loop whose counter only picks a row steps a pointer instead."""
        c, own = self._c, self._c.tables[table]
        name = identifier(loop.variable.name.removesuffix("_row"))
        c.row_pointers[table, loop.variable] = name
        body = indented(self._block(loop.body, declared | {loop.variable}))
        del c.row_pointers[table, loop.variable]
        first = f"const {own.row_type} *{name} = &{own.name}[{c.text(loop.start)}]"
        match loop.stop:
            case Operation("+", (start, Cell(span=span) as count)) if start == loop.start:
                end, has_rows = f"&{name}[{c.text(count)}]", bool(span and span[0] > 0)
            case _:
                end = f"&{own.name}[{c.text(loop.stop)}]"
                has_rows = isinstance(loop.start, Constant) and isinstance(loop.stop, Constant)
        end = f"*const {name}_end = {end}"
        # Left to itself at -Os, GCC tests first and jumps back, which is a third slower.
        if has_rows and self._is_only_use(name):
            return [f"{first}, {end};", "ROLLED do {", *body, f"}} while (++{name} < {name}_end);"]
        return [f"ROLLED for ({first}, {end}; {name} < {name}_end; {name}++) {{", *body, "}"]

    def _is_only_use(self, name: str) -> bool:
        """Whether one loop alone has a counter of this name, so that it may outlast the loop."""
        loops = (node for node in walk(self._function.body) if isinstance(node, For))
        return sum(loop.variable.name == f"{name}_row" for loop in loops) == 1


def _bytes_cleared(loop: For) -> Element | None:
    """The first of them, if the loop only sets a run of bytes to 0."""
    match loop.body:
        case (Assign(Element(values, Operation("+", (first, last))), Constant(0)),):
            is_run = loop.start == Constant(0) and last == loop.variable and last not in walk(first)
            if is_run and type_of(values) == ArrayType(np.int8):
                return Element(values, first)
    return None


def _sets(block: Block, variable: Expression) -> bool:
    return any(isinstance(node, Assign) and node.target == variable for node in walk(block))


def _compares(block: Block, variable: Expression) -> bool:
    """A row that is tested may lie beyond its table, where not even a pointer may point."""
    operations = (node for node in walk(block) if isinstance(node, Operation))
    return any(own.operator in OPPOSITES and variable in own.operands for own in operations)


def _variables(node: Node | Block) -> list[Variable]:
    """Those that it uses, but for the counters of its own loops."""
    nodes = list(walk(node))
    counters = {own.variable for own in nodes if isinstance(own, For)}
    return list(dict.fromkeys(own for own in nodes if isinstance(own, Variable) and own not in counters))
