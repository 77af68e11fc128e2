"""Policy iteration in which every change of action is a proved improvement."""

from itertools import count

import numpy as np

from mdp_modeler.progress import report_progress
from mdp_modeler.solvers.bellman import greedy
from mdp_modeler.solvers.dynamics import Floats, Ints, size_of
from mdp_modeler.solvers.errors import NotConverged
from mdp_modeler.solvers.linear import Estimate, PolicySystem
from mdp_modeler.solvers.loops import without_new_loops
from mdp_modeler.solvers.problem import Answer, Problem


def iterate_policies(problem: Problem, policy: Ints, *, direct: bool = False) -> Answer:
    """Improve `policy` until no action is better by more than rounding error."""
    for rounds in count():
        report_progress("Improving the policy", rounds)
        system = PolicySystem(problem.dynamics, policy, problem.gamma, direct=direct)
        estimate = system.estimate(problem.rewards_under(policy))
        if not np.isfinite(estimate.errors).all():
            raise NotConverged(np.inf)
        better = improved(problem, policy, estimate)
        if problem.gamma == 1:
            better = without_new_loops(problem, policy, better)
        if np.array_equal(better, policy):
            break
        policy = better
    return Answer(estimate.values, policy, size_of(estimate.errors))


def improved(problem: Problem, policy: Ints, estimate: Estimate) -> Ints:
    """The policy with each action changed that another is sure to beat."""
    gain, doubt = advantages(problem, estimate)
    sure = gain - doubt
    choice = greedy(problem.dynamics, sure)
    margin = np.where(choice >= 0, sure[choice], 0.0)
    if problem.may_stop is not None:
        stopping = -estimate.values - estimate.errors
        stops = problem.may_stop & (stopping > margin)
        choice, margin = np.where(stops, -1, choice), np.where(stops, stopping, margin)
    return np.where(margin > 1e-300, choice, policy)


def advantages(problem: Problem, estimate: Estimate) -> tuple[Floats, Floats]:
    """q - v for each pair, and how wrong that may be.

    Only differences of values are summed, so an action that seldom leaves its state is judged as
    sharply as any other.
    """
    dynamics, gamma, values = problem.dynamics, problem.gamma, estimate.values
    transitions, own = dynamics.transitions, dynamics.pair_state
    sources, targets = np.repeat(own, dynamics.outcome_counts), transitions.indices
    changes = values[targets] - values[sources]
    errors = estimate.errors
    doubts = (errors[targets] + errors[sources]) * (targets != sources)
    doubts += dynamics.rounding * np.abs(changes)
    change, doubt = (
        gamma * np.add.reduceat(transitions.data * entries, transitions.indptr[:-1])
        for entries in (changes, doubts)
    )
    leaked = (1 - gamma) * values[own]
    doubt += (1 - gamma) * errors[own]
    doubt += dynamics.rounding * (np.abs(problem.rewards) + np.abs(leaked))
    return problem.rewards + change - leaked, doubt
