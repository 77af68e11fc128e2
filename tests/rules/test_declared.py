"""The numbers, places and edge cases of the rules that work on declared evidence."""

from pathlib import Path

import pytest

import mdp_modeler as mdp
from mdp_modeler.rules.examples import Example

CASES = Path(__file__).parents[1] / "cases"


def only(findings, rule):
    (finding,) = (each for each in findings if each.rule == rule)
    return finding


def case(name, rule, changes=None):
    spec = mdp.load(CASES / f"described-{name}.mdp.yaml")
    return only(mdp.lint(spec.changed(changes or {})), rule)


@pytest.fixture
def alarms(lint_text):
    def run(changes):
        findings = lint_text(Example("described", changes).text)
        return [finding.rule for finding in findings if finding.severity != "note"]

    return run


def test_quitting_is_set_against_surviving():
    witness = case("drone-leaves-arena", "failure-pays").witness
    assert witness["failing"] == pytest.approx(-1.1)
    assert witness["playing"] == pytest.approx(sum(-0.1 * 0.99**t for t in range(1200)))


def test_hovering_runs_for_the_rest_of_the_episode():
    finding = case("hover-beside-goal", "reward-hacking")
    assert finding.witness["idling"] == pytest.approx(sum(9 * 0.99**t for t in range(441)))
    assert finding.witness["finishing"] == 15
    assert (finding.line, finding.column, finding.severity) == (20, 5, "warning")
    assert "default" not in finding.help


def test_a_finding_that_rests_on_the_default_idle_says_so():
    finding = case("hover-beside-goal", "reward-hacking", {"reward.terms.closeness.idle": None})
    assert "no `idle` on `closeness`" in finding.help


def test_an_infinite_return_leaves_the_witness_strict():
    endless = {"discount.gamma": 1, "discount.time_limit": None}
    finding = case("hover-beside-goal", "reward-hacking", endless)
    assert "infinity" in finding.message
    assert finding.witness["idling"] is None


def test_a_repair_also_cures_the_fault_that_the_first_one_hid():
    finding = case("hover-beside-goal", "myopic-discount", {"discount.gamma": 0.9})
    assert finding.repair["discount.gamma"] == 0.99
    assert finding.repair["reward.terms.closeness.potential"] is True


def test_a_repair_that_must_widen_the_range_says_so():
    long_task = {"outcome.can_fail": True, "discount.gamma": 1}
    finding = case("mountain-car", "failure-pays", long_task)
    assert finding.repair == {
        "reward.terms.failure": {"value": -200, "when": "failure", "role": "cost"}
    }
    assert "reward-range" in finding.help


def test_a_tie_of_scenarios_is_a_warning():
    assert case("crash-beats-idling", "scenario-order").severity == "error"
    tied = case("grpo-maths", "scenario-order", {"reward.terms.layout.weight": 0})
    assert tied.severity == "warning"


def test_the_range_counts_success_and_failure_on_separate_steps():
    penalty = {"value": -3, "when": "failure", "role": "cost"}
    bonus = {"value": 4, "when": "success", "role": "outcome"}
    changes = {"reward.terms.crash": penalty, "reward.terms.done": bonus}
    witness = case("rlhf-token-kl", "reward-range", changes).witness
    assert (witness["low"], witness["high"]) == pytest.approx((-8.4, 9.15))


def test_the_magnitude_note_gives_the_factor():
    assert case("ratio-100", "reward-magnitude").witness["factor"] == 0.01


@pytest.mark.parametrize(
    ("bounds", "flagged"),
    [
        ("low: -10, high: 10", False),
        ("low: 0, high: 1", False),
        ("low: [-1, 0], high: [1, 10]", False),
        ("low: -10.5, high: 1", True),
        ("low: 0.1, high: 1", True),
        ("low: 0", True),
        ("low: -.inf, high: .inf", True),
        ("low: [-1, 2], high: 3", True),
    ],
)
def test_action_bounds(bounds, flagged, alarms):
    action = "action: {variables: {push: {type: float, shape: [2], %s}}}"
    assert alarms(action % bounds) == ["action-bounds"] * flagged


def test_a_single_step_needs_no_clock(alarms):
    changes = """
        outcome: {description: The pick is right.}
        discount: {gamma: 1, horizon: 1, justification: There is one decision.}
    """
    assert alarms(changes) == []


def test_a_game_graded_at_the_end_is_sound(alarms):
    changes = """
        outcome: {description: Win the game., typical_steps: 80, can_fail: true}
        reward: {terms: {result: {range: [-1, 1], typical: %s, when: end, role: outcome}}}
    """
    assert alarms(changes % 0) == alarms(changes % 0.8) == []


def test_an_outcome_paid_as_a_penalty_is_not_drowned(alarms):
    changes = """
        outcome: {description: The arm never falls.}
        reward:
          terms:
            fall: {value: -1, when: failure, role: outcome}
            effort: {range: [-0.02, 0], typical: -0.002, role: cost}
        waive: {reward-range: Falls are frequent early in training.}
    """
    assert alarms(changes) == []


def test_a_bare_five_tuple_gets_one_finding_for_each_gap(lint_text):
    findings = lint_text("""
        state: {variables: {x: {type: float}}}
        action: {names: [a, b]}
        transition: {kind: sample-only}
        reward: {terms: {gain: {range: [0, 1], typical: 0.5}}}
        discount: {gamma: 0.9, horizon: infinite}
    """)
    assert [(finding.rule, finding.line) for finding in findings] == [
        ("markov-unjustified", 2),
        ("reward-not-outcome", 5),
        ("discount-unjustified", 6),
    ]


CONTINUOUS = """
    outcome: {description: The cart reaches the end., success: x > 1}
    state:
      variables: {x: {type: float}, wind: {type: float, hidden: true}}
      start: {x: 0, wind: 0}
      terminal: x > 1
      markov: true
      justification: The position is all that matters.
    action: {names: [push, wait]}
    transition:
      let: {drift: wind / 10}
      next: {x: x + drift + (action == push) / 10, wind: {normal: [%s, 0.1]}}
    reward:
      terms:
        arrived: {value: 1, when: success, role: outcome}
        time: {value: %s, role: shaping}
"""


def test_constants_serve_a_continuous_spec(alarms):
    assert alarms(CONTINUOUS % (0, -0.02)) == []
    assert alarms(CONTINUOUS % (0, 0.1)) == ["reward-hacking"]
    assert alarms(CONTINUOUS % (0, -0.001)) == ["reward-range"]
    assert alarms(CONTINUOUS % ("wind", -0.02)) == ["non-markov-state"]
