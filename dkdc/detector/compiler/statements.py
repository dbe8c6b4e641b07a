"""Turns the body of one of the scan's functions into statements. This is the partial evaluator."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dkdc.detector.compiler.expressions import SYMBOLS, ExpressionReader, Value
from dkdc.detector.compiler.folding import ZERO, is_pure, operate
from dkdc.detector.compiler.program import (
    Assign,
    Block,
    Call,
    Command,
    Constant,
    Element,
    Evaluate,
    Expression,
    For,
    If,
    Member,
    Remark,
    Return,
    Statement,
    Type,
    Variable,
    While,
    type_of,
    walk,
)
from dkdc.detector.compiler.records import Record, Rows
from dkdc.detector.compiler.source import Source, source_of
from dkdc.detector.scan.language import marks_of

if TYPE_CHECKING:
    from dkdc.detector.compiler.front_end import FrontEnd

_LONGEST_WRITTEN_RANGE = 256
"""A longer `range` stays a loop, since no record's constants would be gained by writing it out."""


class BodyReader(ExpressionReader):
    def __init__(self, source: Source, front_end: "FrontEnd", *, unroll: bool) -> None:
        super().__init__(source, front_end.records, front_end.form)
        self._front_end, self._unroll = front_end, unroll
        self._written_out = False
        """Whether this is inside a loop that is being written out."""
        self._callers_names: frozenset[str] = frozenset()
        self._totals: set[str] = set()
        """The variables that the current statement's sums have taken."""

    def variable(self, name: str, kind: Type) -> Variable:
        while name in self._callers_names:
            name += "_"
        return Variable(name, kind)

    def bind(self, name: str, value: Value) -> None:
        """A name that is given a value in one place alone needs no variable if that value is known."""
        if isinstance(value, Record) and not self._is_settled(value.row):
            row = self.variable(name, int)
            self.output.append(Assign(row, value.row))
            value = replace(value, row=row)
        if isinstance(value, Record | Rows):
            if self.source.assignments[name] > 1 and name in self.names and not self._written_out:
                raise self.source.error(self.source.tree, f"`{name}` names more than one record")
            self.names[name] = value
        elif self.source.assignments[name] == 1 and self._is_settled(value):
            self.names[name] = value
        else:
            self.names[name] = variable = self.variable(name, type_of(value) or int)
            if variable != value:
                self.output.append(Assign(variable, value))

    def body(self) -> Block:
        return self._block(self.source.tree.body)

    def call(self, function: Callable[..., Any], arguments: list[Value]) -> Expression:
        if self._written_out and marks_of(function) == {"unrolled"}:
            return self._in_place(source_of(function), arguments)
        return self._front_end.call(function, arguments)

    def reduce(self, symbol: str, generator: ast.GeneratorExp) -> Expression:
        if len(generator.generators) != 1 or generator.generators[0].ifs:
            raise self.source.error(generator, "a generator takes one `for` and no `if`")
        loop = generator.generators[0]
        start, stop, rows = self._bounds(loop.iter)
        if self._writes_out(start, stop, rows):
            result: Expression = ZERO
            for _ in self._turns(loop.target, start, stop, rows):
                result = operate(symbol, result, self.expression(generator.elt))
            return result
        name = self.assigning
        while name in self._totals or (name in self.names and self.source.assignments.get(name, 0) > 1):
            name += "_part"
        self._totals.add(name)
        total = self.variable(name, int)

        def add() -> Block:
            with self._apart() as output:
                item = self.expression(generator.elt)
                output.append(Assign(total, operate(symbol, total, item)))
            return tuple(output)

        self.output.append(Assign(total, ZERO))
        self._loop(loop.target, start, stop, rows, add)
        return total

    def _is_settled(self, value: Expression) -> bool:
        """Whether a value stays the same for as long as a name for it can be used."""
        if isinstance(value, Variable):
            name = value.name.rstrip("_")
            return (
                self.source.assignments.get(name, 1) == 1
                and name != self.assigning
                and name not in self._totals
            )
        return isinstance(value, Constant)

    @contextmanager
    def _apart(self) -> Iterator[list[Statement]]:
        outer, self.output = self.output, []
        yield self.output
        self.output = outer

    def _block(self, statements: list[ast.stmt]) -> Block:
        with self._apart() as output:
            for statement in statements:
                start = len(output)
                self._statement(statement)
                if len(output) > start and not self._written_out:
                    output[start:start] = map(Remark, self.source.remarks_above(statement))
                if output and isinstance(output[-1], Return):
                    break
        return tuple(output)

    def _statement(self, node: ast.stmt) -> None:
        self.assigning, self._totals = "result", set()
        match node:
            case ast.Expr(ast.Constant(str())) | ast.Assert() | ast.Pass():
                pass
            case ast.Expr(ast.Call() as call):
                if isinstance(result := self.value(call), Call):
                    self.output.append(Evaluate(result))
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                self.assigning = name
                self._assign_name(name, self.value(value))
            case ast.Assign([target], value):
                self._store(target, self.expression(value))
            case ast.AugAssign(target, symbol, value) if type(symbol) in SYMBOLS:
                changed = operate(SYMBOLS[type(symbol)], self.expression(target), self.expression(value))
                self._store(target, changed)
            case ast.If(test, then, otherwise):
                condition = self.condition(test)
                if isinstance(condition, Constant):
                    self.output += self._block(then if condition.value else otherwise)
                else:
                    self.output.append(If(condition, self._block(then), self._block(otherwise)))
            case ast.For(target, items, body, []):
                self._for(target, items, body)
            case ast.While(test, body, []):
                self.output.append(While(self._guarded(test), self._block(body)))
            case ast.Return(value):
                self.output.append(Return(self.expression(value) if value else None))
            case ast.Break() | ast.Continue() if not self._written_out:
                self.output.append(Command(type(node).__name__.lower()))
            case _:
                raise self.source.error(node, "this statement is outside the scan's language")

    def _assign_name(self, name: str, value: Value) -> None:
        """Where a loop is written out, a sum that only the next statement uses is printed inside it."""
        if (
            self._written_out
            and not isinstance(value, Record | Rows)
            and self.source.is_used_once_at_once(name)
            and is_pure(value)
        ):
            self.names[name] = value
        else:
            self.bind(name, value)

    def _store(self, node: ast.expr, value: Expression) -> None:
        target = self.expression(node)
        if not isinstance(target, Variable | Member | Element):
            raise self.source.error(node, "a detector's records cannot change")
        if target != value:
            self.output.append(Assign(target, value))

    def _for(self, target: ast.expr, items: ast.expr, body: list[ast.stmt]) -> None:
        start, stop, rows = self._bounds(items)
        if not self._writes_out(start, stop, rows):
            self._loop(target, start, stop, rows, lambda: self._block(body))
            return
        outermost, self._written_out = not self._written_out, True
        for item in self._turns(target, start, stop, rows):
            block = self._block(body)
            if block and isinstance(item, Record) and (label := self._front_end.label(item)):
                self.output.append(Remark(label, is_label=True))
            self.output += block
        self._written_out = not outermost

    def _bounds(self, items: ast.expr) -> tuple[Expression, Expression, Rows | None]:
        """What a loop counts from and to. Over a tuple, it counts the rows of the tuple's table."""
        match items:
            case ast.Call(ast.Name("range"), [stop]):
                return ZERO, self.expression(stop), None
            case ast.Call(ast.Name("range"), [start, stop]):
                return self.expression(start), self.expression(stop), None
            case ast.Call(ast.Name("enumerate"), [inner]):
                return self._bounds(inner)
        rows = self.value(items)
        if not isinstance(rows, Rows):
            raise self.source.error(items, "a loop goes over a range or a tuple of the detector's")
        return rows.first, operate("+", rows.first, rows.count), rows

    def _writes_out(self, start: Expression, stop: Expression, rows: Rows | None) -> bool:
        if not (isinstance(start, Constant) and isinstance(stop, Constant)):
            return False
        turns = stop.value - start.value
        return turns <= 0 or (self._unroll and (rows is not None or turns <= _LONGEST_WRITTEN_RANGE))

    def _turns(
        self, target: ast.expr, start: Expression, stop: Expression, rows: Rows | None
    ) -> Iterator[Value]:
        assert isinstance(start, Constant) and isinstance(stop, Constant)
        for count in range(start.value, stop.value):
            yield self._name_turn(target, Constant(count), rows)

    def _loop(
        self,
        target: ast.expr,
        start: Expression,
        stop: Expression,
        rows: Rows | None,
        read_body: Callable[[], Block],
    ) -> None:
        names = [node.id for node in ast.walk(target) if isinstance(node, ast.Name)]
        counts_items = rows is None or (len(names) == 2 and rows.first == ZERO)
        counter = self.variable(names[0] if counts_items else f"{names[-1]}_row", int)
        self._name_turn(target, counter, rows)
        self.output.append(For(counter, start, stop, read_body()))

    def _name_turn(self, target: ast.expr, count: Expression, rows: Rows | None) -> Value:
        """Gives the loop's names their values for one turn, and returns the item."""
        item = self.records.row(rows, count) if rows else count
        match target:
            case ast.Name(name):
                values = {name: item}
            case ast.Tuple([ast.Name(index), ast.Name(name)]) if rows:
                values = {index: operate("-", count, rows.first), name: item}
            case _:
                raise self.source.error(target, "a loop names its item, or an index and its item")
        if isinstance(tag := values.get("tag"), Constant):
            values["tag"] = replace(tag, is_tag=True)
        self.names |= values
        return item

    def _in_place(self, source: Source, arguments: list[Value]) -> Expression:
        """Puts a function's body in the place of a call."""
        callee = BodyReader(source, self._front_end, unroll=True)
        callee._written_out, callee.output = True, self.output
        callee._callers_names = self._callers_names | {
            self.variable(name, int).name for name in (*self.source.assignments, "result")
        }
        for parameter, argument in zip(source.tree.args.args, arguments, strict=True):
            if isinstance(argument, Variable | Member) and type_of(argument) is not int:
                callee.names[parameter.arg] = argument
            else:
                callee.bind(parameter.arg, argument)
        body, result = callee.body(), None
        if body and isinstance(last := body[-1], Return):
            body, result = body[:-1], last.value
        if any(isinstance(node, Return) for node in walk(body)):
            raise source.error(source.tree, "a function that is written out can return only at its end")
        self.output += body
        if result is None or isinstance(result, Constant) or not body:
            return result or ZERO
        kept = self.variable(f"{source.tree.name}_{len(self.output)}", type_of(result) or int)
        self.output.append(Assign(kept, result))  # the next call in place uses the same variables again
        return kept
