"""Rids a function of `continue` and of early returns, which a body that is written in place cannot have."""

from collections.abc import Callable
from dataclasses import replace

from dkdc.detector.compiler.folding import ONE, ZERO, operate
from dkdc.detector.compiler.program import (
    Assign,
    Block,
    Command,
    For,
    Function,
    If,
    Node,
    Return,
    Statement,
    Variable,
    While,
    rewrite,
    walk,
)

_NO_CLASH = "?"
"""Ends the names that are made here, so that they differ from all in the scan's source."""
RESULT = f"result{_NO_CLASH}"
"""The variable that holds the answer of a function with several returns."""
_BREAK, _CONTINUE = Command("break"), Command("continue")


def with_single_exit(function: Function) -> Block:
    """Its only `Return` is its last statement. A function that gives nothing has none."""
    body: Block = rewrite(function.body, _without_continue)
    returns = [node for node in walk(body) if isinstance(node, Return)]
    if function.returns and len(returns) == 1 and body[-1] == returns[0]:
        return body
    result = Variable(RESULT, function.returns or int)

    def on_leaving(node: Node) -> Block | None:
        if not isinstance(node, Return):
            return None
        return () if node.value is None else (Assign(result, node.value),)

    body = _Exits("finished", on_leaving).removed(body)
    return (*body, Return(result)) if function.returns else body


def _without_continue(node: Node) -> Node:
    """Inner loops come first, so any `continue` that is left is this loop's own."""
    if isinstance(node, For | While):
        exits = _Exits("passed_over", lambda own: () if own == _CONTINUE else None)
        return replace(node, body=exits.removed(node.body))
    return node


class _Exits:
    """What follows an exit moves into the other branch. Where it cannot, a flag passes over it."""

    def __init__(self, flag: str, on_leaving: Callable[[Node], Block | None]) -> None:
        """`on_leaving` gives what must still be done in the place of an exit, and None for any other node."""
        self._flag, self._on_leaving = Variable(flag + _NO_CLASH), on_leaving

    def removed(self, block: Block) -> Block:
        result = self._block(block, in_loop=False)
        raising = Assign(self._flag, ONE)
        nodes = list(walk(result))
        if nodes.count(self._flag) > nodes.count(raising):
            return (Assign(self._flag, ZERO), *result)
        unflagged: Block = rewrite(result, lambda node: () if node == raising else node)
        return unflagged

    def _block(self, block: Block, *, in_loop: bool) -> Block:
        for place, statement in enumerate(block):
            if any(self._on_leaving(node) is not None for node in walk(statement)):
                return (*block[:place], *self._from(statement, block[place + 1 :], in_loop=in_loop))
        return block

    def _from(self, statement: Statement, rest: Block, *, in_loop: bool) -> Block:
        """The statement is an exit, or holds one."""
        if (last := self._on_leaving(statement)) is not None:
            flagged = (*last, Assign(self._flag, ONE))
            return (*flagged, _BREAK) if in_loop else flagged
        if isinstance(statement, If):
            then, otherwise = statement.then, statement.otherwise
            if not in_loop and self._always_leaves(then):
                otherwise, rest = otherwise + rest, ()
            elif not in_loop and self._always_leaves(otherwise):
                then, rest = then + rest, ()
            branches = (self._block(branch, in_loop=in_loop) for branch in (then, otherwise))
            first: Block = (If(statement.condition, *branches),)
        else:
            assert isinstance(statement, For | While)
            loop = replace(statement, body=self._block(statement.body, in_loop=True))
            first = (loop, If(self._flag, (_BREAK,))) if in_loop else (loop,)
        rest = self._block(rest, in_loop=in_loop)
        return (*first, If(operate("not", self._flag), rest)) if rest and not in_loop else (*first, *rest)

    def _always_leaves(self, block: Block) -> bool:
        match block:
            case (*_, If(_, then, otherwise)):
                return self._always_leaves(then) and self._always_leaves(otherwise)
            case (*_, last):
                return self._on_leaving(last) is not None
        return False
