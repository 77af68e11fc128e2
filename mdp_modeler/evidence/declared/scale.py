"""How large one step's reward is: its extremes, and its typical size."""

import math
from typing import NamedTuple

from mdp_modeler.evidence.declared.budget import (
    OVERFLOW,
    PAID_ON,
    Budget,
    Lacking,
    exceeds,
    lacking,
)

MOST_RANGE_RATIO = 100
MOST_MAGNITUDE = 10


class RewardRange(NamedTuple):
    """The smallest and largest reward of one step, after `clip`."""

    low: float
    high: float

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def size(self) -> float:
        return max(abs(self.low), abs(self.high))

    def dwarfs(self, typical: float) -> bool:
        return typical > 0 and exceeds(self.width, MOST_RANGE_RATIO * typical)


def reward_range(budget: Budget) -> RewardRange | Lacking:
    """Success and failure never fall on one step, so each kind of step is added up alone."""
    endings = ["timeout", "success"]
    if budget.can_fail:
        endings.append("failure")
    kinds = [budget.paid("step", *PAID_ON[ending]) for ending in endings]
    low = budget.clipped(min(sum(pay.low for pay in pays) for pays in kinds))
    high = budget.clipped(max(sum(pay.high for pay in pays) for pays in kinds))
    if math.isfinite(high - low):
        return RewardRange(low, high)
    unbounded = (pay for pay in budget.pays if math.isinf(pay.spread))
    return lacking("range", unbounded) or OVERFLOW


def typical_step(budget: Budget) -> float | Lacking:
    """The sum of the sizes of what the `step` terms typically pay."""
    return untypical_steps(budget) or sum(abs(pay.typical or 0) for pay in budget.paid("step"))


def step_pay(budget: Budget) -> float:
    """What an ordinary step pays, before `clip`. Check `untypical_steps` first."""
    return sum(pay.typical or 0 for pay in budget.paid("step"))


def untypical_steps(budget: Budget) -> Lacking | None:
    return lacking("typical", (pay for pay in budget.paid("step") if pay.typical is None))


def range_is_too_wide(budget: Budget) -> bool:
    extremes, typical = reward_range(budget), typical_step(budget)
    if isinstance(extremes, Lacking) or isinstance(typical, Lacking):
        return False
    return extremes.dwarfs(typical)
