import io
import zipfile

import numpy as np
import pytest

import mdp_modeler as mdp

SPEC = """
state: {names: [high, low], start: high}
action: {names: [search, wait, recharge]}
transition: {file: %s}
reward: {terms: {cans: {value: file.reward}}}
discount: {gamma: 0.9, horizon: infinite}
"""
CSV = """state,action,next,probability,reward
high,search,high,0.8,5
high,search,low,0.2,5
high,wait,high,1,1
low,search,low,0.4,5
low,search,high,0.6,-3
low,wait,low,1,1
low,recharge,high,1,0
"""
# Searching when high and recharging when low: V = 5 + 0.9 (0.8 V + 0.2 * 0.9 V).
VALUE = 5 / (1 - 0.72 - 0.162)


def with_file(project, name, content, spec=SPEC):
    project(name, content)
    return project("robot.mdp.yaml", spec % name)


def fault(path):
    with pytest.raises(mdp.SpecError) as caught:
        mdp.solve(path)
    (finding,) = caught.value.findings
    return finding


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        CSV.replace("\n", "\r\n").encode("utf-8-sig"),
        CSV.replace("\n", "\r"),
        CSV.replace(",", "\t").encode("utf-16"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace("0.8", '"0,8"').replace("0.2", '"0,2"'),
        "sep=;\nRobot, week 3;;\n\n" + CSV.replace(",", ";"),
        CSV.upper(),
        CSV.replace("\n", ",\n,,,,\n\n").replace(",", " , "),
        CSV.replace("0.8", "80%").replace("0.2", "1/5").replace("-3", "−3"),
        CSV.replace("next", "Next state"),
        CSV.replace("high,wait,high,1,1", "high,wait,high,0.5,0\nhigh,wait,high,0.5,2"),
    ],
    ids=range(12),
)
def test_a_spreadsheets_file_gives_the_same_model(project, content):
    assert mdp.solve(with_file(project, "m.csv", content)).start_value == pytest.approx(VALUE)


def test_an_accent_typed_apart_from_its_letter_is_the_same_name(project):
    path = with_file(
        project, "m.csv", CSV.replace("wait", "cafe\u0301"), SPEC.replace("wait", "café")
    )
    assert mdp.solve(path).start_value == pytest.approx(VALUE)


def test_names_come_from_the_file(project):
    bare = SPEC.replace("names: [high, low], ", "").replace("names: [search, wait, recharge]", "")
    result = mdp.solve(with_file(project, "m.csv", CSV, bare))
    assert result.states == [{"state": "high"}, {"state": "low"}]
    assert result.best == [["search"], ["recharge"]]


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (CSV.replace("low,wait", "lwo,wait"), 7, "did you mean `low`"),
        (CSV.replace("0.4", "0.5"), 5, "sum to 1.1"),
        (CSV.replace("0.4", "0,4"), 5, "a comma splits a cell"),
        (CSV.replace("-3", "nan"), 6, "not a finite number"),
        (CSV.replace("-3", ""), 6, "write 0"),
        (CSV.replace("-3", '"1,000"'), 6, "could be 1000"),
        (CSV.replace(",", ";").replace(".", ",").replace("-3", "1.000"), 6, "could be 1000"),
        (CSV.replace("reward", "rewrd"), 1, "did you mean `reward`"),
        (CSV.partition("\n")[2], 1, "header lacks"),
        ("Title\n\n" + CSV + "Total\n", 11, "this row has 1"),
        (CSV.replace("wait", "wäit").encode("latin-1"), 4, "another encoding"),
        ("", 1, "header lacks"),
    ],
    ids=range(12),
)
def test_a_fault_points_at_its_row(project, content, line, words):
    finding = fault(with_file(project, "m.csv", content))
    assert (finding.file[-5:], finding.line) == ("m.csv", line)
    assert words in f"{finding.message} {finding.help}"


def test_rewards_that_no_term_reads_are_an_error(project):
    path = with_file(project, "m.csv", CSV, SPEC.replace("file.reward", "1"))
    assert "no term reads" in fault(path).message


