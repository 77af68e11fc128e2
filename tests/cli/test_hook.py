"""The pre-commit hook, run by the real pre-commit on a scratch repository."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from mdp_modeler.rules.examples import DESCRIBED

FLAWED = DESCRIBED.replace("markov: true", "markov: false")


def test_the_hook_checks_the_staged_specs(root, project, python, tmp_path):
    manifest = root / ".pre-commit-hooks.yaml"
    (hook,) = yaml.safe_load(manifest.read_bytes())
    # The installed command stands in for pre-commit's own install, which needs a package index.
    config = {"repos": [{"repo": "local", "hooks": [hook | {"language": "system"}]}]}
    project(".pre-commit-config.yaml", yaml.safe_dump(config))
    project("pyproject.toml", "[tool.mdp-modeler]\nexclude = ['drafts']")
    environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PRE_COMMIT_HOME": str(tmp_path / ".cache"),
    }

    def run_after_staging(*names):
        subprocess.run(["git", "add", *names], check=True, env=environment)
        return python("-m", "pre_commit", "run", env=environment)

    subprocess.run(["git", "init", "-q"], check=True, env=environment)
    assert (
        python("-m", "pre_commit", "validate-manifest", manifest, env=environment).returncode == 0
    )
    project("sound.mdp.yaml", DESCRIBED)
    project("other.yaml", "no: spec")
    project("drafts/flawed.mdp.yaml", FLAWED)
    assert b"Passed" in run_after_staging(".").stdout

    project("my specs/flawed.mdp.yml", FLAWED)
    result = run_after_staging("my specs")
    assert result.returncode == 1
    assert b"my specs/flawed.mdp.yml:5:3" in result.stdout
