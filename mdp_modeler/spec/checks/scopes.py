"""Each expression may use only the names that are known where it stands."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from mdp_modeler.expressions import Expression, ExpressionError, Name, Scope, check
from mdp_modeler.expressions.tree import Constant
from mdp_modeler.findings import Finding, SpecPath
from mdp_modeler.spec.checks.comparisons import check_comparisons
from mdp_modeler.spec.faults import invalid
from mdp_modeler.spec.models import Choice, Draw, Formula, Spec, Variable
from mdp_modeler.spec.scalars import shown

Enums = dict[str, tuple[str, ...] | None]
_DESCRIBED_PAY = "the params; in a described spec, a pay that varies takes `range` and `typical`"
_MOST_FAULTS = 200
"""Each fault's help takes a pass over all names, so a flood of them is cut short."""


def scope_faults(spec: Spec) -> Iterator[Finding]:
    if not spec.state.space or (spec.action and not spec.action.space):
        return  # The names are still in a model file; the spec is checked again once it has them.
    scopes = _Scopes(spec)
    faults = (scopes.fault(*use) for use in scopes.uses())
    for _, fault in zip(range(_MOST_FAULTS), filter(None, faults), strict=False):
        yield fault


def _enums(space: Mapping[str, Variable]) -> Enums:
    return {name: variable.values for name, variable in space.items()}


def _drawn_names(formula: Formula) -> tuple[str, ...]:
    roots = [value.root for value, _ in formula.choice] if isinstance(formula, Choice) else []
    return tuple(
        root.value for root in roots if isinstance(root, Constant) and isinstance(root.value, Name)
    )


class _Scopes:
    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._state = _enums(spec.state.space)
        self._choice = _enums(spec.variables)
        numeric = [
            name for name, item in spec.variables.items() if item.type not in ("enum", "text")
        ]
        self._numeric = {*numeric, *(f"next.{name}" for name in numeric)}
        lets = spec.transition.let.values()
        self._words = frozenset[str]().union(
            *filter(None, self._choice.values()), *map(_drawn_names, lets)
        )

    def _scope(self, variables: Mapping[str, tuple[str, ...] | None]) -> Scope:
        return Scope(self._spec.params, variables, self._words)

    @cached_property
    def _step(self) -> Enums:
        """All that is known once a step is taken."""
        after = {f"next.{name}": values for name, values in self._state.items()}
        in_file = {} if self._spec.transition.file is None else {"file.reward": None}
        return self._choice | dict.fromkeys(self._spec.transition.let) | after | in_file

    def uses(self) -> Iterator[tuple[SpecPath, Expression, Scope, str]]:
        """Every expression with its path, its scope and that scope in words."""
        for path, formula, scope, wording in self._formulas():
            if isinstance(formula, Draw):
                for below, expression in formula.expressions():
                    yield (*path, *below), expression, scope, wording
            elif isinstance(formula, Expression):
                yield path, formula, scope, wording

    def _formulas(self) -> Iterator[tuple[SpecPath, Any, Scope, str]]:
        spec = self._spec
        constant = (self._scope({}), "the params")
        state = (self._scope(self._state), "the params and the state")
        choice = (self._scope(self._choice), "the params, the state and the action")
        step = (
            self._scope(self._step),
            "the params, the state, the action, `let` names and `next.`",
        )
        yield ("state", "start"), spec.state.start, *state
        for name, value in spec.state.start.items() if isinstance(spec.state.start, dict) else ():
            yield ("state", "start", name), value, *constant
        yield ("state", "terminal"), spec.state.terminal, *state
        yield ("action", "allowed"), spec.action and spec.action.allowed, *choice
        yield from self._transition()
        if spec.outcome and spec.executable:
            yield ("outcome", "success"), spec.outcome.success, *state
            yield ("outcome", "score"), spec.outcome.score, *step
        pay = step if spec.executable else (Scope(spec.params), _DESCRIBED_PAY)
        for name, term in spec.terms.items():
            yield ("reward", "terms", name, "value"), term.value, *pay
            yield ("reward", "terms", name, "potential"), term.potential, *state
        for name, policy in spec.policies.items():
            for key in ("probabilities", "choose"):
                for entry, value in (getattr(policy, key) or {}).items():
                    yield ("policies", name, key, entry), value, *state

    def _transition(self) -> Iterator[tuple[SpecPath, Any, Scope, str]]:
        above: Enums = {}
        scope = self._scope(ChainMap(self._choice, above))
        wording = "the params, the state, the action and the `let` names above it"
        for name, formula in self._spec.transition.let.items():
            yield ("transition", "let", name), formula, scope, wording
            above[name] = None
        for name, formula in (self._spec.transition.next or {}).items():
            yield ("transition", "next", name), formula, scope, wording

    def fault(
        self, path: SpecPath, expression: Expression, scope: Scope, wording: str
    ) -> Finding | None:
        for name in sorted(expression.names):
            if name in self._step and not scope.defines(name) and name not in scope.bare_words:
                return invalid(
                    path,
                    f"{shown(name)} is not known here",
                    f"this may use only {wording}",
                    at_value=True,
                )
        try:
            check(expression, scope)
            check_comparisons(expression, scope, self._numeric)
        except ExpressionError as error:
            help = error.help or "correct the expression"
            return invalid(path, error.message, help, at_value=True)
        return None
