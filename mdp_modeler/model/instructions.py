"""The pieces of a step: each gives one named column, and marks the rows where it cannot."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from mdp_modeler.expressions import Expression, ExpressionError, evaluate
from mdp_modeler.expressions.arrays import evaluate_rows
from mdp_modeler.expressions.columns import Array, Coded, arrays_in, value_at, varies
from mdp_modeler.expressions.lookups import Lookups
from mdp_modeler.expressions.operations import OPERATIONS, Operation, equal
from mdp_modeler.expressions.values import LARGEST_INTEGER, as_number, shown
from mdp_modeler.findings import Finding, SpecPath
from mdp_modeler.model.space import Axis
from mdp_modeler.phrasing import number, shortened, suggestion

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Problem:
    """The rows that fail (a mask, or True for all), and the finding for any one of them."""

    rows: Array | bool
    explain: Callable[[int], Finding]


Result = tuple[Any, list[Problem]]


class Instruction(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def reads(self) -> frozenset[str]: ...


@dataclass(frozen=True)
class Derived:
    """A column computed from others by our own code, which cannot fail."""

    name: str
    inputs: tuple[str, ...]
    function: Callable[..., Any]

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(self.inputs)

    def run(self, columns: Values) -> Result:
        return self.function(*(columns[name] for name in self.inputs)), []


@dataclass(frozen=True)
class Constants:
    """What every expression of one spec shares."""

    params: Values
    lookups: Lookups = field(default_factory=Lookups)


@dataclass(frozen=True)
class Computed:
    """A column computed by a user's expression."""

    name: str
    path: SpecPath
    expression: Expression
    constants: Constants
    kind: str | Axis | None = None
    """What the result must be: a `number`, a `truth`, or a value of a variable."""
    gate: str | None = None
    """A boolean column. Where it is false the result is 0, and the expression cannot fail."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Names to read from other columns, as when a condition is tested on the next state."""

    @property
    def reads(self) -> frozenset[str]:
        names = {self.aliases.get(name, name) for name in self.expression.names}
        return frozenset(names | ({self.gate} if self.gate else set()))

    def run(self, columns: Values) -> Result:
        params, values = self.constants.params, {}
        for name in self.expression.names:
            if (column := self.aliases.get(name, name)) in columns:
                values[name] = columns[column]
            elif name in params:
                values[name] = params[name]
        raw, failed = self._evaluated(values)
        value, unfit = self._converted(raw)
        failed = failed | unfit
        if self.gate:
            value, failed = value * columns[self.gate], failed & columns[self.gate]
        return value, problems((failed, lambda row: self._explain(values, row)))

    def _evaluated(self, values: Values) -> tuple[Any, Any]:
        """A single row, as an environment steps, is several times quicker on plain values."""
        if any(len(array) != 1 for column in values.values() for array in arrays_in(column)):
            return evaluate_rows(self.expression, values, self.constants.lookups)
        try:
            return evaluate(self.expression, {n: value_at(c, 0) for n, c in values.items()}), False
        except ExpressionError:
            return False, True

    def _converted(self, raw: Any) -> tuple[Any, Any]:
        if self.kind is None:
            return raw, False
        if isinstance(self.kind, str):
            if isinstance(raw, np.ndarray):
                return (raw.astype(bool, copy=False) if self.kind == "truth" else raw), False
            return self._each(OPERATIONS[self.kind], raw)
        if not self.kind.values:
            value, failed = (
                (raw, False) if isinstance(raw, np.ndarray) else self._each(as_number, raw)
            )
            value, unfit = _fitted(self.kind, value)
            return value, failed | unfit
        if isinstance(raw, Coded) and raw.values is self.kind.values:
            return raw, False
        codes, failed = self._each(_Position(self.kind), raw)
        if not varies(codes):
            return self.kind.values[codes], failed
        return Coded(codes.astype(np.int64, copy=False), self.kind.values), failed

    def _each(self, convert: Operation, raw: Any) -> tuple[Any, Any]:
        if varies(raw):
            return self.constants.lookups.tabulate(convert, [raw])
        try:
            return convert(raw), False
        except ExpressionError:
            return False, True

    def _explain(self, values: Values, row: int) -> Finding:
        plain = {name: value_at(column, row) for name, column in values.items()}
        try:
            value = evaluate(self.expression, plain)
            if isinstance(self.kind, Axis):
                return self._misfit(self.kind, value)
            OPERATIONS[self.kind or "tuple"](value)
            raise ExpressionError("a number in it overflows")
        except ExpressionError as error:
            message = f"`{shortened(self.expression.text)}` fails: {error.message}"
            return self._finding("invalid-spec", message, error.help or "correct the expression")

    def _misfit(self, axis: Axis, value: Any) -> Finding:
        if axis.values:
            word = value if isinstance(value, str) else shown(value)
            message = f"`{axis.name}` becomes `{shortened(word)}`, which is not one of its values"
            return self._finding("out-of-bounds", message, suggestion(word, axis.values))
        amount = as_number(value)
        becomes = f"`{axis.name}` becomes {number(amount, 12)}"
        if axis.type == "bool":
            message = f"{becomes}, which is neither true nor false"
            return self._finding("out-of-bounds", message, "compare it with something")
        if axis.type == "int" and abs(amount - round(amount)) > _WHOLE:
            advice = "divide with `//`, or use `round`, `floor` or `ceil`"
            return self._finding("invalid-spec", f"{becomes}, but it is an `int`", advice)
        low, high = number(axis.low, 12), number(axis.high, 12)
        side = f"below its `low` of {low}" if amount < axis.low else f"above its `high` of {high}"
        advice = "keep it inside with `clip`, `min` or `max`, or widen the bounds"
        return self._finding("out-of-bounds", f"{becomes}, {side}", advice)

    def _finding(self, rule: str, message: str, help: str) -> Finding:
        return Finding(rule=rule, message=message, help=help, path=self.path, at_value=True)


