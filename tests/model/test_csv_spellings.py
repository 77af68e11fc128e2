"""Names in a CSV file that differ only in letter case."""

import pytest

import mdp_modeler as mdp

ROWS = "state,action,next,probability,reward\nlow,rest,low,1,0\nLOW,work,low,1,1\n"
SPEC = """
state: {%s}
action: {}
transition: {file: model.csv}
reward: {terms: {pay: {value: file.reward}}}
discount: {gamma: 0.5, horizon: infinite}
"""


def solved(folder, names):
    (folder / "model.csv").write_text(ROWS)
    (folder / "a.mdp.yaml").write_text(SPEC % names)
    return mdp.solve(folder / "a.mdp.yaml").values.tolist()


def test_they_are_refused_where_the_spec_lists_no_names(tmp_path):
    with pytest.raises(mdp.SpecError, match="`LOW` differs from `low` only in letter case") as bad:
        solved(tmp_path, "")
    assert bad.value.findings[0].line == 3


@pytest.mark.parametrize(("names", "values"), [("[low]", [2]), ("[low, LOW]", [0, 1])])
def test_the_names_of_the_spec_settle_it(tmp_path, names, values):
    assert solved(tmp_path, f"names: {names}") == pytest.approx(values)
