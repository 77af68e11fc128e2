"""Does history predict what follows, where observations never repeat?

Two regressions are compared on held-out steps: one from the present, one with history too. History
also mends a regressor's own error, so its gain must be sizeable, and well beyond what more data
and a finer fit still bring the present alone.
"""

from dataclasses import dataclass

import numpy as np

from mdp_modeler.bridges.gym.layout import Layout
from mdp_modeler.bridges.gym.recording import Recording
from mdp_modeler.evidence.probed.markov_discrete import steps_ago
from mdp_modeler.evidence.probed.outcome import Untestable
from mdp_modeler.evidence.probed.regression import corrected, features, residuals, standardised
from mdp_modeler.expressions.columns import group_rows
from mdp_modeler.limits import PROBE_ELEMENTS
from mdp_modeler.progress import report_progress
from mdp_modeler.solvers.dynamics import Bools, Floats, Ints

LEAST_GAIN = 0.02
"""The share of a target's variance that history must explain."""
_LEAST_SIGNIFICANCE = 5.0
_OVER_LEARNING = 5.0
"""How many times the gain from four times the data history must bring."""
_FEATURES = 192
_BLOCK = 25
"""Steps that are held out together, since neighbours in time are alike."""
_FEWEST_STEPS = 1000
_MOST_INPUTS = 60_000_000
_MOST_ROWS = 50_000
_TASK = "Testing the Markov property"


@dataclass(frozen=True)
class Gain:
    history: str
    target: int | str
    """An element of the observation, `reward` or `ending`."""
    without: float
    """The share of the target's variance that the present leaves unexplained."""
    with_history: float
    held_out: int


def history_gain(run: Recording, frames: int, usable: Bools) -> Gain | None:
    values = run.frames.values
    if values is None:
        raise Untestable(f"observations that repeat, or that hold at most {PROBE_ELEMENTS} numbers")
    width = frames * (run.observations.size + run.actions.size)
    steps = np.flatnonzero(usable)[: min(_MOST_ROWS, _MOST_INPUTS // (8 * width))]
    if len(steps) < (needed := max(_FEWEST_STEPS, 20 * width)):
        raise Untestable(f"{needed:,} usable steps or more, as observations seldom repeat")

    def change(ago: int) -> Floats:
        return values[run.frame_ago(ago - 1)[steps]] - values[run.frame_ago(ago)[steps]]

    def action(ago: int) -> Floats:
        return _inputs(run.actions, run.ago(run.action, ago, 0)[steps])

    now, after = values[run.before[steps]], values[run.after[steps]]
    present = [_inputs(run.observations, now), action(0)]
    present += [part for ago in range(1, frames) for part in (change(ago), action(ago))]
    histories = {steps_ago("action", n): action(n) for n in range(frames, frames + 3)}
    histories |= {steps_ago("observation", n): change(n) for n in (frames, frames + 1)}
    histories[steps_ago("reward", 1)] = run.ago(run.reward, 1, 0)[steps, None]
    histories["the episode's first observation"] = values[(run.before - run.time)[steps]]
    histories["the time since the reset"] = run.time[steps, None] * 1.0
    blocks = group_rows([run.episode[steps], run.time[steps] // _BLOCK])[1]
    contest = _Contest(histories, blocks, np.random.default_rng(run.seed))

    # Of an element's next value and its change, the steadier is the fairer measure.
    moves = np.where((after - now).std(axis=0) < after.std(axis=0), after - now, after)
    sizes = np.abs(after).max(axis=0)
    report_progress(_TASK, 0, 2)
    gain = contest.best(present, dict(enumerate(moves.T)), sizes)
    report_progress(_TASK, 1, 2)
    results: dict[int | str, Floats] = {"reward": run.reward[steps]}
    results["ending"] = run.terminated[steps] * 1.0
    sizes = np.array([np.abs(run.reward).max(), 1])
    return gain or contest.best([*present, moves], results, sizes)


def _inputs(layout: Layout, rows: Floats) -> Floats:
    """The rows, with a column more for each member of a small set, whose order means nothing."""
    small = np.flatnonzero(layout.counted & (layout.high - layout.low < 32))
    small = small[layout.high[small] - layout.low[small] > 1][:8]
    return np.hstack([rows, *(rows[:, [at]] == np.unique(rows[:, at]) for at in small)])


class _Contest:
    def __init__(
        self, histories: dict[str, Floats], blocks: Ints, rng: np.random.Generator
    ) -> None:
        self._histories = {name: standardised(columns) for name, columns in histories.items()}
        self._rng, self._blocks = rng, blocks
        lot = (rng.permutation(blocks.max() + 1) / (blocks.max() + 1))[blocks]
        self._train, self._quarter, self._test = lot < 0.7, lot < 0.175, lot >= 0.7

    def best(
        self, given: list[Floats], columns: dict[int | str, Floats], sizes: Floats
    ) -> Gain | None:
        """The target that history says most about, if any passes. `sizes` scale their rounding."""
        pairs = zip(columns.items(), sizes, strict=True)
        varying = {name: each for (name, each), size in pairs if each.std() > 1e-5 * size}
        if not varying:
            return None
        targets = standardised(np.array(list(varying.values())).T)
        present, past = standardised(np.hstack(given)), np.hstack(list(self._histories.values()))
        own = features(present, _FEATURES, self._rng)
        joint = features(np.hstack([present, past]), _FEATURES, self._rng)[:, present.shape[1] :]
        design = np.hstack([own, joint])
        alone, helped = residuals(design, targets, self._train, own.shape[1], design.shape[1])
        if not self._clear(alone[self._test], helped[self._test]).any():
            return None

        coarse = self._finished(present, own, targets, self._quarter)
        finer = features(present, 4 * _FEATURES, self._rng)
        fine = self._finished(present, finer, targets, self._train)
        aided = self._finished(present, np.hstack([finer, joint]), targets, self._train)
        before, without, after = (np.mean(each**2, axis=0) for each in (coarse, fine, aided))
        gain = without - after
        passed = self._clear(fine, aided) & (gain > _OVER_LEARNING * (before - without))
        if not passed.any():
            return None
        best = int(np.where(passed, gain, 0).argmax())
        history = self._most_telling(present, own, targets[:, [best]])
        shares = min(float(without[best]), 1.0), float(after[best])
        return Gain(history, list(varying)[best], *shares, int(self._test.sum()))

    def _finished(self, present: Floats, design: Floats, targets: Floats, train: Bools) -> Floats:
        return corrected(present, residuals(design, targets, train)[0], train, self._test)

    def _clear(self, alone: Floats, helped: Floats) -> Bools:
        """The targets whose gain is sizeable, and spread over many blocks."""
        gains = alone**2 - helped**2
        by_block = np.zeros((self._blocks.max() + 1, gains.shape[1]))
        np.add.at(by_block, self._blocks[self._test], gains - gains.mean(axis=0))
        noise = np.linalg.norm(by_block, axis=0)
        clear: Bools = gains.sum(axis=0) > np.maximum(
            LEAST_GAIN * len(gains), _LEAST_SIGNIFICANCE * noise
        )
        return clear

    def _most_telling(self, present: Floats, own: Floats, target: Floats) -> str:
        def error(name: str) -> float:
            joint = features(np.hstack([present, self._histories[name]]), 32, self._rng)
            left = residuals(np.hstack([own, joint]), target, self._train)[0]
            return float(np.mean(left[self._test] ** 2))

        return min(self._histories, key=error)
