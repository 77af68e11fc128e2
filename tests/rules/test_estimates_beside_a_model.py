"""Estimates may stay in a spec that has become executable."""

from pathlib import Path

import pytest
import yaml

import mdp_modeler as mdp

GRIDWORLD = Path(__file__).parents[2] / "examples" / "gridworld.mdp.yaml"


@pytest.fixture
def spec():
    return yaml.safe_load(GRIDWORLD.read_text("utf-8"))


def rules(spec, **options):
    return [finding.rule for finding in mdp.lint(mdp.load(spec), **options)]


def test_a_proof_overrides_them_and_they_serve_without_one(spec):
    spec["outcome"] |= {"typical_steps": 900, "can_fail": False}
    spec["transition"]["depends_on"] = ["row", "col"]
    assert rules(spec) == []
    assert "myopic-discount" in rules(spec, max_states=4)


def test_a_dependence_that_the_model_leaves_out_is_not_proved_away(spec):
    spec["transition"]["depends_on"] = ["row", "col", "wind"]
    assert rules(spec) == ["non-markov-state"]
    spec["transition"]["let"] = {"wind": 0}
    assert rules(spec) == []


def test_scenarios_are_still_held_to_their_order(spec):
    slow, fast = ({"name": f"{n} steps", "steps": n, "ends": "success"} for n in (20, 6))
    spec["outcome"]["scenarios"] = [fast, slow]
    assert rules(spec) == []
    spec["outcome"]["scenarios"] = [slow, fast]
    assert rules(spec) == ["scenario-order"]


def test_a_scenario_must_say_what_an_expression_pays(spec):
    spec["outcome"]["scenarios"] = [{"name": "direct", "steps": 6, "ends": "success"}]
    spec["reward"]["terms"]["step"]["value"] = "-1 - row"
    with pytest.raises(mdp.SpecError, match="does not say what `step` pays"):
        mdp.load(spec)


def test_scenarios_whose_returns_overflow_do_not_tie(spec):
    dear = {"steps": 90, "ends": "success", "pays": {"step": -1e307}}
    spec["outcome"]["scenarios"] = [{"name": "one", **dear}, {"name": "other", **dear}]
    assert rules(spec) == []
