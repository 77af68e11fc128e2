"""The values of a given policy for an unlimited number of steps."""

import numpy as np

from mdp_modeler.solvers.bellman import action_values, greedy, state_means
from mdp_modeler.solvers.chains import cycles, induced_chain, leaders, only_policy
from mdp_modeler.solvers.components import end_components
from mdp_modeler.solvers.dynamics import EPSILON, Bools, Dynamics, Floats, size_of
from mdp_modeler.solvers.errors import Divergence, Divergent
from mdp_modeler.solvers.graph import can_reach
from mdp_modeler.solvers.linear import PolicySystem
from mdp_modeler.solvers.loops import CANCELLED, Loops, without_specks, witness
from mdp_modeler.solvers.optimal import optimise
from mdp_modeler.solvers.solution import Method, Solution, check_accuracy, tie_tolerance, tied
from mdp_modeler.solvers.structure import steps_to_end


def evaluate(
    dynamics: Dynamics, rewards: Floats, gamma: float, weights: Floats, *, method: Method = "auto"
) -> Solution:
    """The values of the policy that takes each pair with probability `weights` in its state.

    `best` holds the actions that are greedy for these values, and `policy` the likeliest action.
    `value-iteration` evaluates by sweeps, and `direct` by one linear solve. The error bound is as
    for `optimise`. At gamma 1 a value is the limit of the expected sum of rewards; Divergent is
    raised where that is not finite.
    """
    chain = induced_chain(dynamics, weights)
    paid = _mean_rewards(dynamics, rewards, weights)
    settled, settled_error = np.zeros(dynamics.state_count), 0.0
    if gamma == 1 and (steps_to_end(chain) < 0).any():
        paid = without_specks(paid)
        loops = Loops.of(chain)
        if divergence := _divergence(chain, loops, paid):
            raise _explained(dynamics, rewards, weights > 0, chain, *divergence)
        settled, settled_error = _values_in_loops(chain, loops, paid)
        chain = chain.restricted(loops.labels[chain.acting] < 0)
        paid[chain.acting] += chain.transitions @ settled
    solved = optimise(chain, paid[chain.acting], gamma, method=method)
    values, error_bound = solved.values + settled, solved.error_bound + settled_error
    check_accuracy(values, error_bound)
    q = action_values(dynamics, rewards, gamma, values)
    best = tied(dynamics, q, max(tie_tolerance(values, exact=False), 2 * error_bound))
    return Solution(values, q, best, greedy(dynamics, weights), error_bound)


def _mean_rewards(dynamics: Dynamics, rewards: Floats, weights: Floats) -> Floats:
    """The expected reward in each state; exactly 0 where the actions' rewards cancel."""
    mean = state_means(dynamics, rewards, weights)
    rounding = EPSILON * dynamics.action_counts * state_means(dynamics, np.abs(rewards), weights)
    return np.where(np.abs(mean) > rounding, mean, 0.0)


def _divergence(chain: Dynamics, loops: Loops, paid: Floats) -> tuple[Divergence, Bools] | None:
    """How the sum of rewards diverges, and in which closed classes."""
    drift = loops.drift(paid)
    if (drift > 0).any():
        return "+inf", drift > 0
    if (drift < 0).any():
        return "-inf", drift < 0
    # A periodic class visits its phases in turn, so the sum settles only if each pays nothing.
    periods, steps = cycles(chain, loops.labels)
    inside = loops.labels >= 0
    labels = loops.labels[inside]
    phases = np.full(chain.state_count, -1)
    phases[inside] = (np.cumsum(periods) - periods)[labels] + steps[inside] % periods[labels]
    swinging = np.isin(loops.labels, loops.labels[loops.drift(paid, phases) != 0])
    return ("no limit", swinging) if swinging.any() else None


def _explained(
    dynamics: Dynamics, rewards: Floats, taken: Bools, chain: Dynamics, kind: Divergence, at: Bools
) -> Divergent:
    _, loops = end_components(dynamics, taken & at[dynamics.pair_state])
    loop = witness(dynamics, loops, -rewards if kind == "-inf" else rewards)
    return Divergent(kind, can_reach(chain, at), loop)


def _values_in_loops(chain: Dynamics, loops: Loops, paid: Floats) -> tuple[Floats, float]:
    """The limit of the expected sum in classes whose rewards cancel, and its error bound."""
    outside = loops.labels < 0
    if not paid[~outside].any():
        return np.zeros(chain.state_count), 0.0
    stops = outside | leaders(loops.labels, loops.shares)
    relative = PolicySystem(chain, only_policy(chain, stops), 1.0).estimate(paid)
    error = 2 * size_of(relative.errors) + CANCELLED * size_of(relative.values)
    return relative.values - loops.mean(relative.values), error
