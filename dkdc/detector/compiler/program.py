"""The scan as a tree of integer statements. It belongs to no output language."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, get_args

from dkdc.detector.compiler.tables import Column, Table
from dkdc.detector.scan.language import Slot, Storage, Struct, slots


@dataclass(frozen=True)
class ArrayType:
    element: Storage
    read_only: bool = False


Type = ArrayType | type[Struct] | type[int]
"""Arrays and structs are passed by reference."""


@dataclass(frozen=True)
class Constant:
    value: int
    name: str = field(default="", compare=False)
    meaning: str = field(default="", compare=False)
    is_tag: bool = field(default=False, compare=False)
    column: Column | None = field(default=None, compare=False)
    """Where the root record keeps it, if it does."""


@dataclass(frozen=True)
class Variable:
    name: str
    type: Type = int


@dataclass(frozen=True)
class Member:
    struct: "Expression"
    owner: type[Struct]
    name: str

    @property
    def slot(self) -> Slot:
        return slots(self.owner)[self.name]


@dataclass(frozen=True)
class Element:
    array: "Expression"
    index: "Expression"


@dataclass(frozen=True)
class Cell:
    """One of the detector's constants, looked up while the scan runs."""

    table: Table
    column: Column
    row: "Expression"
    span: range | None = field(default=None, compare=False)
    """From the least to the greatest value in the column, if they are known."""


@dataclass(frozen=True)
class Operation:
    """The operator is spelt as in Python, or is `negate`, `unlikely`, `outside`, `times`, `bits_of` or `if`.

    The operands of `if` are the condition and the two choices.
    """

    operator: str
    operands: tuple["Expression", ...]


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["Expression", ...]
    type: Type | None


Expression = Constant | Variable | Member | Element | Cell | Operation | Call


@dataclass(frozen=True)
class Assign:
    target: Variable | Member | Element
    value: Expression


@dataclass(frozen=True)
class Allocate:
    """Makes room for a local struct or array, and leaves it unset."""

    variable: Variable
    source: Column
    """From the root: the record that sizes a struct, or the constant that is an array's length."""


@dataclass(frozen=True)
class If:
    condition: Expression
    then: "Block"
    otherwise: "Block" = ()


@dataclass(frozen=True)
class For:
    """Counts from `start` to just below `stop`, which is worked out once."""

    variable: Variable
    start: Expression
    stop: Expression
    body: "Block"


@dataclass(frozen=True)
class While:
    condition: Expression
    body: "Block"


@dataclass(frozen=True)
class Return:
    value: Expression | None


@dataclass(frozen=True)
class Evaluate:
    call: Call


@dataclass(frozen=True)
class Command:
    """`break`, `continue`, or one of the language's `clear`, `forget` and `report_score`."""

    name: str
    operands: tuple[Expression, ...] = ()


@dataclass(frozen=True)
class Remark:
    """A comment on the statement after it. With no text, an empty line."""

    text: str
    is_label: bool = False
    """Whether it names the record that a written-out statement is for."""


Statement = Assign | Allocate | If | For | While | Return | Evaluate | Command | Remark
Block = tuple[Statement, ...]
Node = Expression | Statement


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[Variable, ...]
    returns: Type | None
    body: Block
    marks: frozenset[str]
    source: Callable[..., Any]


@dataclass(frozen=True)
class Program:
    functions: dict[str, Function]
    """Each comes after those that it calls."""
    entries: tuple[str, ...]


def type_of(expression: Expression) -> Type | None:
    match expression:
        case Variable() | Call():
            return expression.type
        case Member(slot=slot):
            if issubclass(slot.kind, Struct):
                return slot.kind
            return int if slot.length is None else ArrayType(slot.kind)
        case Operation("if", (_, first, second)):
            kind = type_of(first)
            return kind if isinstance(kind, ArrayType) and kind.read_only else type_of(second)
    return int


def walk(node: Node | tuple[Node, ...]) -> Iterator[Node]:
    """A node and all that lies within it, in the order in which it is written."""
    pending = [node]
    while pending:
        current = pending.pop()
        if isinstance(current, tuple):
            pending.extend(reversed(current))
        else:
            yield current
            for name in reversed(_FIELD_NAMES[type(current)]):
                if isinstance(part := getattr(current, name), _PARTS):
                    pending.append(part)


def rewrite(node: Any, change: Callable[[Any], Any]) -> Any:
    """Applies `change` from the leaves up. It may turn one statement into a block."""
    if isinstance(node, tuple):
        results = (rewrite(item, change) for item in node)
        return tuple(item for result in results for item in (result if type(result) is tuple else (result,)))
    parts = {name: rewrite(part, change) for name, part in _parts(node).items()}
    return change(replace(node, **parts) if parts else node)


def _parts(node: Node) -> dict[str, Any]:
    return {
        name: part for name in _FIELD_NAMES[type(node)] if isinstance(part := getattr(node, name), _PARTS)
    }


_FIELD_NAMES: dict[type, tuple[str, ...]] = {
    kind: () if kind in (Constant, Variable) else tuple(own.name for own in fields(kind))
    for kind in get_args(Node)
}
"""Those that may hold parts."""
_PARTS = (tuple, Constant, Variable, Member, Element, Cell, Operation, Call)
