"""Inputs at the edge of what a model can hold."""

import pytest

import mdp_modeler as mdp


def one_state(term, **parts):
    return {
        "state": {"names": ["only"]},
        "action": {"names": ["stay"]},
        "transition": {"table": {"only": {"stay": "only"}}},
        "reward": {"terms": {"pay": term}},
        "discount": {"gamma": 0.5, "horizon": "infinite"},
        **parts,
    }


@pytest.mark.parametrize("term", [{"value": 1e300}, {"value": 1e100, "weight": -1e300}])
def test_pay_that_would_overflow_is_refused_at_its_term(term):
    with pytest.raises(mdp.SpecError, match="can pay more than") as caught:
        mdp.solve(one_state(term))
    assert caught.value.findings[0].path == ("reward", "terms", "pay")


def test_an_empty_policy_table_serves_where_there_is_no_choice():
    spec = one_state({"value": 1}, policies={"idle": {"table": {}}})
    assert mdp.solve(spec, policy="idle").start_value == pytest.approx(2)


@pytest.mark.parametrize("horizon", [5, 40])
def test_a_policy_may_leave_out_a_state_that_it_never_meets_before_a_deadline(horizon):
    moves = {"stay": "home", "leave": "away"}
    spec = one_state(
        {"table": {"home": 2, "away": 7}},
        state={"names": ["away", "home"], "start": "home"},
        action={"names": list(moves)},
        transition={"table": {"away": moves, "home": moves}},
        discount={"gamma": 1, "horizon": horizon},
        policies={"homely": {"table": {"home": "stay"}}},
    )
    assert mdp.solve(spec, policy="homely").start_value == pytest.approx(2 * horizon)
