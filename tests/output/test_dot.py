import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import mdp_modeler as mdp
from mdp_modeler.model.build import build_model
from mdp_modeler.output.dot import model_as_dot

needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def graphviz(text, form):
    run = subprocess.run(["dot", f"-T{form}"], input=text.encode(), capture_output=True, timeout=60)
    assert (run.returncode, run.stderr) == (0, b"")
    return run.stdout


def example(root, name):
    return model_as_dot(build_model(mdp.load(root / "examples" / f"{name}.mdp.yaml")))


def test_a_sure_action_is_one_arrow_and_a_gamble_forks(root):
    assert example(root, "recycling-robot").splitlines() == [
        'digraph "recycling-robot" {',
        "  rankdir=LR;",
        '  s0 [label="high\\nstart", penwidth=2];',
        '  s1 [label="low"];',
        "  a0 [shape=point];",
        '  s0 -> a0 [label="search", dir=none];',
        '  a0 -> s0 [label="0.8 (+5)", style=dashed];',
        '  a0 -> s1 [label="0.2 (+5)", style=dashed];',
        '  s0 -> s0 [label="wait (+1)"];',
        "  a2 [shape=point];",
        '  s1 -> a2 [label="search", dir=none];',
        '  a2 -> s0 [label="0.6 (-3)", style=dashed];',
        '  a2 -> s1 [label="0.4 (+5)", style=dashed];',
        '  s1 -> s1 [label="wait (+1)"];',
        '  s1 -> s0 [label="recharge"];',
        "}",
    ]


def test_a_process_with_no_actions_has_no_forks(root):
    text = example(root, "student-mrp")
    assert 's0 -> s1 [label="0.5 (-2)"]' in text
    assert 's6 [label="sleep", peripheries=2]' in text
    assert "point" not in text


def test_a_model_from_arrays():
    model = mdp.Model.from_arrays(np.array([[[0, 1], [0, 0]]]), np.array([2, 0]), 0.9)
    assert '(+2)"]' in model_as_dot(model)


@needs_graphviz
def test_graphviz_finds_every_state_and_move(root):
    graph = json.loads(graphviz(example(root, "gridworld"), "json0"))
    assert (len(graph["objects"]), len(graph["edges"])) == (16, 15 * 4)


@needs_graphviz
def test_names_stay_text():
    names = ['say "hi"', "end\\", "\\N\\l", "<b>x</b>", "&lt;", '"]; x -> y ["', "{a|b}", "é 日本"]
    spec = {
        "name": 'a" { \\',
        "process": "chain",
        "state": {"names": names},
        "transition": {"table": dict.fromkeys(names, names[0])},
    }
    svg = ElementTree.fromstring(graphviz(model_as_dot(build_model(mdp.load(spec))), "svg"))
    nodes = [group for group in svg.iterfind(".//{*}g") if group.get("class") == "node"]
    assert sorted(node.find("{*}text").text for node in nodes) == sorted(names)
