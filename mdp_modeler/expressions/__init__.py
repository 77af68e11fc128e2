"""The expression language: parsed with `ast`, checked against a scope, and never executed."""

from mdp_modeler.expressions.evaluator import evaluate
from mdp_modeler.expressions.parser import literal, parse
from mdp_modeler.expressions.scope import Scope, check
from mdp_modeler.expressions.tree import Expression
from mdp_modeler.expressions.values import ExpressionError, Name

__all__ = [
    "Expression",
    "ExpressionError",
    "Name",
    "Scope",
    "check",
    "evaluate",
    "literal",
    "parse",
]
