"""One step of the Bellman equation, and the greedy choice that follows it."""

import numpy as np

from mdp_modeler.solvers.dynamics import Dynamics, Floats, Ints


def action_values(dynamics: Dynamics, rewards: Floats, gamma: float, values: Floats) -> Floats:
    """q = r + gamma P v."""
    q: Floats = dynamics.transitions @ (gamma * values)
    q += rewards
    return q


def state_maxima(dynamics: Dynamics, q: Floats) -> Floats:
    """The largest `q` in each state; 0 in a terminal one."""
    values = np.zeros(dynamics.state_count)
    values[dynamics.acting] = np.maximum.reduceat(q, dynamics.first_pair[dynamics.acting])
    return values


def state_means(dynamics: Dynamics, q: Floats, weights: Floats) -> Floats:
    """The weighted sum of `q` in each state; 0 in a terminal one."""
    sums = np.bincount(dynamics.pair_state, weights * q, dynamics.state_count)
    return sums.astype(np.float64, copy=False)


def greedy(dynamics: Dynamics, q: Floats) -> Ints:
    """The first pair with the largest `q` in each state; -1 in a terminal one."""
    return dynamics.first_of(q == state_maxima(dynamics, q)[dynamics.pair_state])
