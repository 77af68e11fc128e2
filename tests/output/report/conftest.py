from pathlib import Path

import pytest
import yaml

SPECS = Path(__file__).parent / "specs"


@pytest.fixture(scope="session")
def find(root):
    """The file of an example, a case, or a spec beside these tests."""

    def path(name):
        folders = (SPECS, root / "examples", root / "tests" / "cases")
        return next(file for folder in folders if (file := folder / f"{name}.mdp.yaml").exists())

    return path


@pytest.fixture(scope="session")
def data(find):
    """A spec as Python data, with top-level keys replaced."""
    return lambda name, /, **keys: yaml.safe_load(find(name).read_text("utf-8")) | keys


@pytest.fixture(scope="session")
def wordy():
    """A flagged finite spec that has `text` wherever a user can write words or a name."""

    def spec(text):
        said = f"{text} is what this part has to say"
        return {
            "name": text,
            "task": text,
            "description": text,
            "params": {"note": text},
            "outcome": {"description": said},
            "state": {
                "names": ["depot", text, "done"],
                "start": "depot",
                "terminal": ["done"],
                "markov": True,
                "justification": said,
                "description": text,
            },
            "action": {"names": [text, "drive"], "description": text},
            "transition": {
                "table": {"depot": {text: text}, text: {text: "depot", "drive": "done"}},
                "description": text,
            },
            "reward": {
                "source": text,
                "terms": {
                    "arrival": {"value": 2, "when": "end", "validated_by": said},
                    text: {"table": {"depot": 1}, "role": "shaping", "description": text},
                },
            },
            "discount": {"gamma": 0.9, "horizon": "episodic", "justification": said},
            "waive": {"reward-hacking": said},
        }

    return spec
