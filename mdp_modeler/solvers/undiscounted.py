"""Gamma 1, where a return may be infinite, have no limit, or come from never ending at all.

Staying for ever in a free loop, one whose every reward is 0, is treated as stopping for 0. The
best policy that is sure to end or stop is then optimal, unless some loop makes the return diverge.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from mdp_modeler.solvers.bellman import action_values
from mdp_modeler.solvers.components import end_components, lasting
from mdp_modeler.solvers.dynamics import Bools, Dynamics, Floats, Ints, size_of
from mdp_modeler.solvers.errors import Divergent
from mdp_modeler.solvers.graph import can_reach, heading, steps_to
from mdp_modeler.solvers.loops import CANCELLED, PayingLoop, without_specks, witness
from mdp_modeler.solvers.problem import Answer, Problem
from mdp_modeler.solvers.structure import heading_to_end

# Finds the best policy that stops, given one that does; may raise PayingLoop.
Improver: TypeAlias = Callable[[Problem, Ints], Answer]


def optimise_undiscounted(dynamics: Dynamics, rewards: Floats, improve: Improver) -> Answer:
    """The optimal total reward and a policy that earns it, or Divergent."""
    rewards = without_specks(rewards)
    free_labels, free = end_components(dynamics, rewards == 0)
    may_stop = free_labels >= 0
    problem = Problem(dynamics, rewards, 1.0, may_stop if may_stop.any() else None)
    policy = _stopping_policy(dynamics, may_stop)
    if ((policy < 0) & ~dynamics.terminal & ~may_stop).any():
        raise _paying(problem, improve) or _trapped(problem, may_stop, improve)
    try:
        answer = improve(problem, policy)
    except PayingLoop as found:
        raise _paying(problem, improve, found.pairs) or found from None
    _check_no_swing_is_better(problem, answer)
    return replace(answer, policy=_played_out(problem, answer, free_labels, free))


def _stopping_policy(dynamics: Dynamics, may_stop: Bools) -> Ints:
    """Makes for a terminal state, or failing that for a free loop."""
    policy = heading_to_end(dynamics)
    endless = (policy < 0) & ~dynamics.terminal
    if (endless & ~may_stop).any():
        return np.where(endless, heading(dynamics, steps_to(dynamics, may_stop)), policy)
    return policy


def _tight(problem: Problem, answer: Answer) -> Bools:
    """The pairs that lose nothing against the optimal values."""
    dynamics, values = problem.dynamics, answer.values
    q = action_values(dynamics, problem.rewards, 1.0, values)
    return q >= values[dynamics.pair_state] - _slack(answer)


def _slack(answer: Answer) -> float:
    return 2 * answer.error_bound + CANCELLED * size_of(answer.values)


def _played_out(problem: Problem, answer: Answer, free_labels: Ints, free: Bools) -> Ints:
    """The policy with each stop replaced by a way to end for as much, or else by its free loop."""
    dynamics = problem.dynamics
    stops = (answer.policy < 0) & ~dynamics.terminal
    if not stops.any():
        return answer.policy
    resting = np.isin(free_labels, free_labels[stops])
    policy = np.where(resting, dynamics.first_of(free), answer.policy)
    ends = can_reach(dynamics, dynamics.terminal, dynamics.pairs_of(policy))
    tight = _tight(problem, answer)
    way_out = heading(dynamics, steps_to(dynamics, ends, tight), tight)
    return np.where(way_out >= 0, way_out, policy)


def _check_no_swing_is_better(problem: Problem, answer: Answer) -> None:
    """Raise if a loop whose rewards cancel beats stopping even at the bottom of its swing."""
    dynamics, rewards = problem.dynamics, problem.rewards
    losing = (answer.values < -_slack(answer))[dynamics.pair_state]
    if not (losing & (rewards > 0)).any():
        return
    labels, loops = end_components(dynamics, losing & _tight(problem, answer))
    owner = labels[dynamics.pair_state]
    loops &= np.isin(owner, owner[loops & (rewards > 0)])
    if loops.any():
        states = can_reach(dynamics, dynamics.states_of(loops), _tight(problem, answer))
        raise Divergent("no limit", states, witness(dynamics, loops, rewards))


def _free_to_stop(problem: Problem, pairs: Bools, improve: Improver) -> Bools:
    """Play with only `pairs`, free to stop anywhere. Returns the pairs that lose nothing.

    This has finite values unless a loop pays, which raises PayingLoop.
    """
    part, kept = problem.dynamics.restricted(pairs), np.flatnonzero(pairs)
    game = Problem(part, problem.rewards[kept], 1.0, ~part.terminal)
    chosen = np.zeros_like(pairs)
    try:
        chosen[kept] = _tight(game, improve(game, np.full(part.state_count, -1)))
    except PayingLoop as found:
        chosen[kept] = found.pairs
        raise PayingLoop(chosen) from None
    return chosen


def _paying(problem: Problem, improve: Improver, known: Bools | None = None) -> Divergent | None:
    """The states that can reach a loop that pays more than it costs, if there are any."""
    dynamics, rewards = problem.dynamics, problem.rewards
    labels, costless = end_components(dynamics, rewards >= 0)
    owner = labels[dynamics.pair_state]
    loops = costless & np.isin(owner, owner[costless & (rewards > 0)])
    shown = loops if loops.any() or known is None else known
    loops = loops | shown
    while True:
        states = can_reach(dynamics, dynamics.states_of(loops))
        rest = lasting(dynamics, ~states[dynamics.pair_state])
        if not (rewards[rest] > 0).any():
            break
        try:
            _free_to_stop(problem, rest, improve)
            break
        except PayingLoop as found:
            shown = shown if shown.any() else found.pairs
            loops = loops | found.pairs
    return Divergent("+inf", states, witness(dynamics, shown, rewards)) if shown.any() else None


def _trapped(problem: Problem, may_stop: Bools, improve: Improver) -> Divergent:
    """Why some states can neither end nor rest, given that no loop pays."""
    dynamics, rewards = problem.dynamics, problem.rewards
    safe = dynamics.terminal | may_stop
    _, loops = end_components(dynamics)
    level = np.zeros_like(loops)
    if (rewards[loops] > 0).any():
        _, level = end_components(dynamics, _free_to_stop(problem, loops, improve))
    sinking = ~_sure_to_reach(dynamics, safe | dynamics.states_of(level))
    if sinking.any():
        stuck = ~can_reach(dynamics, safe | dynamics.states_of(level))
        loops &= stuck[dynamics.pair_state]
        return Divergent("-inf", sinking, witness(dynamics, loops, -rewards))
    level &= ~can_reach(dynamics, safe)[dynamics.pair_state]
    return Divergent("no limit", ~_sure_to_reach(dynamics, safe), witness(dynamics, level, rewards))


def _sure_to_reach(dynamics: Dynamics, targets: Bools) -> Bools:
    """The states from which some policy reaches `targets` with probability 1."""
    states = can_reach(dynamics, targets)
    while True:
        narrowed = can_reach(dynamics, targets, ~dynamics.may_enter(~states))
        if np.array_equal(narrowed, states):
            return states
        states = narrowed
