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
