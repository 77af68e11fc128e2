import re
from pathlib import Path

import numpy as np
import pytest

import mdp_modeler as mdp

# From state 0, action 0 pays 1 and stays, and action 1 pays 30 and ends in state 1.
P = np.array([[[1, 0, 0], [0, 1, 0], [0, 0, 1]], [[0, 1, 0], [0, 1, 0], [0, 0, 0]]], float)
R = np.array([[1, 30], [0, 0], [2, 0]], float)


@pytest.fixture
def init(cli, project):
    def run(*arguments, **arrays):
        np.savez("m.npz", **arrays)
        return cli("init", "--from-arrays", "m.npz", *arguments)

    return run


@pytest.mark.parametrize("seed", range(6))
def test_the_spec_solves_to_the_arrays_values(init, seed):
    rng = np.random.default_rng(seed)
    actions, states = 3, 40
    P = rng.dirichlet(np.full(states, 0.1), (actions, states))
    R = rng.normal(size=(actions, states, states))
    P[1:, rng.random(states) < 0.3] = 0
    P[:, 0], P[:, 1], R[:, 1] = 0, np.eye(states)[1], 0
    start = rng.dirichlet(np.ones(states))
    names = [f"state {index}, é" for index in range(states)]
    assert init(P=P, R=R, gamma=0.9, start=start, states=names).exit_code == 0

    allowed, values = P.any(axis=2), np.zeros(states)
    for _ in range(400):
        q = np.where(allowed, (P * (R + 0.9 * values)).sum(axis=2), -np.inf)
        values = np.where(allowed.any(axis=0), q.max(axis=0), 0)
    solved = mdp.solve("m.mdp.yaml")
    assert solved.values == pytest.approx(values, abs=1e-5)
    assert solved.start_value == pytest.approx(start @ values, abs=1e-5)
    assert mdp.load("m.mdp.yaml").state.terminal == tuple(names[:2])


def test_a_loop_that_pays_is_not_terminal_and_a_missing_gamma_is_said(init, cli):
    result = init(P=P, R=R)
    assert "no `gamma`" in result.stderr
    assert mdp.load("m.mdp.yaml").state.terminal == ("1",)
    assert mdp.solve("m.mdp.yaml").values == pytest.approx([100, 0, 200])


def test_it_lints_clean_once_it_is_filled_in(init, cli):
    init(P=P[:, :2, :2], R=R[:2] / 10, gamma=0.9)
    path = Path("m.mdp.yaml")
    assert cli("lint").exit_code == 1
    path.write_text(re.sub(r'"TODO.*"', "The owner confirmed it.", path.read_text()))
    assert mdp.lint(path) == []


@pytest.mark.parametrize(
    ("arrays", "value"),
    [
        ({"start": 2, "gamma": np.float32(0.9)}, 20),
        ({"start": "no", "states": ["no", "0", "uniform"], "gamma": [[0.5]]}, 30),
        ({"states": [b"a", b"b", b"uniform"], "actions": [7, 8], "gamma": 0.5}, 17),
        ({"start": 0, "gamma": 1, "horizon": 3.0}, 32),
        ({"start": 0, "gamma": 0.99, "horizon": np.inf}, 100),
    ],
)
def test_the_optional_arrays_as_people_save_them(init, arrays, value):
    assert init(P=P, R=R, **arrays).exit_code == 0
    assert mdp.solve("m.mdp.yaml").start_value == pytest.approx(value, rel=1e-8)


@pytest.mark.parametrize(
    "name",
    [
        "examples/student",
        "examples/student-mrp",
        "examples/gridworld-slippery",
        "examples/recycling-robot",
        "tests/cases/finite-two-goal-deadline",
        "tests/cases/finite-best-of-ten",
        "tests/cases/finite-gambler",
    ],
)
def test_export_and_init_keep_the_start_value(cli, project, root, name):
    original = root / f"{name}.mdp.yaml"
    assert cli("export", original, "-o", "m.npz").exit_code == 0
    assert cli("init", "--from-arrays", "m.npz").exit_code == 0
    assert mdp.solve("m.mdp.yaml").start_value == pytest.approx(mdp.solve(original).start_value)


def test_one_matrix_is_a_reward_process_or_a_chain(init, cli):
    matrix = np.array([[0.5, 0.5], [0, 1]])
    init(P=matrix, R=[1, 0], gamma=1)
    assert mdp.solve("m.mdp.yaml").start_value == pytest.approx(2)
    assert "chain" in init("--force", P=matrix).stderr
    assert (mdp.load("m.mdp.yaml").process, cli("solve", "m.mdp.yaml").exit_code) == ("chain", 0)


def test_the_path_is_from_the_spec_and_stays_in_the_project(init, project):
    refused = init("specs/a.mdp.yaml", P=P, R=R)
    assert (refused.exit_code, "outside its project" in refused.stderr) == (2, True)
    assert not Path("specs").exists()
    project("pyproject.toml", "")
    assert init("specs/a.mdp.yaml", P=P, R=R).exit_code == 0
    assert mdp.load("specs/a.mdp.yaml").transition.file == "../m.npz"
    assert mdp.solve("specs/a.mdp.yaml").values[0] == pytest.approx(100)


def test_the_arrays_are_never_written_over(init):
    assert init("m.npz", "--force", P=P, R=R).exit_code == 2
    assert np.array_equal(np.load("m.npz")["P"], P)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"P": P.transpose(1, 0, 2)}, "the layout (S, A, S)"),
        ({"P": P.transpose(1, 2, 0), "states": list("abc")}, "the layout (S, S, A)"),
        ({"P": P.reshape(6, 3)}, "shape (6, 3)"),
        ({"P": 1.0}, "shape ()"),
        ({"P": P * 0.9}, "probability-sum"),
        ({"P": P * 0, "start": 0}, "no state leads anywhere"),
        ({"P": None}, "no array `P`"),
        ({"R": None}, "no array `R`"),
        ({"R": R.T}, "the layout (A, S)"),
        ({"states": ["a", "b"]}, "has 2 names"),
        ({"states": ["a", "b", "a"]}, "`a`"),
        ({"states": np.array(["a", "b", "c"], object)}, "pickled"),
        ({"start": "home"}, "not in `states`"),
        ({"start": [0.5, 0.4, 0]}, "probability-sum"),
        ({"gamma": 99}, "gamma-range"),
        ({"gamma": [0.9, 0.99]}, "one number"),
        ({"horizon": 2.5}, "horizon"),
    ],
)
def test_bad_arrays_get_a_message_and_no_spec(init, changes, message):
    result = init(**{k: v for k, v in ({"P": P, "R": R} | changes).items() if v is not None})
    assert (result.exit_code, [path.name for path in Path().iterdir()]) == (1, ["m.npz"])
    assert message in result.stderr
    assert "--> m.npz" in result.stderr
