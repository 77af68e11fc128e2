import json

import pytest

from mdp_modeler.engine.settings import settings_for
from mdp_modeler.rules.examples import DESCRIBED, Example

UNJUSTIFIED = Example("described", "discount: {gamma: 0.99, horizon: episodic}").text
TABLE = "[tool.mdp-modeler]\n"
IGNORING = TABLE + 'ignore = ["discount-unjustified"]\n'


def test_each_file_gets_the_nearest_table(cli, project):
    project("pyproject.toml", IGNORING)
    project("strict/pyproject.toml", TABLE)
    project("package/pyproject.toml", "[project]\nname = 'other'")
    for folder in ("strict", "package/deep"):
        project(f"{folder}/a.mdp.yaml", UNJUSTIFIED)
    lines = cli("lint", "--format", "concise").stdout.splitlines()
    assert [line.split(":")[0] for line in lines] == ["strict/a.mdp.yaml"]


def test_options_override_settings(cli, project):
    project("a.mdp.yaml", UNJUSTIFIED)
    project("pyproject.toml", IGNORING)
    assert cli("lint").exit_code == 0
    assert cli("lint", "--select", "Discount-Unjustified").exit_code == 1
    assert cli("lint", "--ignore", "action-bounds,reward-range").exit_code == 1
    project("pyproject.toml", TABLE + 'fail-on = "error"')
    assert cli("lint").exit_code == 0
    assert cli("lint", "--fail-on", "warning").exit_code == 1


def test_a_file_saved_on_windows_is_read(project):
    file = project("pyproject.toml", (TABLE + "max-states = 1e6").replace("\n", "\r\n"))
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes())
    assert settings_for(None).max_states == 1_000_000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE + "fail_on = 'error'", "did you mean `fail-on`?"),
        (TABLE + "ignore = ['reward-rang']", "did you mean `reward-range`?"),
        (TABLE + "select = 'reward-range'", "expected a list"),
        (TABLE + "max-states = true", "whole number"),
        (TABLE + "max-states = 0", "at least 1"),
        (TABLE + "fail-on = 'note'", '"error" or "warning"'),
        (TABLE + "extra-schema = 'https://example.invalid/s.json'", "nothing is downloaded"),
        (TABLE + "select = [", "pyproject.toml"),
        ("[tool.mdp_modeler]", "hyphen"),
        ("[tool]\nmdp-modeler = 1", "must be a table"),
        (TABLE.encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_settings_name_their_cause(content, cause, cli, project):
    project("a.mdp.yaml", DESCRIBED)
    project("pyproject.toml", content)
    result = cli("lint")
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_a_broken_file_of_another_tool_is_passed_over(project):
    project("pyproject.toml", "[[[")
    assert settings_for(None).root is None


@pytest.fixture
def under_schema(cli, project):
    def run(schema, spec=DESCRIBED, *options, name="house.json"):
        project("a.mdp.yaml", spec)
        project(f"rules/{name}", schema if isinstance(schema, str) else json.dumps(schema))
        project("pyproject.toml", TABLE + f"extra-schema = 'rules/{name}'")
        return cli("lint", *options)

    return run


LOW_GAMMA = {"properties": {"gamma": {"maximum": 0.98, "description": "Keep it short."}}}


def test_a_house_rule_sees_numbers_worked_out(under_schema):
    spec = DESCRIBED.replace("gamma: 0.99", "gamma: 1 - 1 / n") + "params: {n: 100}"
    schema = {"properties": {"discount": LOW_GAMMA}}
    result = under_schema(schema, spec)
    assert result.exit_code == 1
    assert "a.mdp.yaml:14:12" in result.stdout
    assert "help: Keep it short." in result.stdout
    assert under_schema(schema, spec, "--set", "n=40").exit_code == 0


def test_a_house_schema_may_be_yaml(under_schema):
    assert "'domain' is a required" in under_schema("required: [domain]", name="h.yaml").stdout


def test_a_house_schema_may_refer_to_a_neighbour_but_no_further(under_schema, project):
    def referring(address):
        return under_schema({"properties": {"discount": {"$ref": address}}})

    project("rules/discount.json", json.dumps(LOW_GAMMA))
    project("outside.json", json.dumps(LOW_GAMMA))
    assert referring("discount.json").exit_code == 1
    assert referring("../outside.json").exit_code == 2


def test_a_house_schema_fetches_nothing(under_schema, monkeypatch):
    requests = []
    monkeypatch.setattr("urllib.request.urlopen", lambda *request, **_: requests.append(request))
    result = under_schema({"$ref": "https://example.invalid/schema.json"})
    assert (result.exit_code, requests) == (2, [])
    assert "nothing is downloaded" in result.stderr


@pytest.mark.parametrize(
    "schema", ["{", "[1]", "3", '{"type": 5}', '{"$ref": "#"}', '{"pattern": "("}']
)
def test_a_broken_house_schema_is_a_usage_error(schema, under_schema):
    result = under_schema(schema)
    assert result.exit_code == 2
    assert "house.json" in result.stderr
