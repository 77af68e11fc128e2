"""A parsed expression. Long sums and `else` chains are flat, so only brackets add depth."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Constant(NamedTuple):
    value: Any


class Reference(NamedTuple):
    """A variable, a param, `next.x`, or failing those a bare enum value."""

    name: str


class Call(NamedTuple):
    operation: str
    operands: "tuple[Node, ...]"


class Sequence(NamedTuple):
    """Operators applied from left to right: `a + b - c`."""

    operations: tuple[str, ...]
    operands: "tuple[Node, ...]"


class Comparison(NamedTuple):
    """`a < b <= c`."""

    operations: tuple[str, ...]
    operands: "tuple[Node, ...]"


class Cases(NamedTuple):
    """The result of the first test that passes `check`. A result of None is the test's own value.

    `if` and `or` check with `truth`, and `and` with `not`.
    """

    check: str
    cases: "tuple[tuple[Node, Node | None], ...]"
    otherwise: "Node"


Node = Constant | Reference | Call | Sequence | Comparison | Cases


def walk(root: Node) -> Iterator[Node]:
    """Every node, in the order written."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, Cases):
            parts = [part for case in node.cases for part in case if part is not None]
            pending += [node.otherwise, *reversed(parts)]
        elif not isinstance(node, Constant | Reference):
            pending += reversed(node.operands)


@dataclass(frozen=True)
class Expression:
    """An expression as written, its tree, and the names that it mentions."""

    text: str
    root: Node = field(repr=False, compare=False)
    names: frozenset[str] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self.text
