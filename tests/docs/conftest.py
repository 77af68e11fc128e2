import shlex
import shutil
import subprocess
from itertools import takewhile
from pathlib import Path

import pytest


@pytest.fixture
def checkout(root, tmp_path, monkeypatch):
    """A scratch working folder with the files of the repository that the docs use."""
    for folder in ("examples", "schemas"):
        shutil.copytree(root / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run_line(cli, checkout):
    """Runs a line that starts with `mdp-modeler`. `piped` also runs the command after a `|`."""

    def run(line, *, piped=False):
        words = shlex.split(line, comments=True)
        call = list(takewhile(lambda word: word not in ("|", ">", "&&", "||"), words))
        result = cli(*call[1:])
        match words[len(call) :]:
            case [">", file]:
                Path(file).write_bytes(result.stdout_bytes)
            case ["|", *command] if piped:
                subprocess.run(command, input=result.stdout_bytes, check=True, timeout=60)
        return result

    return run
