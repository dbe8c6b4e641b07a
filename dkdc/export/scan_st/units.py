"""Functions and function blocks, which the standard calls program organisation units, and their text."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from dkdc.export.scan_st.text import INDENT, WIDTH, comment, indented


@dataclass(frozen=True)
class Declaration:
    name: str
    type: str
    """An elementary type, or the name of an array type or a function block."""
    meaning: str = ""
    length: int | None = None
    """For an array, which starts at index 0."""
    values: Sequence[int] = ()
    """The initial value, or one for each element."""

    @property
    def places(self) -> list[str]:
        """What follows the name to give each of its values."""
        return [""] if self.length is None else [f"[{place}]" for place in range(self.length)]

    @property
    def literals(self) -> list[str]:
        return [literal(value, self.type) for value in self.values]

    def lines(self) -> list[str]:
        kind = self.type if self.length is None else f"ARRAY[0..{self.length - 1}] OF {self.type}"
        head, values, remark = f"{self.name} : {kind}", ", ".join(self.literals), comment(self.meaning)
        if values:
            head += f" := {values}" if self.length is None else " := ["
        if not values or self.length is None:
            code = [f"{head};"]
        elif len(head + values) < WIDTH - 2 * len(INDENT):
            code = [f"{head}{values}];"]
        else:
            code = [head, *indented(textwrap.wrap(f"{values}];", WIDTH - 2 * len(INDENT)))]
        if len(code) == len(remark) == 1 and len(code[0] + remark[0]) < WIDTH - len(INDENT):
            return [f"{code[0]} {remark[0]}"]
        return [*remark, *code]


@dataclass(frozen=True)
class Unit:
    name: str
    summary: str
    body: Sequence[str]
    returns: str | None = None
    """A function's type. A function block has none."""
    inputs: Sequence[Declaration] = ()
    outputs: Sequence[Declaration] = ()
    constants: Sequence[Declaration] = ()
    variables: Sequence[Declaration] = ()

    @property
    def declared(self) -> list[str]:
        return [own.name for own in (*self.inputs, *self.outputs, *self.constants, *self.variables)]

    def lines(self) -> list[str]:
        keyword = "FUNCTION" if self.returns else "FUNCTION_BLOCK"
        returned = f" : {self.returns}" if self.returns else ""
        lines = [*comment(self.summary), f"{keyword} {self.name}{returned}"]
        sections = {
            "VAR_INPUT": self.inputs,
            "VAR_OUTPUT": self.outputs,
            "VAR": self.variables,
            "VAR CONSTANT": self.constants,  # matiec takes a function's VAR that follows it for constant
        }
        for heading, declarations in sections.items():
            if declarations:
                lines += [
                    heading,
                    *indented([line for own in declarations for line in own.lines()]),
                    "END_VAR",
                ]
        return [*lines, *indented(self.body), f"END_{keyword}"]


def type_lines(declaration: Declaration) -> list[str]:
    """Not every compiler will assign one array to another unless their type has a name."""
    return ["TYPE", *indented(declaration.lines()), "END_TYPE"]


def literal(value: int, kind: str) -> str:
    if kind == "BOOL":
        return "TRUE" if value else "FALSE"
    return f"16#{value:X}" if kind == "DWORD" else str(value)


def code(text: str) -> list[str]:
    """The lines of Structured Text that is written in an indented Python string."""
    return textwrap.dedent(text).strip("\n").splitlines()
