"""Prints an inlined block. Numbers are DINT, tests are BOOL, and bits are worked on in a DWORD."""

import re
from collections.abc import Mapping

from dkdc.detector.compiler.folding import ONE, OPPOSITES, ZERO, operate
from dkdc.detector.compiler.program import (
    Assign,
    Block,
    Command,
    Constant,
    Element,
    Expression,
    For,
    If,
    Operation,
    Remark,
    Statement,
    Variable,
    While,
)
from dkdc.detector.compiler.source import ScanSourceError
from dkdc.export.scan_st.facts import Facts
from dkdc.export.scan_st.helpers import Helpers
from dkdc.export.scan_st.text import INDENT, comment, wrapped
from dkdc.export.scan_st.units import literal

_SPELLINGS = {"==": "=", "!=": "<>", "and": "AND", "or": "OR", "&": "AND", "|": "OR", "^": "XOR"}
_SUM, _PRODUCT, _ATOM = range(3)
"""How tightly a number's text binds."""
_LARGEST_POWER = 30


class Printer:
    def __init__(
        self,
        facts: Facts,
        names: Mapping[Variable, str],
        constants: Mapping[tuple[str, int], str],
        helpers: Helpers,
    ) -> None:
        self._facts, self._names, self._constants, self._helpers = facts, names, constants, helpers

    def block(self, block: Block, depth: int = 0) -> list[str]:
        """No lines at all if it does nothing, since not every compiler takes an empty branch."""
        lines: list[str] = []
        for statement in block:
            if isinstance(statement, Remark):
                follows_code = bool(lines) and lines[-1].endswith(";")
                if follows_code and (statement.is_label or not statement.text):
                    lines.append("")
                lines += [INDENT * depth + line for line in comment(statement.text.replace("\n", " "))]
            else:
                lines += self._statement(statement, depth)
        return lines if any(line.endswith(";") for line in lines) else []

    def _statement(self, statement: Statement, depth: int) -> list[str]:
        def line(text: str) -> list[str]:
            return wrapped(INDENT * depth + text)

        match statement:
            case Assign(target, value):
                kind = self._facts.type_of(target)
                as_number = self._bits if kind == "DWORD" else self._number
                text = self._test(value) if kind == "BOOL" else as_number(value)
                return [] if text == self._place(target) else line(f"{self._place(target)} := {text};")
            case If():
                return self._if(statement, depth)
            case For(counter, first, Constant() as stop, body):
                last = Operation("-", (stop, ONE)) if stop.name else Constant(stop.value - 1)
                head = f"FOR {self._place(counter)} := {self._number(first)} TO {self._number(last)} DO"
                turn = self.block(body, depth + 1)
                return [*line(head), *turn, *line("END_FOR;")] if turn else []
            case While(condition, body):
                head = f"WHILE {self._test(condition)} DO"
                return [*line(head), *self.block(body, depth + 1), *line("END_WHILE;")]
            case Command("break"):
                return line("EXIT;")
        raise ScanSourceError(f"This statement has no Structured Text: {statement}")

    def _if(self, statement: If, depth: int) -> list[str]:
        margin, condition = INDENT * depth, statement.condition
        then, otherwise = self.block(statement.then, depth + 1), statement.otherwise
        if not then:
            condition, then, otherwise = operate("not", condition), self.block(otherwise, depth + 1), ()
        if not then:
            return []
        lines = [*wrapped(f"{margin}IF {self._test(condition)} THEN"), *then]
        if len(otherwise) == 1 and isinstance(otherwise[0], If) and (chain := self._if(otherwise[0], depth)):
            return [*lines, chain[0].replace("IF", "ELSIF", 1), *chain[1:]]
        if last := self.block(otherwise, depth + 1):
            lines += [f"{margin}ELSE", *last]
        return [*lines, f"{margin}END_IF;"]

    def _place(self, place: Expression) -> str:
        if isinstance(place, Element):
            return f"{self._place(place.array)}[{self._number(place.index)}]"
        if isinstance(place, Constant):
            return self._constants[place.name, place.value]
        assert isinstance(place, Variable)
        return self._names[place]

    def _test(self, expression: Expression, within: str = "") -> str:
        """`within` is the operator whose operand it is."""
        is_test = self._facts.is_test
        match expression:
            case Constant(value):
                return literal(value, "BOOL")
            case _ if not is_test(expression):
                return self._test(Operation("!=", (expression, ZERO)), within)
            case Variable() | Element():
                return self._place(expression)
            case Operation("!=", (value, Constant(0))) if is_test(value):
                return self._test(value, within)
            case Operation("==", (value, Constant(0))) if is_test(value):
                return self._test(operate("not", value), within)
            case Operation("not", (Operation("not", (value,)),)):
                return self._test(value, within)
            # STruC++ cannot take NOT before a bracket of tests, and they read better turned round.
            case Operation("not", (Operation("and" | "or" as symbol, operands),)):
                opposites = tuple(operate("not", operand) for operand in operands)
                return self._test(Operation("or" if symbol == "and" else "and", opposites), within)
            case Operation("not", (value,)):
                return f"NOT {self._test(value, 'not')}"
            case Operation("if", (condition, first, second)):
                return f"SEL({self._test(condition)}, {self._test(second)}, {self._test(first)})"
            case Operation("and" | "or" as symbol, operands):
                text = f" {_SPELLINGS[symbol]} ".join(self._test(operand, symbol) for operand in operands)
                return text if within in ("", symbol) else f"({text})"
            case Operation("==" | "!=" as symbol, (Operation("&") as masked, Constant(0))):
                text = f"({self._bits(masked)}) {_SPELLINGS[symbol]} {self._bits(ZERO)}"
            case Operation(symbol, (left, right)) if symbol in OPPOSITES:
                text = f"{self._number(left)} {_SPELLINGS.get(symbol, symbol)} {self._number(right)}"
            case _:
                raise ScanSourceError(f"This test has no Structured Text: {expression}")
        return f"({text})" if within else text

    def _number(self, expression: Expression, at_least: int = _SUM) -> str:
        text, binding = self._arithmetic(expression)
        return text if binding >= at_least else f"({text})"

    def _arithmetic(self, expression: Expression) -> tuple[str, int]:
        number, is_natural = self._number, self._facts.is_natural
        match expression:
            case Constant(value, name=""):
                return ("-2147483647 - 1" if value == -(2**31) else str(value)), _SUM if value < 0 else _ATOM
            case _ if self._facts.is_test(expression):
                return f"BOOL_TO_DINT({self._test(expression)})", _ATOM
            case Variable() | Element() | Constant():
                kind, text = self._facts.type_of(expression), self._place(expression)
                return text if kind == "DINT" else f"{kind}_TO_DINT({text})", _ATOM
            case Operation("negate", (value,)):
                return f"-{number(value, _ATOM)}", _SUM
            case Operation("+" | "-" as symbol, (left, right)):
                return f"{number(left)} {symbol} {number(right, _PRODUCT)}", _SUM
            case Operation("*", (left, right)):
                return f"{number(left, _PRODUCT)} * {number(right, _ATOM)}", _PRODUCT
            case Operation("<<", (value, Constant(places))) if places <= _LARGEST_POWER:
                return f"{number(value, _PRODUCT)} * {1 << places}", _PRODUCT
            case Operation(">>", (value, places)) if not is_natural(value):
                return f"{self._helpers.shift_right.name}({number(value)}, {number(places)})", _ATOM
            case Operation(">>", (value, Constant(places))) if places <= _LARGEST_POWER:
                return f"{number(value, _PRODUCT)} / {1 << places}", _PRODUCT
            case Operation("&", (value, Constant(mask, name=""))) if is_natural(value) and _is_low_bits(mask):
                return f"{number(value, _PRODUCT)} MOD {mask + 1}", _SUM
            case Operation("&" | "|" | "^" | "<<" | ">>"):
                function = "DWORD_TO_DINT" if is_natural(expression) else self._helpers.to_dint.name
                return f"{function}({self._bits(expression)})", _ATOM
            case Operation("if", (condition, first, second)):
                return f"SEL({self._test(condition)}, {self._arguments(second, first)})", _ATOM
            case Operation("MIN" | "MAX" | "ABS" | "LIMIT" as function, operands):
                return f"{function}({self._arguments(*operands)})", _ATOM
        raise ScanSourceError(f"This expression has no Structured Text: {expression}")

    def _arguments(self, *values: Expression) -> str:
        """A function that takes any type must not be left to guess it from bare numbers."""
        texts = [self._number(value) for value in values]
        are_bare = all(text.lstrip("-").isdigit() for text in texts)
        return ", ".join(re.sub(r"(?=\b\d)", "DINT#", text) if are_bare else text for text in texts)

    def _bits(self, expression: Expression, *, in_brackets: bool = False) -> str:
        is_natural = self._facts.is_natural
        match expression:
            case Constant(value, name=""):
                return f"DWORD#16#{value & 0xFFFFFFFF:X}"
            case Variable() | Element() | Constant() if self._facts.type_of(expression) == "DWORD":
                return self._place(expression)
            case Operation("if", (condition, first, second)):
                return f"SEL({self._test(condition)}, {self._bits(second)}, {self._bits(first)})"
            case Operation("&" | "|" | "^" as symbol, operands):
                text = f" {_SPELLINGS[symbol]} ".join(self._bits(own, in_brackets=True) for own in operands)
                return f"({text})" if in_brackets else text
            case Operation("<<", (value, places)):
                return f"SHL({self._bits(value)}, {self._number(places)})"
            case Operation(">>", (value, places)) if is_natural(value):
                return f"SHR({self._bits(value)}, {self._number(places)})"
        function = "DINT_TO_DWORD" if is_natural(expression) else self._helpers.to_dword.name
        return f"{function}({self._number(expression)})"


def _is_low_bits(mask: int) -> bool:
    return 0 < mask < 1 << _LARGEST_POWER and mask & (mask + 1) == 0
