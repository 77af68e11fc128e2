"""Comparisons that can never hold, because one side is a number and the other is text."""

from collections.abc import Collection
from itertools import pairwise

from mdp_modeler.expressions import Expression, ExpressionError, Scope, tree
from mdp_modeler.spec.scalars import shown


def check_comparisons(expression: Expression, scope: Scope, numeric: Collection[str]) -> None:
    """Raise ExpressionError if one of the `numeric` variables, or a tuple, is equated with text."""
    for node in tree.walk(expression.root):
        if not isinstance(node, tree.Comparison):
            continue
        for operation, pair in zip(node.operations, pairwise(node.operands), strict=True):
            for subject, other in (pair, pair[::-1]) if operation in ("==", "!=") else ():
                if _is_no_text(subject, numeric):
                    _refuse_text(other, scope)


def _is_no_text(node: tree.Node, numeric: Collection[str]) -> bool:
    if isinstance(node, tree.Call):
        return node.operation == "tuple"
    return isinstance(node, tree.Reference) and node.name in numeric


def _refuse_text(node: tree.Node, scope: Scope) -> None:
    match node:
        case tree.Constant(str() as text):
            message = f"the text {shown(text)} never equals a number"
            raise ExpressionError(message, "compare with a number, `true` or `false`, unquoted")
        case tree.Reference(name) if name in scope.variables:
            return
        case tree.Reference(name) if isinstance(scope.params.get(name), str):
            raise ExpressionError(
                f"{shown(name)} is the text {shown(scope.params[name])}, which equals no number",
                "text under `params` is never evaluated: write the number there, or the sum here",
            )
        case tree.Reference(name) if not scope.defines(name):
            message = f"{shown(name)} is an enum's value, so it never equals a number"
            raise ExpressionError(message, "compare it with the variable that it is a value of")
