"""Backward induction, for episodes that are cut after a fixed number of steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdp_modeler.progress import report_progress
from mdp_modeler.solvers.bellman import action_values, greedy, state_maxima, state_means
from mdp_modeler.solvers.dynamics import Bools, Dynamics, Floats, size_of
from mdp_modeler.solvers.solution import Solution, check_accuracy, tie_tolerance, tied


@dataclass(frozen=True, eq=False)
class Stage:
    """The values with `steps_left` steps to go. If `settled`, every longer stage is the same."""

    dynamics: Dynamics
    steps_left: int
    values: Floats
    q: Floats
    settled: bool

    @cached_property
    def best(self) -> Bools:
        """The pairs that tie with their state's best, as proofs count ties."""
        return tied(self.dynamics, self.q, tie_tolerance(self.values, exact=True))


def stages(
    dynamics: Dynamics,
    rewards: Floats,
    gamma: float,
    horizon: int,
    *,
    weights: Floats | None = None,
    last_rewards: Floats | None = None,
) -> Iterator[Stage]:
    """The stages with 1, 2, ... `horizon` steps left, stopping early after a `settled` one.

    They are optimal, or those of the policy `weights`. The last step pays `last_rewards` if given.
    """
    values = np.zeros(dynamics.state_count)
    for steps_left in range(1, horizon + 1):
        report_progress("Backward induction", steps_left, horizon)
        paid = last_rewards if steps_left == 1 and last_rewards is not None else rewards
        q, later = action_values(dynamics, paid, gamma, values), values
        values = state_maxima(dynamics, q) if weights is None else state_means(dynamics, q, weights)
        settled = paid is rewards and np.array_equal(values, later)
        yield Stage(dynamics, steps_left, values, q, settled)
        if settled:
            return


def solve_horizon(
    dynamics: Dynamics,
    rewards: Floats,
    gamma: float,
    horizon: int,
    *,
    weights: Floats | None = None,
    last_rewards: Floats | None = None,
    exact: bool = False,
) -> Solution:
    """The first step's solution with `horizon` (1 or more) steps to go; see `stages`."""
    size = 0.0
    for stage in stages(
        dynamics, rewards, gamma, horizon, weights=weights, last_rewards=last_rewards
    ):
        size = max(size, size_of(stage.values))
    error_bound = 3 * dynamics.rounding * size * horizon
    check_accuracy(stage.values, error_bound)
    best = tied(dynamics, stage.q, tie_tolerance(stage.values, exact=exact))
    policy = greedy(dynamics, stage.q if weights is None else weights)
    return Solution(stage.values, stage.q, best, policy, error_bound)
