import pytest
import yaml

import mdp_modeler as mdp
from mdp_modeler.rules.examples import DESCRIBED

WITH_PARAM = DESCRIBED.replace("gamma: 0.99", "gamma: g") + "params: {g: 0.99}"


def rules(findings):
    return [finding.rule for finding in findings]


def test_a_path_a_dict_and_a_spec_agree(project):
    path = project("a.mdp.yaml", WITH_PARAM)
    for source in (path, str(path), yaml.safe_load(WITH_PARAM), mdp.load(path)):
        assert mdp.lint(source) == []
        assert rules(mdp.lint(source, params={"g": 0.9})) == ["myopic-discount"]
        assert mdp.lint(source, params={"g": 0.9}, ignore=["myopic-discount"]) == []
        with pytest.raises(mdp.UsageError, match="no param"):
            mdp.load(source, {"h": 1})


def test_bad_content_raises_from_load_and_never_from_lint(project):
    path = project("a.mdp.yaml", b"\xff\xfe\xfd")
    with pytest.raises(mdp.SpecError) as raised:
        mdp.load(path)
    assert mdp.lint(path) == raised.value.findings
    assert rules(raised.value.findings) == ["invalid-spec"]


def test_a_file_gets_its_projects_settings(project):
    project("pyproject.toml", "[tool.mdp-modeler]\nignore = ['myopic-discount']")
    assert mdp.lint(project("a.mdp.yaml", WITH_PARAM), params={"g": 0.9}) == []


def test_a_missing_file_is_the_callers_fault(tmp_path):
    with pytest.raises(mdp.UsageError, match="no such file"):
        mdp.lint(tmp_path / "gone.mdp.yaml")
