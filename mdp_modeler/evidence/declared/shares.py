"""Each term's share of a typical episode's reward."""

import math
from typing import NamedTuple

from mdp_modeler.evidence.declared.budget import OVERFLOW, Budget, Lacking, Pay, exceeds, lacking
from mdp_modeler.evidence.declared.scale import untypical_steps

LEAST_OUTCOME_SHARE = 0.01


class TermTotal(NamedTuple):
    name: str
    role: str
    size: float
    """The size of what the term pays over the episode, undiscounted."""


class Shares(NamedTuple):
    steps: float
    """The length of the typical episode."""
    terms: tuple[TermTotal, ...]

    @property
    def total(self) -> float:
        return sum(term.size for term in self.terms)

    def of_role(self, role: str) -> float:
        return sum(term.size for term in self.terms if term.role == role)

    def share(self, size: float) -> float:
        return size / self.total if self.total else 0.0

    @property
    def outcome_is_tiny(self) -> bool:
        return exceeds(LEAST_OUTCOME_SHARE * self.total, self.of_role("outcome"))

    @property
    def drowned(self) -> bool:
        return self.outcome_is_tiny or exceeds(self.of_role("proxy"), self.of_role("outcome"))


def shares(budget: Budget) -> Shares | Lacking:
    unknown = (pay for pay in budget.pays if pay.typical is None and math.isinf(pay.size))
    if missing := untypical_steps(budget) or lacking("typical", unknown):
        return missing
    steps = _episode_length(budget)
    if steps is None:
        return Lacking("`outcome.typical_steps` or an episode limit")
    totals = (TermTotal(p.name, p.role, _usual_size(p) * _times(p, steps)) for p in budget.pays)
    split = Shares(steps, tuple(totals))
    return split if math.isfinite(split.total) else OVERFLOW


def _episode_length(budget: Budget) -> float | None:
    if budget.typical_steps or math.isfinite(budget.limit):
        return budget.typical_steps or budget.limit
    if 0 <= budget.gamma < 1:
        return round(1 / (1 - budget.gamma))
    # The length cancels out unless some terms are paid each step and others once.
    return 1 if len(budget.paid("step")) in (0, len(budget.pays)) else None


def _times(pay: Pay, steps: float) -> float:
    """A typical episode does not fail, but an outcome that is paid as a penalty still counts."""
    if pay.when == "step":
        return steps
    return 0 if pay.when == "failure" and pay.role != "outcome" else 1


def _usual_size(pay: Pay) -> float:
    """An outcome that averages 0, as wins and losses do, is not thereby small."""
    if pay.typical is None or (pay.typical == 0 and pay.role == "outcome"):
        return (abs(pay.low) + abs(pay.high)) / 2
    return abs(pay.typical)
