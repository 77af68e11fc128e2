"""States and actions in bulk: an array for each variable, or one sortable key for each row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mdp_modeler.expressions import Name
from mdp_modeler.expressions.columns import Array, Coded
from mdp_modeler.expressions.values import LARGEST_INTEGER
from mdp_modeler.phrasing import number
from mdp_modeler.spec.models import Variable
from mdp_modeler.spec.scalars import spelling

Columns = dict[str, Array]
"""Each variable's values, row by row. An enum holds the positions of its values."""


@dataclass(frozen=True, eq=False)
class Axis:
    """One variable. `low` and `high` are inclusive, and infinite where the spec gives none."""

    name: str
    type: str
    low: float
    high: float
    values: tuple[Name, ...] = ()
    hidden: bool = False

    @classmethod
    def of(cls, name: str, variable: Variable) -> "Axis":
        values = tuple(map(Name, variable.values or ()))
        low, high = variable.low, variable.high
        assert not isinstance(low, tuple) and not isinstance(high, tuple)
        if variable.type in ("bool", "enum"):
            low, high = 0, len(values) - 1 if values else 1
        elif variable.type == "int":
            low = low if low is None else max(int(low), -LARGEST_INTEGER)
            high = high if high is None else min(int(high), LARGEST_INTEGER)
        low, high = -math.inf if low is None else low, math.inf if high is None else high
        return cls(name, variable.type, low, high, values, variable.hidden)

    @property
    def finite(self) -> bool:
        return self.type != "float" and self.high - self.low < math.inf

    @property
    def size(self) -> int:
        return int(self.high - self.low) + 1

    @property
    def dtype(self) -> Any:
        return {"float": np.float64, "bool": np.bool_}.get(self.type, np.int64)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Where each of an enum's values stands."""
        return {value: position for position, value in enumerate(self.values)}

    def operand(self, array: Array) -> Array | Coded:
        """A column as expressions see it."""
        return Coded(array, self.values) if self.values else array

    def plain(self, array: Array) -> list[Any]:
        """A column as numbers, booleans and names."""
        items: list[Any] = array.tolist()
        return [str(self.values[item]) for item in items] if self.values else items


@dataclass(frozen=True, eq=False)
class Space:
    """The variables of the state or of the action. With none, it has a single member."""

    axes: tuple[Axis, ...]

    @classmethod
    def of(cls, variables: Mapping[str, Variable]) -> "Space":
        return cls(tuple(Axis.of(name, variable) for name, variable in variables.items()))

    @cached_property
    def finite(self) -> bool:
        return all(axis.finite for axis in self.axes)

    @cached_property
    def size(self) -> int:
        """How many members a finite space has."""
        return math.prod(axis.size for axis in self.axes)

    @cached_property
    def visible(self) -> "Space":
        return Space(tuple(axis for axis in self.axes if not axis.hidden))

    def encode(self, columns: Columns, count: int) -> Array:
        """A key for each of `count` rows of a finite space: its row-major position.

        Where positions overflow 64 bits, keys are bytes that sort in the same order.
        """
        if self.size > LARGEST_INTEGER and len(self.axes) > 1:
            words = np.stack([word.encode(columns, count) for word in self._words], axis=1)
            return words.astype(">i8").view(f"V{8 * len(self._words)}").ravel()
        keys = np.zeros(count, np.int64)
        for axis in self.axes:
            keys *= min(axis.size, LARGEST_INTEGER)
            keys += columns[axis.name] - int(axis.low) if axis.low else columns[axis.name]
        return keys

    def decode(self, keys: Array) -> Columns:
        if keys.dtype.kind == "V":
            words = np.ascontiguousarray(keys).view(">i8").reshape(-1, len(self._words)).T
            parts = map(Space.decode, self._words, words)
            return {name: array for part in parts for name, array in part.items()}
        digits, rest = [], keys.astype(np.int64, copy=False)
        for axis in self.axes[:0:-1]:
            higher = rest // axis.size
            digits.append(rest - higher * axis.size)
            rest = higher
        return {
            axis.name: (digit + int(axis.low)).astype(axis.dtype, copy=False)
            for axis, digit in zip(self.axes, [rest, *reversed(digits)], strict=False)
        }

    @cached_property
    def _words(self) -> list["Space"]:
        """The variables in runs whose positions each fit in 64 bits."""
        words = [Space(self.axes[:1])]
        for axis in self.axes[1:]:
            if words[-1].size * axis.size <= LARGEST_INTEGER:
                words[-1] = Space((*words[-1].axes, axis))
            else:
                words.append(Space((axis,)))
        return words

    def operands(self, columns: Columns) -> dict[str, Any]:
        return {axis.name: axis.operand(columns[axis.name]) for axis in self.axes}

    def records(self, columns: Columns) -> list[dict[str, Any]]:
        """Each row as a mapping from variable to plain value."""
        names = [axis.name for axis in self.axes]
        plain = [axis.plain(columns[axis.name]) for axis in self.axes]
        return [dict(zip(names, row, strict=True)) for row in zip(*plain, strict=True)]

    def labels(self, columns: Columns, count: int) -> list[str]:
        """Each row as messages name it: `high`, `order=3` or `row=0,col=2`."""
        if not self.axes:
            return [""] * count
        if len(self.axes) == 1 and self.axes[0].values and self.axes[0].name in ("state", "action"):
            return self.axes[0].plain(columns[self.axes[0].name])
        return [
            ",".join(f"{name}={_spelt(value)}" for name, value in record.items())
            for record in self.records(columns)
        ]

    def label(self, columns: Columns, row: int) -> str:
        return self.labels(select(columns, np.array([row])), 1)[0]


def select(columns: Columns, rows: Array | slice) -> Columns:
    return {name: array[rows] for name, array in columns.items()}


def put(columns: Columns, rows: Array, values: Columns) -> None:
    for name, array in values.items():
        columns[name][rows] = array


def row_count(columns: Columns) -> int:
    """The number of rows of states, which have at least one variable."""
    return len(next(iter(columns.values())))


def positions(keys: Array, wanted: Array) -> Array:
    """Where each of `wanted` stands in the sorted `keys`, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    if keys.dtype.kind == "i" and len(wanted):
        low, high = min(keys[0], wanted.min()), max(keys[-1], wanted.max())
        if low == 0 and high == keys[-1] == len(keys) - 1:
            return wanted
        if high - low < 4 * len(wanted):
            table = np.full(high - low + 1, -1, np.int32)
            table[keys - low] = np.arange(len(keys))
            return np.asarray(table[wanted - low])
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, at, -1)


def _spelt(value: Any) -> str:
    if isinstance(value, float):
        return number(value, 6)
    return spelling(value)
