"""Fast, inexact policy iteration. It may guess freely, since only a certificate ends it."""

from itertools import count

import numpy as np

from mdp_modeler.progress import report_progress
from mdp_modeler.solvers.certificates import Certifier, Step
from mdp_modeler.solvers.dynamics import Floats, Ints, marked, size_of
from mdp_modeler.solvers.evaluator import Evaluator
from mdp_modeler.solvers.graph import heading, steps_to
from mdp_modeler.solvers.problem import Answer, Problem
from mdp_modeler.solvers.structure import is_deep
from mdp_modeler.solvers.wavefront import from_goals, spread_from

_ROUNDS_BEFORE_A_LEAP = 3
_NEGLIGIBLE = 1e-13


def approach(problem: Problem, policy: Ints, guess: Floats | None, aim: float) -> Answer | Ints:
    """An answer within `aim` times its size or, when progress ends short of that, a good policy."""
    evaluator, certifier = Evaluator(problem, policy), Certifier(problem)
    if guess is None and is_deep(problem.dynamics):
        guess = from_goals(problem, aim)
    if guess is None:
        enough = float(np.ptp(problem.rewards_under(policy))) / 100
        policy, guess = evaluator.evaluate(policy, np.zeros(len(policy)), enough)
    gains, spread, next_leap = [], np.inf, _ROUNDS_BEFORE_A_LEAP
    for rounds in count():
        report_progress("Solving", rounds)
        if evaluator.runs_away(guess):
            return policy
        if evaluator.solved and not evaluator.record(policy, guess):
            break
        step = Step(problem, policy, guess)
        if (answer := certifier.answer(step)).within(aim):
            return answer
        if evaluator.solved and (step.gains <= _NEGLIGIBLE * np.abs(step.values)).all():
            break
        gains.append(step.gains.max())
        steady = np.mean(step.policy != policy) < 1e-3
        before, spread = spread, step.high - step.low
        enough = spread * max(
            1e-6 if steady else 1e-2, aim * size_of(answer.values) / answer.error_bound / 2
        )
        if spread <= 16 * problem.dynamics.rounding * size_of(guess):
            evaluator.hurry(1)
        elif spread > before / 4 and gains[-1] < spread / 10:
            evaluator.hurry(0.4)
        policy, guess = step.policy, step.values
        if rounds >= next_leap and gains[-1] > max(gains[-4] / 2, spread / 10):
            policy, guess = _leap(problem, evaluator, step, enough, aim)
            went_far = np.sum(policy != step.policy) > 4 * np.sum(step.gains > gains[-1] / 8)
            next_leap = rounds + (1 + rounds // 8 if went_far else rounds + 2)
        policy, guess = evaluator.evaluate(policy, guess, enough)
    return evaluator.best_policy


def _leap(
    problem: Problem, evaluator: Evaluator, step: Step, enough: float, aim: float
) -> tuple[Ints, Floats]:
    """Spread the greatest gain of this step to all the poorer states at once.

    News of a far reward otherwise travels against the policy's flow by only one state a round.
    """
    dynamics, front = problem.dynamics, step.gains.argmax(0, keepdims=True)
    if is_deep(dynamics):
        evaluator.hurry(1)
        policy, values = evaluator.evaluate(step.policy, step.values, enough)
        if evaluator.runs_away(values):
            return policy, values
        rising = values - step.values
        source = marked(rising.argmax(0, keepdims=True), len(values))
        leapt = Step(problem, policy, spread_from(problem, source, values, aim))
        return leapt.policy, leapt.values
    copying = dynamics.first_pair[:-1] + (step.policy[front] - dynamics.first_pair[front])
    copying[(copying < dynamics.first_pair[:-1]) | (copying >= dynamics.first_pair[1:])] = -1
    policy, values = step.policy, step.values
    for way in (copying, heading(dynamics, steps_to(dynamics, marked(front, len(values))))):
        trial = np.where((way >= 0) & (step.values < step.values[front]), way, step.policy)
        trial, earned = evaluator.evaluate(trial, step.values, enough)
        policy, values = np.where(earned > values, trial, policy), np.fmax(earned, values)
    return policy, values
