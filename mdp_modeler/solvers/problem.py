"""A model to optimise, and what one Bellman step proves about a guess at its values."""

from dataclasses import dataclass

import numpy as np

from mdp_modeler.solvers.dynamics import Bools, Dynamics, Floats, Ints


@dataclass(frozen=True, eq=False)
class Problem:
    """Dynamics, rewards by pair and gamma. In a `may_stop` state the agent may also settle for 0.

    A policy stops where it is -1.
    """

    dynamics: Dynamics
    rewards: Floats
    gamma: float
    may_stop: Bools | None = None

    def rewards_under(self, policy: Ints) -> Floats:
        """The reward that a policy takes in each state."""
        return np.where(policy >= 0, self.rewards[policy], 0.0)


@dataclass(frozen=True, eq=False)
class Answer:
    """Optimal values within `error_bound`, and a policy that earns them."""

    values: Floats
    policy: Ints
    error_bound: float