_WHOLE = 1e-9
"""How far rounding may leave a whole number, as in `0.1 * 30`."""
_SLACK = 1e-11
"""How far rounding may take a `float` past a bound, as a share of the larger bound's size."""


@dataclass(frozen=True)
class _Position:
    """Finds a value in an enum. Equal instances share one lookup table."""

    axis: Axis

    def __call__(self, value: Any) -> int:
        if isinstance(value, str):
            found = self.axis.positions.get(value)
        else:
            found = self.axis.positions.get(shown(value))
            if found is None:
                matches = (at for at, known in enumerate(self.axis.values) if equal(known, value))
                found = next(matches, None)
        if found is None:
            raise ExpressionError("no such value")
        return found


def _fitted(axis: Axis, value: Any) -> tuple[Any, Any]:
    """Numbers in the variable's type, and which of them it cannot hold."""
    plain = axis.type != "bool" and type(value) is (float if axis.type == "float" else int)
    if plain and axis.low <= value <= axis.high:
        return value, False
    if plain and axis.type == "int":
        return value, True
    array = np.asarray(value)
    unfit: Any = False
    if axis.type != "float" and array.dtype.kind == "f":
        whole = np.rint(array)
        unfit = (np.abs(array - whole) > _WHOLE) | (np.abs(whole) >= LARGEST_INTEGER)
        array = np.where(unfit, 0, whole)
    if array.min().item() < axis.low or array.max().item() > axis.high:
        if axis.type == "float":
            size = max(abs(bound) for bound in (axis.low, axis.high) if np.isfinite(bound)) or 1
            inside = np.clip(array, axis.low, axis.high)
            array = np.where(np.abs(array - inside) <= _SLACK * size, inside, array)
        unfit = unfit | (array < axis.low) | (array > axis.high)
    array = array.astype(axis.dtype, copy=False)
    return (array if array.ndim else array.item()), unfit


def problems(*candidates: tuple[Any, Callable[[int], Finding]]) -> list[Problem]:
    """Those of the (failed rows, explanation) candidates that have a failed row."""
    return [
        Problem(rows, explain) for rows, explain in candidates if rows is not False and np.any(rows)
    ]


def read_by(instructions: Iterable[Instruction]) -> frozenset[str]:
    return frozenset().union(*(instruction.reads for instruction in instructions))
