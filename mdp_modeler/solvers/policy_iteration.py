"""Policy iteration in which every change of action is a proved improvement."""

import numpy as np

from mdp_modeler.progress import report_progress
from mdp_modeler.solvers.bellman import action_values, greedy
from mdp_modeler.solvers.dynamics import Floats, Ints, size_of
from mdp_modeler.solvers.errors import NotConverged
from mdp_modeler.solvers.kernels import rows_of
from mdp_modeler.solvers.linear import Estimate, PolicySystem
from mdp_modeler.solvers.loops import without_new_loops
from mdp_modeler.solvers.problem import Answer, Problem

_UNDERFLOW = 1e-300


def iterate_policies(problem: Problem, policy: Ints, *, direct: bool = False) -> Answer:
    """Improve `policy` until no action is better by more than rounding error."""
    rounds = 0
    while True:
        report_progress("Improving the policy", rounds := rounds + 1)
        answer, policy = examine(problem, policy, direct=direct)
        if np.array_equal(policy, answer.policy):
            return answer


def examine(problem: Problem, policy: Ints, *, direct: bool = False) -> tuple[Answer, Ints]:
    """A policy's values, and a better policy unless these are optimal."""
    system = PolicySystem(problem.dynamics, policy, problem.gamma, direct=direct)
    estimate = system.estimate(problem.rewards_under(policy))
    if not np.isfinite(estimate.errors).all():
        raise NotConverged(np.inf)
    answer = _answer(problem, policy, estimate)
    better = _improved(problem, answer, estimate)
    return answer, without_new_loops(problem, policy, better) if problem.gamma == 1 else better


def _answer(problem: Problem, policy: Ints, estimate: Estimate) -> Answer:
    dynamics, gamma, values = problem.dynamics, problem.gamma, estimate.values
    q = action_values(dynamics, problem.rewards, gamma, values)
    errors = estimate.errors + dynamics.rounding * np.abs(values)
    q_errors = action_values(dynamics, dynamics.rounding * np.abs(problem.rewards), gamma, errors)
    return Answer(values, q, policy, size_of(errors), q_errors)


def _improved(problem: Problem, answer: Answer, estimate: Estimate) -> Ints:
    """The policy with each action changed that another is sure to beat."""
    dynamics, policy = problem.dynamics, answer.policy
    floor = estimate.values - estimate.errors
    assert answer.q_errors is not None
    rivals = answer.q + answer.q_errors > floor[dynamics.pair_state]
    rivals[policy[policy >= 0]] = False
    sure = np.zeros(dynamics.pair_count)
    sure[rivals] = _sure_gains(problem, np.flatnonzero(rivals), estimate)
    choice = greedy(dynamics, sure)
    margin = np.where(choice >= 0, sure[choice], 0.0)
    if problem.may_stop is not None:
        stopping = -estimate.values - estimate.errors
        stops = problem.may_stop & (stopping > margin)
        choice, margin = np.where(stops, -1, choice), np.where(stops, stopping, margin)
    return np.where(margin > _UNDERFLOW, choice, policy)


def _sure_gains(problem: Problem, pairs: Ints, estimate: Estimate) -> Floats:
    """A lower bound on q - v for each of these pairs.

    Only differences of values are summed, so an action that seldom leaves its state is judged as
    sharply as any other.
    """
    dynamics, gamma, values, errors = problem.dynamics, problem.gamma, *estimate
    moves, own = rows_of(dynamics, pairs), dynamics.pair_state[pairs]
    sources, targets = own[moves.row_numbers()], moves.indices
    changes = values[targets] - values[sources]
    changes -= dynamics.rounding * np.abs(changes)
    changes -= (errors[targets] + errors[sources]) * (targets != sources)
    rewards, leaked = problem.rewards[pairs], (1 - gamma) * values[own]
    doubt = (1 - gamma) * errors[own] + dynamics.rounding * (np.abs(rewards) + np.abs(leaked))
    gains: Floats = rewards + gamma * moves.sums(moves.data * changes) - leaked - doubt
    return gains
