"""Makes a `Program` from the scan's functions, for one detector or for all."""

import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

from dkdc.detector.compiler.expressions import Form, Value
from dkdc.detector.compiler.folding import ZERO, is_pure
from dkdc.detector.compiler.program import (
    ArrayType,
    Block,
    Call,
    Constant,
    Expression,
    Function,
    Program,
    Remark,
    Return,
    Type,
    Variable,
    type_of,
    walk,
)
from dkdc.detector.compiler.records import Record, Records, Rows
from dkdc.detector.compiler.source import Source, source_of
from dkdc.detector.compiler.statements import BodyReader
from dkdc.detector.compiler.tables import ROOT, Path, Tables
from dkdc.detector.scan.language import Struct, marks_of

_MOST_UNROLLED_NODES = 12_000
"""About 1,500 terms. A longer function would outgrow the flash of the parts that it is for."""


class FrontEnd:
    """With `tables`, constants are folded in and what the detector lacks is left out."""

    def __init__(
        self, tables: Tables | None = None, form: Form = "loops", tag_names: Sequence[str] = ()
    ) -> None:
        self.records, self.form, self._tag_names = Records(tables), form, tag_names
        self._functions: dict[str, Function] = {}
        self._names: dict[tuple[object, ...], str] = {}

    def program(self, entries: Mapping[Callable[..., Any], Path]) -> Program:
        """Each entry's first parameter is a record, and its path leads there from the root."""
        names = []
        for function, path in entries.items():
            source = source_of(function)
            root, *others = (parameter.arg for parameter in source.tree.args.args)
            arguments: list[Value] = [Record(source.hints[root], path=path)]
            arguments += [Variable(name, _declared_type(source.hints[name])) for name in others]
            names.append(self._function(source, arguments).name)
        return Program(self._functions, tuple(names))

    def call(self, function: Callable[..., Any], arguments: list[Value]) -> Expression:
        known = [argument.value for argument in arguments if isinstance(argument, Constant)]
        source = source_of(function)
        if arguments and len(known) == len(arguments) and source.hints["return"] in (int, bool):
            return Constant(int(function(*known)))
        if self.records.tables is None and "batched" in marks_of(function):
            return ZERO
        callee = self._function(source, arguments)
        passed = tuple(value for own in arguments if (value := _passed(source, own)) is not None)
        match [statement for statement in callee.body if not isinstance(statement, Remark)]:
            case [Return(Constant() as always)] if "primitive" not in callee.marks and all(
                map(is_pure, passed)
            ):
                return always
        return Call(callee.name, passed, callee.returns)

    def label(self, record: Record) -> str:
        return label_of(self.records.known(record), self._tag_names)

    def _function(self, source: Source, arguments: list[Value]) -> Function:
        """A function is made once for each set of tables and array types that it is called with."""
        values = {
            parameter.arg: _parameter(parameter.arg, source.hints[parameter.arg], argument)
            for parameter, argument in zip(source.tree.args.args, arguments, strict=True)
        }
        key = (source.function, *values.values())
        if key not in self._names:
            name = self._names[key] = self._free_name(source, arguments)
            passed = (_passed(source, value) for value in values.values())
            parameters = tuple(value for value in passed if isinstance(value, Variable))
            body = self._body(source, values)
            returns = _returned_type(source)
            marks = marks_of(source.function)
            self._functions[name] = Function(name, parameters, returns, body, marks, source.function)
        return self._functions[self._names[key]]

    def _body(self, source: Source, values: dict[str, Value]) -> Block:
        marks = marks_of(source.function)
        if {"primitive", "batched"} <= marks:
            return ()

        def read(*, unroll: bool) -> Block:
            reader = BodyReader(source, self, unroll=unroll)
            reader.names |= values
            return reader.body()

        if self.form != "loops" and "unrolled" in marks:
            body = read(unroll=True)
            if sum(1 for _ in walk(body)) <= _MOST_UNROLLED_NODES:
                return body
        return read(unroll=False)

    def _free_name(self, source: Source, arguments: list[Value]) -> str:
        """A second version of a function is named after the record that it is for."""
        name = source.tree.name
        paths = [(*own.table.full_path, *own.path) for own in arguments if isinstance(own, Record)]
        if name in self._names.values() and paths and paths[0]:
            name += f"_{paths[0][-1]}"
        stem, number = name, 1
        while name in self._names.values():
            number += 1
            name = f"{stem}_{number}"
        return name


def label_of(record: object, tag_names: Sequence[str]) -> str:
    """What a record's `label` method calls it, if it has one."""
    label: str = record.label(tag_names) if hasattr(record, "label") else ""
    return label


def _parameter(name: str, hint: Any, argument: Value) -> Value:
    if isinstance(argument, Record):
        return argument if argument.table == ROOT else replace(argument, row=Variable(f"{name}_row"))
    if isinstance(argument, Rows):
        return argument
    kind = type_of(argument) or int
    return Variable(
        name, replace(kind, read_only=_is_read_only(hint)) if isinstance(kind, ArrayType) else kind
    )


def _passed(source: Source, argument: Value) -> Expression | None:
    """What a call passes while the scan runs. For a record that is its row, unless there is only one."""
    if isinstance(argument, Rows):
        raise source.error(source.tree, "pass the record that holds a tuple, not the tuple")
    if isinstance(argument, Record):
        return None if argument.table == ROOT else argument.row
    return argument


def _declared_type(hint: Any) -> Type:
    if typing.get_origin(hint) is typing.Annotated:
        return ArrayType(hint.__metadata__[0], _is_read_only(hint))
    return hint if is_dataclass(hint) and issubclass(hint, Struct) else int  # type: ignore[arg-type,return-value]


def _is_read_only(hint: Any) -> bool:
    plain = hint.__origin__ if typing.get_origin(hint) is typing.Annotated else hint
    return typing.get_origin(plain) is Sequence


def _returned_type(source: Source) -> Type | None:
    hint = source.hints["return"]
    return None if hint is type(None) else _declared_type(hint)
