import re
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import mdp_modeler as mdp

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
GRIDWORLD = EXAMPLES / "gridworld.mdp.yaml"


@pytest.mark.parametrize("method", ["auto", "direct", "value-iteration", "policy-iteration"])
@pytest.mark.parametrize(
    ("name", "policy", "gamma", "values"),
    [
        ("gridworld", "uniform", 0.5, [-1.99958]),
        ("gridworld", "uniform", 0.9, [-9.36089]),
        ("gridworld", "uniform", 0.99, [-39.41165]),
        ("gridworld", "uniform", 1, [-59.42857]),
        ("gridworld", "optimal", 0.99, [-5.85199]),
        ("gridworld", "optimal", 1, [-6]),
        ("gridworld-slippery", "uniform", 0.99, [-39.41165]),
        ("student-mrp", "optimal", 0.9, [-5.0127, 0.9427, 4.0870, 10, 1.9084, -7.6376]),
        ("student-mrp", "uniform", 1, [-12.5432, 1.4568, 4.3210, 10, 0.8025, -22.5432]),
        ("student", "uniform", 1, [-1.3077, 2.6923, 7.3846, -2.3077]),
        ("student", "optimal", 1, [6, 8, 10, 6]),
        ("recycling-robot", "optimal", 0.9, [42.37288]),
    ],
)
def test_reference_answers(name, policy, gamma, values, method):
    result = mdp.solve(EXAMPLES / f"{name}.mdp.yaml", policy, gamma=gamma, method=method)
    assert result.values[: len(values)] == pytest.approx(values, abs=6e-5 + result.error_bound)
    assert result.start_value == result.values[0]


def test_the_pub_is_worth_9_4():
    result = mdp.solve(EXAMPLES / "student.mdp.yaml")
    assert result.q[2, result.action_names.index("pub")] == pytest.approx(9.4)
    assert result.action_names[result.actions[3]] == "quit"


def test_a_uniform_walk_cut_at_200_steps():
    spec = mdp.load(GRIDWORLD).changed({"discount.horizon": 200})
    assert mdp.solve(spec, "uniform", gamma=1).start_value == pytest.approx(-58.32, abs=0.005)


def test_car_rental():
    result = mdp.solve(EXAMPLES / "car-rental.mdp.yaml")
    assert result.start_value == pytest.approx(421.414, abs=5e-4)


@pytest.mark.parametrize(
    ("case", "policy", "value"),
    [
        (case, policy, float(value))
        for case in sorted((ROOT / "tests/cases").glob("*.mdp.yaml"))
        for policy, value in re.findall(r"# (optimal|uniform): (\S+)", case.read_text("utf-8"))
    ],
)
def test_start_values_of_the_cases(case, policy, value):
    assert mdp.solve(case, policy).start_value == pytest.approx(value, abs=5e-4)


def test_rows_have_the_whole_horizon_to_go():
    result = mdp.solve(mdp.load(GRIDWORLD, {"size": 9}).changed({"discount.horizon": 3}), gamma=1)
    assert result.state_count == 10
    assert result.values == pytest.approx([-3] * 10)


def test_a_potential_shifts_values_by_itself_even_at_a_deadline():
    case = mdp.load(ROOT / "tests/cases/finite-potential-with-deadline.mdp.yaml")
    plain = mdp.solve(case.changed({"reward.terms.hint": None}), "uniform")
    shift = np.array([0, 1, 2, 3, 4, 0])
    assert mdp.solve(case, "uniform").values == pytest.approx(plain.values - shift)


