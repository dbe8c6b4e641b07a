"""The most operations that one scan can take: the longest path through its program, for any input and state.

Constants are worked out, so each loop runs its true count. At any other branch the longer side counts.
"""

from collections.abc import Iterator

from dkdc.detector.compiler.device import DeviceScan
from dkdc.detector.compiler.folding import operate
from dkdc.detector.compiler.program import (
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
    If,
    Member,
    Operation,
    Return,
    Statement,
    Variable,
    While,
)
from dkdc.detector.compiler.source import ScanSourceError
from dkdc.detector.detector import Detector
from dkdc.detector.latest import Latest
from dkdc.detector.scan.guard import GuardState

_ACCESS, _LOOK_UP, _BRANCH, _LOOP_TURN, _CALL = 2, 3, 2, 4, 24
"""In operations, of which a sum is one. A call saves and restores registers."""
_WEIGHT, _NEURON = 15, 130
"""What the network's slowest code takes for each. That is the plain C, which any export may be built as."""
_LONGEST_WHILE = 64
_UNKNOWN = Variable("unknown")

_Values = dict[Variable, Expression]
_latest: Latest[int] = Latest()


def most_operations(detector: Detector, scan: DeviceScan) -> int:
    turns = detector.guard.distinct_turns if detector.guard else [0]
    return _latest.get(detector, scan, lambda: max(map(_Search(detector, scan).step, turns)))


class _Search:
    def __init__(self, detector: Detector, scan: DeviceScan) -> None:
        self._scan, self._turn, self._count = scan, 0, 0
        self._calls: dict[tuple[object, ...], tuple[int, Expression]] = {}
        self._reads_turn: set[str] = set()
        self._callers: list[str] = []
        self._jumps: dict[str, list[_Values]] = {}
        """What was known at each `break` and `continue` of the innermost loop."""
        layers = detector.network.layers if detector.network else ()
        self._invoke = sum(_WEIGHT * own.weights.size + _NEURON * len(own.weights) for own in layers)
        self._longest_array = max(len(detector.tags), detector.student_check + 1)

    def step(self, turn: int) -> int:
        self._turn, self._count = turn, 0
        self._calls = {key: found for key, found in self._calls.items() if key[0] not in self._reads_turn}
        self._call("step", (_UNKNOWN,) * len(self._scan.program.functions["step"].parameters))
        return self._count

    def _call(self, name: str, arguments: tuple[Expression, ...]) -> Expression:
        function, key, before = self._scan.program.functions[name], (name, *arguments), self._count
        if key not in self._calls:
            self._callers.append(name)
            values = dict(zip(function.parameters, arguments, strict=True))
            results = list(self._block(function.body, values))
            self._callers.pop()
            is_apart = "noinline" in function.marks or name in self._scan.program.entries
            extra = _CALL + len(arguments) if is_apart else self._invoke if name == "invoke" else 0
            self._calls[key] = self._count - before + extra, results[0] if len(results) == 1 else _UNKNOWN
        if name in self._reads_turn:
            self._reads_turn.update(self._callers)
        self._count = before + self._calls[key][0]
        return self._calls[key][1]

    def _block(self, block: Block, values: _Values) -> Iterator[Expression]:
        """Yields what may be returned. It goes on past a `return` or a `break`, which can only add."""
        for statement in block:
            yield from self._statement(statement, values)

    def _statement(self, statement: Statement, values: _Values) -> Iterator[Expression]:
        match statement:
            case Assign(Variable() as target, value):
                values[target] = self._value(value, values)
            case Assign(target, value):
                self._value(target, values)
                self._value(value, values)
            case Evaluate(call):
                self._value(call, values)
            case Return(value) if value:
                yield self._value(value, values)
            case Command("clear"):
                self._count += _CALL + _ACCESS * self._longest_array
            case Command("break" | "continue" as name):
                self._jumps[name].append(dict(values))
            case If():
                yield from self._if(statement, values)
            case For():
                yield from self._for(statement, values)
            case While():
                yield from self._while(statement, values)

    def _for(self, loop: For, values: _Values) -> Iterator[Expression]:
        first, end = self._value(loop.start, values), self._value(loop.stop, values)
        if not (isinstance(first, Constant) and isinstance(end, Constant)):
            raise self._endless()
        exits: list[_Values] = []
        for count in range(first.value, end.value):
            values[loop.variable] = Constant(count)
            yield from self._loop_turn(loop.body, values, exits)
        _keep_agreed(values, *exits)

    def _while(self, loop: While, values: _Values) -> Iterator[Expression]:
        exits: list[_Values] = []
        for _ in range(_LONGEST_WHILE):
            condition = self._value(loop.condition, values)
            if condition == Constant(0):
                _keep_agreed(values, *exits)
                return
            if condition == _UNKNOWN:
                exits.append(dict(values))
            yield from self._loop_turn(loop.body, values, exits)
        raise self._endless()

    def _loop_turn(self, body: Block, values: _Values, exits: list[_Values]) -> Iterator[Expression]:
        """Adds to `exits` what is known wherever the turn may leave its loop."""
        self._count += _LOOP_TURN
        outer, self._jumps = self._jumps, {"break": exits, "continue": []}
        yield from self._block(body, values)
        _keep_agreed(values, *self._jumps["continue"])
        self._jumps = outer

    def _if(self, statement: If, values: _Values) -> Iterator[Expression]:
        condition = self._value(statement.condition, values)
        self._count += _BRANCH
        if isinstance(condition, Constant):
            yield from self._block(statement.then if condition.value else statement.otherwise, values)
            return
        before, others = self._count, dict(values)
        yield from self._block(statement.then, values)
        longest, self._count = self._count, before
        yield from self._block(statement.otherwise, others)
        self._count = max(self._count, longest)
        _keep_agreed(values, others)

    def _value(self, expression: Expression, values: _Values) -> Expression:
        """A constant, or `_UNKNOWN`."""
        match expression:
            case Constant():
                return expression
            case Variable():
                return values.get(expression, _UNKNOWN)
            case Member(_, owner, name, slot=slot):
                self._count += _ACCESS if slot.length is None else 0
                if (owner, name) == (GuardState, "turn"):
                    self._reads_turn.update(self._callers)
                    return Constant(self._turn)
            case Element(array, index):
                self._count += _ACCESS
                self._value(array, values)
                self._value(index, values)
            case Cell(table, column, row):
                self._count += _LOOK_UP
                if isinstance(number := self._value(row, values), Constant):
                    found = self._scan.tables.values(table, column)[number.value : number.value + 1]
                    return Constant(sum(filter(None, found)))
            case Call(name, arguments):
                return self._call(name, tuple(self._value(own, values) for own in arguments))
            case Operation(symbol, operands):
                self._count += _BRANCH if symbol in ("and", "or", "if", "outside", "bits_of") else 1
                result = operate(symbol, *(self._value(own, values) for own in operands))
                return result if isinstance(result, Constant) else _UNKNOWN
        return _UNKNOWN

    def _endless(self) -> ScanSourceError:
        return ScanSourceError(f"`{self._callers[-1]}` has a loop that no constant counts.")


def _keep_agreed(values: _Values, *others: _Values) -> None:
    """Where paths meet, a variable stays known only if it has one value on them all."""
    for other in others:
        for name in values.keys() | other.keys():
            if values.get(name) != other.get(name):
                values[name] = _UNKNOWN
