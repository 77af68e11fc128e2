from pathlib import Path

import pytest

from mdp_modeler.engine.discovery import discover
from mdp_modeler.engine.settings import SettingsFinder


def found(*paths, force_exclude=False):
    files = discover(map(Path, paths), SettingsFinder(), force_exclude=force_exclude)
    return [file.as_posix() for file in files]


def test_a_search_skips_what_is_not_the_projects(project):
    for name in (
        *("b.mdp.yml", "a.mdp.yaml", "my specs/C.MDP.YAML", "other.yaml", "._a.mdp.yaml"),
        *(".git/x.mdp.yaml", "env/pyvenv.cfg", "env/x.mdp.yaml", "node_modules/x.mdp.yaml"),
    ):
        project(name, "")
    Path("loop").symlink_to(".")
    assert found(".") == ["a.mdp.yaml", "b.mdp.yml", "my specs/C.MDP.YAML"]


def test_a_file_is_found_once(project):
    assert found("a.mdp.yaml", ".", project("a.mdp.yaml", "")) == ["a.mdp.yaml"]


@pytest.mark.parametrize(
    "pattern", ["old", "old/", "specs/old", "./specs/old", "specs/old/*", "**/old/**", "x.*.yaml"]
)
def test_exclude(pattern, project):
    project("pyproject.toml", f"[tool.mdp-modeler]\nexclude = ['{pattern}']")
    excluded = "specs/old/x.mdp.yaml"
    project(excluded, "")
    project("specs/older.mdp.yaml", "")
    assert found(".") == found("specs") == ["specs/older.mdp.yaml"]
    assert found(excluded) == [excluded]
    assert found(excluded, force_exclude=True) == []


def test_an_excluded_folder_is_searched_when_named(project):
    project("pyproject.toml", "[tool.mdp-modeler]\nexclude = ['old']")
    project("old/x.mdp.yaml", "")
    assert found("old") == ["old/x.mdp.yaml"]
