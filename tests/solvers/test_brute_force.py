"""Every solver against trying every policy, on seeded random models."""

import numpy as np
import pytest

from mdp_modeler.solvers.errors import Divergent
from mdp_modeler.solvers.evaluation import evaluate
from mdp_modeler.solvers.optimal import optimise
from mdp_modeler.solvers.reachability import max_reach, min_reach, policy_reach
from tests.solvers.models import (
    dense_chain,
    limiting,
    linear_programme,
    policies,
    random_model,
    total_reward,
    uniform,
    weights_of,
)

METHODS = ["auto", "direct", "value-iteration", "policy-iteration"]


def assert_is_loop(dynamics, error):
    states = dynamics.pair_state[error.loop]
    assert len(states)
    assert error.states[states].all()
    assert (dynamics.transitions.toarray()[error.loop, np.roll(states, -1)] > 0).all()


def check_total_reward(seed, method):
    pays = [(-2, -1, 0, 0, 1), (-1, 0), (-1, -1, 1), (0, 0, 0, 1, -3)][seed % 4]
    dynamics, rewards = random_model(seed, 4, pays)
    returns = np.array(
        [total_reward(dynamics, rewards, weights_of(dynamics, p)) for p in policies(dynamics)]
    )
    best = np.where(np.isnan(returns), -np.inf, returns).max(axis=0)
    swings = np.isnan(returns).any(axis=0)
    try:
        solution = optimise(dynamics, rewards, 1.0, method=method)
    except Divergent as error:
        assert_is_loop(dynamics, error)
        if (best == np.inf).any():
            assert (error.kind, list(error.states)) == ("+inf", list(best == np.inf))
        elif (sinking := (best == -np.inf) & ~swings).any():
            assert (error.kind, list(error.states)) == ("-inf", list(sinking))
        else:
            assert error.kind == "no limit"
            assert swings[error.states].all()
        return error.kind
    assert solution.values == pytest.approx(best, abs=solution.error_bound + 1e-11)
    earned = total_reward(dynamics, rewards, weights_of(dynamics, solution.policy))
    assert earned == pytest.approx(best, abs=1e-9)
    assert solution.best[solution.policy[dynamics.acting]].all()
    return "finite"


def test_total_reward_is_the_best_of_all_policies():
    kinds = {check_total_reward(seed, METHODS[seed // 4 % 4]) for seed in range(240)}
    assert kinds >= {"finite", "+inf", "-inf"}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("gamma", [0, 0.5, 0.95, 0.9999])
def test_discounted_values_match_a_linear_programme(gamma, method):
    for seed in range(6):
        dynamics, rewards = random_model(seed, 12, terminals=seed % 3)
        solution = optimise(dynamics, rewards, gamma, method=method)
        truth = linear_programme(dynamics, rewards, gamma)
        assert solution.values == pytest.approx(truth, rel=1e-10, abs=solution.error_bound + 1e-10)
        gaps = truth[dynamics.pair_state] - rewards - gamma * (dynamics.transitions @ truth)
        assert solution.best[gaps < 1e-10].all()
        assert not solution.best[gaps > 1e-6 * max(1, np.abs(truth).max())].any()


def test_policy_values_are_the_limit_of_the_expected_sum():
    for seed in range(150):
        dynamics, rewards = random_model(seed, 4, (-1, 0, 1), terminals=seed % 2, actions=2)
        moves, paid = dense_chain(dynamics, rewards, uniform(dynamics))
        powers = [np.eye(len(paid))]
        for _ in range(11):
            powers.append(powers[-1] @ moves)
        far = np.linalg.matrix_power(moves, 12 * 2**12)
        late_rewards = np.array([far @ power @ paid for power in powers])
        try:
            values = evaluate(dynamics, rewards, 1.0, uniform(dynamics)).values
        except Divergent as error:
            assert_is_loop(dynamics, error)
            assert np.abs(late_rewards).max() > 1e-6
        else:
            assert np.abs(late_rewards).max() < 1e-9
            bias = np.linalg.solve(np.eye(len(paid)) - moves + limiting(moves), paid)
            assert values == pytest.approx(bias, abs=1e-9)


def test_reach_probabilities_are_the_extremes_over_all_policies():
    for seed in range(60):
        dynamics, rewards = random_model(seed, 4, terminals=2)
        targets = np.arange(6) == seed % 6
        before = ~targets[dynamics.pair_state]

        def chance(weights, dynamics=dynamics, rewards=rewards, targets=targets, before=before):
            return limiting(dense_chain(dynamics, rewards, weights * before)[0]) @ targets

        chances = np.array([chance(weights_of(dynamics, p)) for p in policies(dynamics)])
        for solver, truth in [(max_reach, chances.max(axis=0)), (min_reach, chances.min(axis=0))]:
            reach = solver(dynamics, targets)
            assert reach.probabilities == pytest.approx(truth, abs=1e-9)
            assert chance(weights_of(dynamics, reach.policy)) == pytest.approx(truth, abs=1e-9)
            late = solver(dynamics, targets, within=2000 if seed < 10 else 1)
            assert (late.probabilities <= truth + 1e-9).all()
            assert seed >= 10 or late.probabilities == pytest.approx(truth, abs=1e-6)
        given = policy_reach(dynamics, targets, uniform(dynamics))
        assert given == pytest.approx(chance(uniform(dynamics)), abs=1e-9)
