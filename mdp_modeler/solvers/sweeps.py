"""Rough evaluation of a policy by repeating v <- r + gamma P v."""

import numpy as np

from mdp_modeler.solvers.dynamics import Floats, Ints, size_of
from mdp_modeler.solvers.kernels import affine, rows_of
from mdp_modeler.solvers.problem import Problem


def sweep(
    problem: Problem, policy: Ints, values: Floats, most: int, enough: float
) -> tuple[Floats, int]:
    """Sweep until the changes are within `enough` of each other, or `most` times. Says how often.

    A change that is the same in every state does not alter which actions are best.
    """
    moves, rewards = rows_of(problem.dynamics, policy), problem.rewards_under(policy)
    moves.data[:] *= problem.gamma
    stops = policy.min() < 0
    done, check = 0, 3
    old = values
    while done < most:
        older, old, values = old, values, affine(moves, values, rewards)
        done += 1
        if done == check:
            change, check = values - old, check + 1 + done // 3
            if np.ptp(change) <= enough:
                break
            if stops:
                values = _extrapolated(values, change, old - older)
    return values, done


def _extrapolated(values: Floats, change: Floats, before: Floats) -> Floats:
    """Where the values are going, if each change is now a fixed share of the one before."""
    peak = np.abs(before).argmax()
    if not before[peak] or not 0.5 < (ratio := change[peak] / before[peak]) < 1 - 1e-9:
        return values
    if size_of(change - ratio * before) > 0.2 * (1 - ratio) * abs(change[peak]):
        return values
    ahead: Floats = values + change * (ratio / (1 - ratio))
    return ahead
