"""Optimal values and policies for an unlimited number of steps."""

import numpy as np

from mdp_modeler.solvers.bellman import action_values, greedy
from mdp_modeler.solvers.dynamics import Dynamics, Floats, Ints
from mdp_modeler.solvers.policy_iteration import iterate_policies
from mdp_modeler.solvers.problem import Answer, Problem
from mdp_modeler.solvers.solution import Method, Solution, check_accuracy, tie_tolerance, tied
from mdp_modeler.solvers.undiscounted import optimise_undiscounted


def optimise(
    dynamics: Dynamics,
    rewards: Floats,
    gamma: float,
    *,
    method: Method = "auto",
    exact: bool = False,
    warm_start: Solution | None = None,
) -> Solution:
    """The optimal values for `rewards`, the expected reward of each pair."""

    def improve(problem: Problem, policy: Ints) -> Answer:
        return iterate_policies(problem, policy, direct=method == "direct")

    if not dynamics.pair_count:
        answer = Answer(np.zeros(dynamics.state_count), greedy(dynamics, rewards), 0.0)
    elif gamma == 1:
        answer = optimise_undiscounted(dynamics, rewards, improve)
    else:
        start = warm_start.policy if warm_start else greedy(dynamics, rewards)
        answer = improve(Problem(dynamics, rewards, gamma), start)
    check_accuracy(answer.values, answer.error_bound)
    q = action_values(dynamics, rewards, gamma, answer.values)
    best = tied(dynamics, q, tie_tolerance(answer.values, exact=exact))
    return Solution(answer.values, q, best, answer.policy, answer.error_bound)