@pytest.mark.parametrize(
    ("policy", "value"),
    [
        ({"choose": "down if row < 3 else right"}, -6),
        ({"probabilities": {"down": "row < 3", "right": "3 * (col < 3)"}}, -6),
        ({"probabilities": dict.fromkeys(["up", "down", "left", "right"], 2)}, -59.42857),
        (
            {
                "table": {f"row=0,col={col}": "right" for col in range(3)}
                | {f"row={row},col=3": {"down": 0.5, "right": 0.5} for row in range(3)}
            },
            -9,
        ),
    ],
)
def test_named_policies(policy, value):
    spec = mdp.load(GRIDWORLD).changed({"policies": {"mine": policy}})
    result = mdp.solve(spec, "mine", gamma=1)
    assert (result.start_value, result.success) == pytest.approx((value, 1))


@pytest.mark.parametrize(
    ("policy", "rule", "words"),
    [
        ({"choose": "up"}, "divergent-return", "mine"),
        ({"table": {"row=0,col=0": "down"}}, "invalid-spec", "row=1,col=0"),
        ({"choose": "down if 1 / (2 - row) else up"}, "invalid-spec", "division by zero"),
        ({"probabilities": {"up": -1, "down": 2}}, "probability-sum", "probability"),
    ],
)
def test_a_policy_without_a_value_says_why(policy, rule, words):
    with pytest.raises(mdp.SpecError) as caught:
        mdp.solve(mdp.load(GRIDWORLD).changed({"policies": {"mine": policy}}), "mine", gamma=1)
    (finding,) = caught.value.findings
    assert finding.rule == rule
    assert words in finding.message


def test_an_infinite_value_out_of_reach_is_no_number():
    result = mdp.solve(
        {
            "process": "mrp",
            "state": {"names": ["a", "b", "end"], "start": "a", "terminal": ["end"]},
            "transition": {"table": {"a": "end", "b": "b"}},
            "reward": {"terms": {"step": {"value": 1}}},
            "discount": {"gamma": 1, "horizon": "episodic"},
        }
    )
    np.testing.assert_array_equal(result.values, [1, np.nan, 0])


@pytest.mark.parametrize(
    "arguments", [{"policy": "best"}, {"gamma": 1.5}, {"gamma": np.nan}, {"method": "fast"}]
)
def test_bad_arguments(arguments):
    with pytest.raises(mdp.UsageError):
        mdp.solve(GRIDWORLD, **arguments)


# The forest example of pymdptoolbox, whose documentation gives the values.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0, 0], [0, 1], [4, 2]])
EACH_TRANSITION = np.repeat(R.T[:, :, None], 3, axis=2)


@pytest.mark.parametrize("P", [P, P.tolist(), [sparse.coo_matrix(p) for p in P]])
@pytest.mark.parametrize("R", [R, EACH_TRANSITION, [sparse.csr_array(r) for r in EACH_TRANSITION]])
def test_models_from_arrays(P, R):
    result = mdp.solve(mdp.Model.from_arrays(P, R, gamma=0.9))
    assert result.values == pytest.approx([26.244, 29.484, 33.484])
    assert result.actions.tolist() == [0, 0, 0]


def test_a_zero_row_forbids_its_action_and_the_arrays_are_left_alone():
    given = [sparse.csr_array([[0, 0.9999999], [0, 0]]), sparse.csr_array((2, 2))]
    model = mdp.Model.from_arrays(given, [[1, 50], [7, 7]], gamma=1)
    assert mdp.solve(model).values.tolist() == [1, 0]
    assert given[0][0, 1] == 0.9999999


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        ((P * 0.9, R, 0.9), "probability-sum"),
        ((P, R, 1.1), "gamma-range"),
        ((P, R, 1), "undiscounted-infinite-horizon"),
        ((P, R[:2], 0.9), "invalid-spec"),
        (([[[1], [1, 0]]], R, 0.9), "invalid-spec"),
        (("P", R, 0.9), "invalid-spec"),
    ],
)
def test_faulty_arrays(arguments, rule):
    with pytest.raises(mdp.SpecError) as caught:
        mdp.solve(mdp.Model.from_arrays(*arguments))
    assert [finding.rule for finding in caught.value.findings] == [rule]