@pytest.mark.parametrize("name", ["../secret.csv", "link.csv", "../absent.csv"])
def test_a_file_outside_the_project_is_not_read(project, name):
    secret = project("secret.csv", "password")
    path = project("work/robot.mdp.yaml", SPEC % name)
    project("work/.git", "")
    (path.parent / "link.csv").symlink_to(secret)
    finding = fault(path)
    assert "outside the project" in finding.message
    assert "password" not in repr(finding) + finding.source_line


def test_a_file_elsewhere_in_the_project_is_read(project):
    project(".git/HEAD", "")
    project("data/m.csv", CSV)
    path = project("specs/robot.mdp.yaml", SPEC % "../data/m.csv")
    assert mdp.solve(path).start_value == pytest.approx(VALUE)


P = np.array([[[0.8, 0.2], [0.6, 0.4]], [[1, 0], [0, 1]], [[0, 0], [1, 0]]])
R = np.array([[5, 1, 0], [0.2, 1, 0]])


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def promising_too_much():
    header, buffer = io.BytesIO(), io.BytesIO()
    description = {"descr": "<f8", "fortran_order": False, "shape": (3, 10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header, description)
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("P.npy", header.getvalue())
    return buffer.getvalue()


def test_an_npz_gives_the_same_model(project):
    assert mdp.solve(with_file(project, "m.npz", npz(P=P, R=R))).start_value == pytest.approx(VALUE)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (npz(P=P.transpose(1, 0, 2), R=R), "the layout (S, A, S)"),
        (npz(P=P.transpose(1, 2, 0), R=R), "the layout (S, S, A)"),
        (npz(P=P, R=R.T), "the layout (A, S)"),
        (npz(P=P[:2], R=R[:, :2]), "the spec has 3 actions"),
        (npz(P=P, R=R * np.nan), "NaN"),
        (npz(T=P), "it holds `T`"),
        (npz(P=np.array([None])), "pickled"),
        (npz(P=P, R=R)[:-30], "damaged"),
        (promising_too_much(), "more than the limit"),
    ],
    ids=range(9),
)
def test_npz_faults(project, content, words):
    finding = fault(with_file(project, "m.npz", content))
    assert words in finding.message
    assert finding.line == 4


@pytest.mark.parametrize("target", ["csv", "npz"])
@pytest.mark.parametrize("policy", [None, "uniform", "optimal"])
@pytest.mark.parametrize(
    "source",
    [
        "examples/student.mdp.yaml",
        "tests/cases/finite-inventory.mdp.yaml",
        "tests/cases/finite-shaped-maze.mdp.yaml",
    ],
)
def test_exports_keep_the_values(root, project, cli, source, policy, target):
    original = mdp.solve(root / source, policy or "optimal")
    chosen = ["--policy", policy] if policy else []
    assert cli("export", root / source, "-o", f"m.{target}", *chosen).exit_code == 0
    spec = {
        "state": {},
        "transition": {"file": f"m.{target}"},
        "reward": {"terms": {"pay": {"value": "file.reward"}}},
        "discount": {"gamma": original.gamma, "horizon": "infinite"},
    }
    copy = mdp.solve(spec | ({"process": "mrp"} if policy else {"action": {}}))
    assert copy.values == pytest.approx(original.values)


def test_names_that_a_spreadsheet_would_run_stay_text_and_come_back(project, cli):
    names = ["=1+1", "@x", "-cmd", "'=quoted", "-1", 'a,"b"']
    spec = {
        "process": "chain",
        "state": {"names": names},
        "transition": {"table": dict.fromkeys(names, names[0])},
    }
    path = project("names.mdp.yaml", repr(spec).replace('"\'=quoted"', "'''=quoted'"))
    text = cli("export", path, "--to", "csv").stdout
    assert [line.split(",")[0] for line in text.splitlines()[1:6]] == [
        "'=1+1",
        "'@x",
        "'-cmd",
        "''=quoted",
        "-1",
    ]
    project("m.csv", text)
    copy = mdp.solve({"process": "chain", "state": {}, "transition": {"file": "m.csv"}})
    assert [state["state"] for state in copy.states] == names


def test_export_never_replaces_its_model_file(project, cli):
    path = with_file(project, "m.csv", CSV)
    assert cli("export", path, "-o", "m.csv").exit_code == 2
    assert (path.parent / "m.csv").read_text() == CSV
