"""Estimates of whether the reward buys the outcome, for a spec with no model to solve.

Each function takes a budget whose gamma is from 0 to 1. Where a term has a range and no typical
value, it gets the benefit of the doubt.
"""

import math
from typing import NamedTuple

from mdp_modeler.evidence.declared.budget import PAID_ON, Budget, Lacking, Pay, exceeds, lacking
from mdp_modeler.evidence.declared.scale import step_pay, untypical_steps

LEAST_PAYOFF_WEIGHT = 0.05


class Myopia(NamedTuple):
    """The payoff comes so late that it is all but discounted away."""

    steps: float
    key: str
    weight: float


class Quitting(NamedTuple):
    """Failing at once returns more than playing on for `steps` steps."""

    failing: float
    playing: float
    steps: float


class Hovering(NamedTuple):
    """One step short of the goal, idling for `steps` steps returns more than finishing."""

    idling: float
    finishing: float
    steps: float
    idle_pay: float
    payers: tuple[Pay, ...]
    """The terms that pay for idling, the largest first."""


class FreePay(NamedTuple):
    """With no goal, a hint pays most of a step's reward for doing nothing."""

    term: Pay
    step: float


class SideGame(NamedTuple):
    """Terms beside the outcome can move the final reward as much as the outcome does."""

    terms: tuple[Pay, ...]
    """The widest first."""
    spread: float
    stake: float


Estimate = Myopia | Quitting | Hovering | FreePay | SideGame


def first_estimate(budget: Budget) -> Estimate | None:
    found = (estimate(budget) for estimate in (myopia, quitting, hacking))
    return next((each for each in found if isinstance(each, Estimate)), None)


def myopia(budget: Budget) -> Myopia | Lacking | None:
    if budget.delay is not None:
        steps, key = budget.delay, "delay"
    elif budget.typical_steps is None:
        return Lacking("`outcome.delay` or `outcome.typical_steps`")
    elif any(map(_pays_for_progress, budget.paid("step"))):
        return None
    else:
        steps, key = budget.typical_steps, "typical_steps"
    weight = budget.gamma**steps
    return Myopia(steps, key, weight) if exceeds(LEAST_PAYOFF_WEIGHT, weight) else None


def quitting(budget: Budget) -> Quitting | Lacking | None:
    if not budget.can_fail:
        return Lacking("`outcome.can_fail` or a `when: failure` term")
    if missing := _unknown_pay(budget):
        return missing
    step = step_pay(budget)
    failing = budget.episode(step, 1, _ending_pay(budget, "failure"))
    if budget.typical_steps:
        playing = budget.episode(step, budget.typical_steps, _ending_pay(budget, "success"))
    elif math.isfinite(budget.limit) and not budget.has_goal:
        playing = _survival(budget, step)
    else:
        playing = budget.stream(step, budget.limit)
    if not exceeds(failing, playing):
        return None
    return Quitting(failing, playing, budget.typical_steps or budget.limit)


def hacking(budget: Budget) -> Hovering | FreePay | SideGame | Lacking | None:
    idling = hovering(budget) if budget.has_goal else free_pay(budget)
    return idling if isinstance(idling, Estimate) else side_game(budget) or idling


def hovering(budget: Budget) -> Hovering | Lacking | None:
    if missing := _unknown_pay(budget):
        return missing
    steps = budget.limit - ((budget.typical_steps or 1) - 1)
    idle_pay = sum(pay.idle or 0 for pay in budget.paid("step"))
    idling = budget.stream(idle_pay, max(steps, 1))
    finishing = budget.episode(step_pay(budget), 1, _ending_pay(budget, "success"))
    if not exceeds(idling, finishing):
        return None
    payers = [pay for pay in budget.paid("step") if (pay.idle or 0) > 0]
    payers.sort(key=lambda pay: -(pay.idle or 0))
    return Hovering(idling, finishing, steps, budget.clipped(idle_pay), tuple(payers))


def free_pay(budget: Budget) -> FreePay | Lacking | None:
    if missing := untypical_steps(budget):
        return missing
    hints = [pay for pay in budget.paid("step") if pay.role == "shaping"]
    largest = max(hints, key=lambda pay: pay.idle or 0, default=None)
    step = step_pay(budget)
    if largest and step > 0 and exceeds(largest.idle or 0, step / 2):
        return FreePay(largest, step)
    return None


def side_game(budget: Budget) -> SideGame | None:
    sides = [p for p in budget.paid("end") if p.role != "outcome" and 0 < p.spread < math.inf]
    verdicts = [pay for pay in budget.paid("end") if pay.role == "outcome" and pay.spread]
    prizes, penalties = budget.paid("success"), budget.paid("failure")
    if not sides or not (verdicts or prizes or any(p.role == "outcome" for p in penalties)):
        return None
    stake = sum(map(_on_success, prizes)) - sum(map(_on_failure, penalties))
    stake += sum(pay.spread for pay in verdicts)
    spread = sum(pay.spread for pay in sides)
    if exceeds(stake, spread):
        return None
    return SideGame(tuple(sorted(sides, key=lambda pay: -pay.spread)), spread, stake)


def _pays_for_progress(pay: Pay) -> bool:
    return pay.role == "outcome" and exceeds(pay.typical or 0, pay.idle or 0)


def _unknown_pay(budget: Budget) -> Lacking | None:
    unknown = (pay for pay in budget.pays if pay.typical is None and math.isinf(pay.spread))
    return untypical_steps(budget) or lacking("typical", unknown)


def _survival(budget: Budget, step: float) -> float:
    """Surviving to the limit. A result that is graded at the end is not forfeited by lasting."""
    grade = sum(_on_success(pay) for pay in budget.paid("end") if pay.role == "outcome")
    return max(budget.stream(step, budget.limit), budget.episode(step, int(budget.limit), grade))


def _ending_pay(budget: Budget, ending: str) -> float:
    worth = _on_success if ending == "success" else _on_failure
    return sum(map(worth, budget.paid(*PAID_ON[ending])))


def _on_success(pay: Pay) -> float:
    return pay.high if pay.typical is None else pay.typical


def _on_failure(pay: Pay) -> float:
    """`typical` is what a competent policy gets, so a failure gets an outcome's worst grade."""
    graded = pay.when == "end" and pay.role == "outcome"
    return pay.low if graded or pay.typical is None else pay.typical
