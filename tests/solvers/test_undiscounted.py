"""Gamma 1, where loops decide the answer."""

import numpy as np
import pytest

from mdp_modeler.solvers.errors import Divergent, NotConverged
from mdp_modeler.solvers.evaluation import evaluate
from mdp_modeler.solvers.optimal import optimise
from tests.solvers.models import entering, grid, line, table, uniform

END = []


@pytest.fixture(params=["auto", "direct", "value-iteration", "policy-iteration"])
def solve(request):
    return lambda *states: optimise(*table(*states), 1.0, method=request.param)


def divergence(solve, *arguments):
    with pytest.raises(Divergent) as caught:
        solve(*arguments)
    return caught.value.kind, list(np.flatnonzero(caught.value.states)), list(caught.value.loop)


def follow_uniform(*states):
    dynamics, rewards = table(*states)
    return evaluate(dynamics, rewards, 1.0, uniform(dynamics))


def test_waiting_cannot_put_off_a_cost_that_follows_a_reward(solve):
    # Value iteration from zero settles on 1 here: take the reward on the last step.
    solution = solve([(0, 0), (1, 1)], [(-2, 2)], END)
    assert list(solution.values) == [0, -2, 0]
    assert solution.policy[0] == 0


def test_a_free_loop_ties_but_the_policy_leaves_it(solve):
    solution = solve([(0, 0), (0, 1)], [(0, 0), (5, 2)], END)
    assert solution.best.all()
    assert list(solution.policy) == [1, 3, -1]


def test_ending_is_preferred_to_resting_for_the_same_nothing(solve):
    assert solve([(0, 0), (-1, 1)], [(1, 2)], END).policy[0] == 1


def test_a_model_without_an_end_may_come_to_rest(solve):
    assert list(solve([(-1, 0), (3, 1)], [(0, 1)]).values) == [3, 0]


def test_a_cancelling_cycle_is_finite_if_it_can_be_left_for_as_much(solve):
    assert list(solve([(1, 1), (0, 2)], [(-1, 0)], END).values) == [0, -1, 0]


def test_a_cancelling_cycle_has_no_limit_if_leaving_is_worse(solve):
    states = [(1, 1), (-10, 2)], [(-1, 0)], END
    assert divergence(solve, *states) == ("no limit", [0, 1], [0, 2])
    assert divergence(solve, [(1, 1)], [(-1, 0)]) == ("no limit", [0, 1], [0, 1])


def test_the_sign_of_a_mixed_loop_decides(solve):
    assert list(solve([(2, 1), (0, 2)], [(-3, 0)], END).values) == [0, -3, 0]
    states = [(3, 1), (0, 2)], [(-2.999, 0)], END, [(0, 2)], [(-9, 0)]
    assert divergence(solve, *states) == ("+inf", [0, 1, 4], [0, 2])
    assert divergence(solve, [(2, 1)], [(-3, 0)]) == ("-inf", [0, 1], [1, 0])


def test_only_states_that_cannot_avoid_a_trap_sink(solve):
    states = [(0, {1: 1e-9, 3: 1 - 1e-9})], [(-1, 1)], [(9, 1), (0, 3)], END
    assert divergence(solve, *states) == ("-inf", [0, 1], [1])


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_a_paying_loop_is_found_at_any_scale(solve, scale):
    assert divergence(solve, [(scale, 0), (100 * scale, 1)], END)[0] == "+inf"


def test_rounding_in_a_reward_is_no_paying_loop(solve):
    assert solve([(0.1 + 0.2 - 0.3, 0), (1, 1)], END).values[0] == 1
    assert solve([(0.1, 1), (1, 3)], [(0.2, 2)], [(-0.3, 0)], END).values[0] == pytest.approx(1)


def test_a_huge_penalty_hides_no_small_cost(solve):
    assert solve([(-1e18, 1), (-1, 0), (-2, 1)], END).values[0] == -2


def test_a_rare_exit_keeps_its_accuracy(solve):
    rare = [(-1, {0: 1 - 1e-12, 1: 1e-12}), (-1, {0: 1 - 1.001e-12, 1: 1.001e-12})]
    assert solve(rare, END).values[0] == pytest.approx(-1 / 1.001e-12, rel=1e-12)


@pytest.mark.parametrize("side", [4, 12, 48])
@pytest.mark.parametrize("slip", [0, 0.2])
def test_shaping_only_shifts_the_values(side, slip):
    dynamics = grid(side, slip)
    potential = -10 * np.random.default_rng(0).random(side * side) * ~dynamics.terminal
    shaping = dynamics.transitions @ potential - potential[dynamics.pair_state]
    solution = optimise(dynamics, entering(dynamics, side * side - 1) + shaping, 1.0)
    assert solution.values[:-1] == pytest.approx(1 - potential[:-1], abs=1e-9)
    assert solution.best.all()


@pytest.mark.parametrize("side", [5, 20, 48])
def test_hovering_diverges_though_slips_make_every_greedy_policy_end(side):
    dynamics = grid(side, 0.2)
    rewards = 10 * entering(dynamics, side * side - 1) + entering(dynamics, side + 1) - 0.01
    kind, states, loop = divergence(optimise, dynamics, rewards, 1.0)
    assert (kind, len(states)) == ("+inf", side * side - 1)
    assert rewards[loop].sum() > 0


@pytest.mark.parametrize("goal", [0.0, 5.0])
@pytest.mark.parametrize("length", [25, 300])
def test_a_short_cut_that_takes_for_ever_is_not_where_the_search_sticks(length, goal):
    # Jumping is nearer on average, but a run of successes is all but impossible.
    def actions(place):
        step = 0.0 if place % 2 else -1.0
        jump = {0: 0.001, max(place - 1, 0): 0.899} if place > 1 else {0: 0.9}
        return [(step, {**jump, place + 1: 0.1}), (step, {place: 0.99, place + 1: 0.01})]

    dynamics, rewards = table(*map(actions, range(length)), END)
    solution = optimise(dynamics, rewards + goal * entering(dynamics, length), 1.0)
    assert -100 * length < solution.values[0] < -length


def test_a_walk_too_long_for_floating_point_is_refused():
    dynamics = line(400, [[1, -1]], [0.1, 0.9], ends=[399])
    with pytest.raises(NotConverged):
        optimise(dynamics, -np.ones(399), 1.0)


def test_a_policy_that_never_ends_is_judged_by_its_loop():
    assert list(follow_uniform([(4, {1: 0.5, 2: 0.5})], [(0, 1)], END).values) == [4, 0, 0]
    assert divergence(follow_uniform, [(0, 1)], [(-1, 1), (0, 1)]) == ("-inf", [0, 1], [1])
    assert divergence(follow_uniform, [(1, 1)], [(-1, 0)]) == ("no limit", [0, 1], [0, 1])
    assert follow_uniform([(1, 0), (-1, 0)]).values[0] == 0


def test_a_cancelling_loop_that_mixes_has_a_limit(solve):
    either = {0: 0.5, 1: 0.5}
    assert follow_uniform([(1, either)], [(-1, either)]).values == pytest.approx([1, -1])
    assert solve([(1, either)], [(-1, either)]).values == pytest.approx([1, -1])
