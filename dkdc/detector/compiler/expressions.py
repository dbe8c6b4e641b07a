"""Turns the scan's expressions into the program's, and evaluates as much of them as is known."""

import ast
import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum
from typing import Any, Literal

from dkdc.detector.compiler.folding import ONE, ZERO, operate
from dkdc.detector.compiler.program import (
    Allocate,
    ArrayType,
    Assign,
    Cell,
    Command,
    Constant,
    Element,
    Expression,
    Member,
    Statement,
    Type,
    Variable,
    type_of,
)
from dkdc.detector.compiler.records import Record, Records, Rows
from dkdc.detector.compiler.source import Source, attribute_meaning, constant_meaning
from dkdc.detector.compiler.tables import ROOT, Column
from dkdc.detector.scan import arithmetic, language

Value = Expression | Record | Rows
Form = Literal["loops", "speed", "thumb1 speed"]
"""What the scan is printed for. All forms give the same answers from the same state."""

SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_STAND_INS: dict[object, Callable[..., int]] = {
    min: arithmetic.smaller,
    max: arithmetic.larger,
    abs: arithmetic.magnitude,
}
_OPERATORS = (language.unlikely, language.outside, language.times, language.bits_of)
_COMMANDS = (language.clear, language.forget, language.report_score)


class ExpressionReader(ABC):
    """Reads the expressions of one function. Some of them need statements, which go to `output`."""

    def __init__(self, source: Source, records: Records, form: Form) -> None:
        self.source, self.records, self.form = source, records, form
        self.names: dict[str, Value] = {}
        self.output: list[Statement] = []
        self.assigning = "result"
        """The name that a variable gets if the expression now being read needs one."""

    @abstractmethod
    def call(self, function: Callable[..., Any], arguments: list[Value]) -> Expression: ...

    @abstractmethod
    def reduce(self, symbol: str, generator: ast.GeneratorExp) -> Expression: ...

    @abstractmethod
    def variable(self, name: str, kind: Type) -> Variable: ...

    def expression(self, node: ast.expr) -> Expression:
        value = self.value(node)
        if isinstance(value, Record | Rows):
            raise self.source.error(node, "a number or an array is needed here, not a record")
        return value

    def condition(self, node: ast.expr) -> Expression:
        value = self.value(node)
        if isinstance(value, Record):
            return self.records.is_present(value)
        return value.count if isinstance(value, Rows) else value

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(int(number)):
                return Constant(int(number))
            case ast.Name(name) if name in self.names:
                return self.names[name]
            case ast.Name(name) if isinstance(number := self._global(node), int):
                return Constant(number, name, constant_meaning(self.source.function.__module__, name))
            case ast.Attribute(ast.Name(name), _) if name not in self.names:
                return _enumerated(self._global(node))
            case ast.Attribute(owner, name):
                return self._attribute(node, self.value(owner), name)
            case ast.Subscript(owner, index):
                items = self.value(owner)
                if isinstance(items, Rows):
                    return self.records.item(items, self.expression(index))
                if not isinstance(items, Record):
                    return Element(items, self.expression(index))
            case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]) if (
                type(symbol) in SYMBOLS
            ):
                return operate(SYMBOLS[type(symbol)], self.expression(left), self.expression(right))
            case ast.Compare(record, [ast.Is()], [ast.Constant(None)]) | ast.UnaryOp(ast.Not(), record):
                return operate("not", self.condition(record))
            case ast.Compare(record, [ast.IsNot()], [ast.Constant(None)]):
                return self.condition(record)
            case ast.UnaryOp(ast.USub(), operand):
                return operate("negate", self.expression(operand))
            case ast.BoolOp(symbol, operands):
                return self._short_circuit("and" if isinstance(symbol, ast.And) else "or", operands)
            case ast.IfExp(test, first, second):
                condition = self.condition(test)
                if isinstance(condition, Constant):
                    return self.value(first if condition.value else second)
                return operate("if", condition, self._guarded(first), self._guarded(second))
            case ast.Call(function, arguments, []):
                return self._call(node, self._global(function), arguments)
        raise self.source.error(node, "this expression is outside the scan's language")

    def _global(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self.source.function.__globals__.get(name, getattr(builtins, name, None))
            case ast.Attribute(owner, name):
                return getattr(self._global(owner), name)
        raise self.source.error(node, "a global name is needed here")

    def _attribute(self, node: ast.expr, owner: Value, name: str) -> Value:
        if isinstance(owner, Record):
            return self.records.attribute(owner, name)
        if not isinstance(owner, Rows):
            kind = type_of(owner)
            if isinstance(kind, type) and issubclass(kind, language.Struct):
                return Member(owner, kind, name)
        raise self.source.error(node, "only records and structs have attributes")

    def _short_circuit(self, symbol: str, operands: list[ast.expr]) -> Expression:
        """Operands after one that settles the answer are never read, so they may name what is absent."""
        result: Expression = ONE if symbol == "and" else ZERO
        for operand in operands:
            if isinstance(result, Constant) and bool(result.value) == (symbol == "or"):
                break
            following = self.condition(operand) if isinstance(result, Constant) else self._guarded(operand)
            result = operate(symbol, result, following)
        return result

    def _guarded(self, node: ast.expr) -> Expression:
        """An operand that is not always evaluated."""
        before = len(self.output)
        result = self.condition(node)
        if not all(isinstance(statement, Allocate) for statement in self.output[before:]):
            raise self.source.error(node, "give this operand a statement of its own")
        return result

    def _call(self, node: ast.expr, function: Any, arguments: list[ast.expr]) -> Value:
        match arguments:
            case [ast.GeneratorExp() as generator] if function in (sum, any):
                return self.reduce("+" if function is sum else "or", generator)
            case [argument] if function is len and isinstance(rows := self.value(argument), Rows):
                return rows.count
            case [kind, source] if function in (language.new, language.new_array):
                return self._allocate(node, self._global(kind), self.value(source))
        if function is language.for_speed:
            return Constant(self.form != "loops")
        if function is language.on_thumb1:
            return Constant(self.form == "thumb1 speed")
        if function in _OPERATORS:
            return operate(function.__name__, *map(self.expression, arguments))
        if function in _COMMANDS:
            self.output.append(Command(function.__name__, tuple(map(self.expression, arguments))))
            return ZERO
        function = _STAND_INS.get(function, function)
        if not hasattr(function, "__code__") or function.__code__.co_argcount != len(arguments):
            raise self.source.error(node, "this call is outside the scan's language")
        return self.call(function, [self.value(argument) for argument in arguments])

    def _allocate(self, node: ast.expr, kind: Any, source: Value) -> Variable:
        match source:
            case Record(table=table, path=path) if table == ROOT:
                struct = self.variable(self.assigning, kind)
                self.output.append(Allocate(struct, Column(path)))
                self._zero_scalars(struct, kind)
                return struct
            case Constant(column=Column() as column) | Cell(column=column, row=Constant()):
                values = self.variable(self.assigning, ArrayType(kind))
                self.output.append(Allocate(values, column))
                return values
        raise self.source.error(node, "a size must be an attribute of the detector")

    def _zero_scalars(self, struct: Expression, kind: type[language.Struct]) -> None:
        for name, slot in language.slots(kind).items():
            if issubclass(slot.kind, language.Struct):
                self._zero_scalars(Member(struct, kind, name), slot.kind)
            elif slot.length is None:
                self.output.append(Assign(Member(struct, kind, name), ZERO))


def _enumerated(member: Enum) -> Constant:
    kind = type(member)
    return Constant(
        member.value, f"{kind.__name__.upper()}_{member.name}", attribute_meaning(kind, member.name)
    )
