"""Time and peak memory of a whole `lint` process at a usual input size and at ten times that.

Growth is the ratio of the two after taking off a run on the smallest such input, which is mostly
start-up. Growth of about 10 or less means that the cost rises no faster than the input.
"""

import json
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.support.harness import (
    EXAMPLES,
    MDP_MODELER,
    Process,
    duration,
    print_table,
    run_process,
)

_RING = """\
outcome: {description: Go round a ring as often as possible.}
action: {names: [move, rest]}
discount: {gamma: 0.9, horizon: infinite, justification: Ten steps ahead is enough.}
state:
  markov: true
  justification: Only the place on the ring matters.
"""
_SMALLEST = 4


def _ring_rows(rows: int) -> Iterator[tuple[str, str, dict[str, float]]]:
    states = rows // 2
    for state in range(states):
        here, ahead = f"s{state}", f"s{(state + 1) % states}"
        yield here, "move", {ahead: 0.8, here: 0.2}
        yield here, "rest", {here: 1}


def _table(folder: Path, rows: int) -> int:
    names = ", ".join(f"s{state}" for state in range(rows // 2))
    lines = [_RING + f"  names: [{names}]", "transition:", "  table:"]
    for state, action, outcomes in _ring_rows(rows):
        if action == "move":
            lines.append(f"    {state}:")
        lines.append(f"      {action}: {json.dumps(outcomes)}")
    lines.append("reward: {terms: {effort: {value: action == move, role: outcome}}}")
    (folder / "ring.mdp.yaml").write_text("\n".join(lines))
    return 0


def _csv(folder: Path, rows: int) -> int:
    lines = ["state,action,next,probability,reward"]
    for state, action, outcomes in _ring_rows(rows * 2 // 3 + 2):
        pay = int(action == "move")
        lines += (f"{state},{action},{to},{p},{pay}" for to, p in outcomes.items())
    (folder / "ring.csv").write_text("\n".join(lines))
    (folder / "ring.mdp.yaml").write_text(
        _RING + "transition: {file: ring.csv}\n"
        "reward: {terms: {effort: {value: file.reward, role: outcome}}}"
    )
    return 0


def _files(folder: Path, count: int) -> int:
    text = (EXAMPLES / "arm-reach.mdp.yaml").read_bytes()
    for copy in range(count):
        (folder / f"{copy}.mdp.yaml").write_bytes(text)
    return 0


def _findings(folder: Path, count: int) -> int:
    text = (EXAMPLES / "arm-reach.mdp.yaml").read_text()
    unbounded = "".join(f"    push{n}: {{type: float}}\n" for n in range(count))
    (folder / "wide.mdp.yaml").write_text(text.replace("    torque:", unbounded + "    torque:"))
    return count


Writer = Callable[[Path, int], int]
"""Writes an input of some size into a folder, and returns how many warnings it should get."""

_INPUTS: dict[str, tuple[Writer, int]] = {
    "Table rows": (_table, 15_000),
    "CSV rows": (_csv, 50_000),
    "Files": (_files, 200),
    "Findings": (_findings, 3_000),
}


def run(quick: bool) -> None:
    headings = ["Input", "Sizes", "Times", "Growth", "Memory (MB)", "Growth"]
    rows = (
        _row(name, write, usual // 20 if quick else usual, repeats=1 if quick else 3)
        for name, (write, usual) in _INPUTS.items()
    )
    print_table(headings, rows)


def _row(name: str, write: Writer, usual: int, repeats: int) -> list[str]:
    runs = [_lint(write, size, repeats) for size in (_SMALLEST, usual, 10 * usual)]
    times, memory = [run.seconds for run in runs], [run.peak_megabytes for run in runs]
    return [
        name,
        f"{usual:,} and {10 * usual:,}",
        f"{duration(times[1])} and {duration(times[2])}",
        _growth(times),
        f"{memory[1]:.0f} and {memory[2]:.0f}",
        _growth(memory),
    ]


def _lint(write: Writer, size: int, repeats: int) -> Process:
    # A child's peak memory starts from its parent's, so large inputs are written elsewhere.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        expected = writer.submit(write, Path(folder), size).result()
        process = run_process([MDP_MODELER, "lint", folder], repeats=repeats)
    if process.exit_code != bool(expected) or process.output.count("warning[") != expected:
        raise RuntimeError(f"unexpected result:\n{process.output[:2000]}")
    return process


def _growth(costs: list[float]) -> str:
    base, usual, large = costs
    return f"{(large - base) / (usual - base):.1f}" if usual > 1.15 * base else "too small to tell"
