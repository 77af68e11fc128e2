"""Finds and expands the states that can be reached from the start.

Breadth-first search pays Python's overhead once for each level, which is ruinous for a long chain.
So the search guesses ahead, or sweeps the whole declared space, and then keeps what it can reach.
"""

from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array

from mdp_modeler.expressions.columns import Array
from mdp_modeler.model.budget import CHUNK_ROWS, Budget, TooLarge
from mdp_modeler.model.expansion import Expander, Expansion
from mdp_modeler.model.space import Space, positions
from mdp_modeler.progress import report_progress
from mdp_modeler.solvers.dynamics import Bools, Ints, marked
from mdp_modeler.solvers.graph import depths, moves_between, search

_LEVEL_COST = 5000
"""Python's overhead for one level of the search, in rows of work."""
_DENSE_KEYS = 1 << 27
_PATIENCE = 8
_SMALL_AXES = 64


def explore(expander: Expander, start: Array, deadline: int | None) -> Expansion:
    """The states within `deadline` steps of `start`, sorted. Those at it have no pairs."""
    space, budget = expander.world.states, expander.budget
    known, frontier = _KeySet(space), start
    known.add(start)
    parts: list[Expansion] = []
    level = states = outcomes = 0
    reach, may_sweep, guesses = 1.0, True, start[:0]
    while len(frontier):
        if may_sweep and level and _worth_sweeping(space, budget, level, states):
            may_sweep = False
            with suppress(TooLarge):
                whole = sweep(Expander(expander.world, Budget(budget.max_states)))
                break
        act = level != deadline
        part = _expanded(expander, np.union1d(frontier, guesses), outcomes, act)
        if len(guesses):
            part = _reached(part, frontier)
            known.add(part.keys)
        reach = 2 * len(part.keys) / len(frontier)
        parts.append(part)
        level, states, outcomes = level + 1, states + len(part.keys), outcomes + part.size
        following = part.outcomes["moves"]["next"]
        fresh = np.flatnonzero(~known.has(following))
        frontier, first = np.unique(following[fresh], return_index=True)
        known.add(frontier)
        budget.check_states(states + len(frontier))
        report_progress("Finding states", states)
        if level >= _PATIENCE and deadline is None:
            parents = part.keys[np.searchsorted(part.first_move(), fresh[first], "right") - 1]
            guesses = _ahead(space, frontier, parents, reach, 4 * CHUNK_ROWS * states / budget.work)
            guesses = guesses[~known.has(guesses)]
    else:
        found = Expansion.joined(parts)
        return found if len(parts) == 1 else found.take(np.argsort(found.keys))
    parts.clear()
    return _within(whole, start, deadline, expander)


def sweep(expander: Expander) -> Expansion:
    """Every declared state."""
    return _expanded(expander, np.arange(expander.world.states.size), 0, True)


def steps_from_start(expansion: Expansion, start: Array) -> Ints:
    """The fewest steps from `start` to each state of a sorted expansion, or -1."""
    return depths(_graph(expansion), _among(expansion, start))


def _expanded(expander: Expander, keys: Array, outcomes: int, act: bool) -> Expansion:
    parts, done = [], 0
    for part in expander.batches(keys, act=act):
        parts.append(part)
        expander.budget.check_outcomes(outcomes := outcomes + part.size)
        if (done := done + len(part.keys)) < len(keys):
            report_progress("Expanding states", done, len(keys))
    return Expansion.joined(parts)


def _worth_sweeping(space: Space, budget: Budget, levels: int, states: int) -> bool:
    """Whether the search has cost a fair share of a sweep, so that little can be lost."""
    if space.size > budget.max_outcomes:
        return False
    cost = space.size * budget.work / states
    share = 1 / 16 if space.size <= budget.max_states else 1
    return budget.work + levels * _LEVEL_COST >= share * cost


def _within(whole: Expansion, start: Array, deadline: int | None, expander: Expander) -> Expansion:
    steps = steps_from_start(whole, start)
    kept = np.flatnonzero((steps >= 0) & (steps <= (deadline or len(steps))))
    expander.budget.check_states(len(kept))
    acting = steps[kept] != deadline
    if acting.all():
        return whole if len(kept) == len(steps) else whole.take(kept)
    parts = [whole.take(kept[acting]), _expanded(expander, whole.keys[kept[~acting]], 0, False)]
    found = Expansion.joined(parts)
    return found.take(np.argsort(found.keys))


def _reached(part: Expansion, frontier: Array) -> Expansion:
    order, _ = search(_graph(part), _among(part, frontier))
    return part.take(np.sort(order))


def _among(expansion: Expansion, keys: Array) -> Bools:
    return marked(positions(expansion.keys, keys), len(expansion.keys))


def _graph(expansion: Expansion) -> csr_array:
    """The moves among the expansion's own states."""
    targets, first = (
        positions(expansion.keys, expansion.outcomes["moves"]["next"]),
        expansion.first_move(),
    )
    count = len(expansion.keys)
    sources = np.repeat(np.arange(count, dtype=np.int32), np.diff(first))
    if targets.min(initial=0) < 0:
        sources, targets = sources[targets >= 0], targets[targets >= 0]
    return moves_between(sources, targets, count)


def _ahead(space: Space, frontier: Array, parents: Array, reach: float, room: float) -> Array:
    """Guesses: the frontier's last stride repeated, at every value of the small variables."""
    small, variety = [], 1
    for axis in sorted(space.axes, key=lambda axis: axis.size)[:-1]:
        if variety * axis.size <= _SMALL_AXES:
            small.append(axis)
            variety *= axis.size
    strides = int(min(reach, room / max(len(frontier) * variety, 1)))
    if strides < 2:
        return frontier[:0]
    now, before = space.decode(frontier), space.decode(parents)
    row, stride, variant = np.indices((len(frontier), strides + 1, variety)).reshape(3, -1)
    columns, inside = Space(tuple(small)).decode(variant), np.ones(len(row), bool)
    for axis in space.axes:
        if axis not in small:
            value = now[axis.name].astype(np.int64)
            columns[axis.name] = value[row] + stride * (value - before[axis.name])[row]
            inside &= (columns[axis.name] >= axis.low) & (columns[axis.name] <= axis.high)
    return np.unique(space.encode(columns, len(row))[inside])


class _KeySet:
    """A bitmap where the space is small enough; its untouched pages take no memory."""

    def __init__(self, space: Space) -> None:
        self._flags = np.zeros(space.size, bool) if space.size <= _DENSE_KEYS else None
        self._keys: set[int | bytes] = set()

    def add(self, keys: Array) -> None:
        if self._flags is None:
            self._keys.update(keys.tolist())
        else:
            self._flags[keys] = True

    def has(self, keys: Array) -> Bools:
        if self._flags is not None:
            return self._flags[keys]
        distinct, which = np.unique(keys, return_inverse=True)
        return np.fromiter(map(self._keys.__contains__, distinct.tolist()), bool)[which]
