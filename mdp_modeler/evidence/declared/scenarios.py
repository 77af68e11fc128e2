"""The discounted return of each of the spec's scenarios, and whether they are in order."""

import math
from typing import NamedTuple

from mdp_modeler.evidence.declared.budget import OVERFLOW, PAID_ON, Lacking, budget, lacking
from mdp_modeler.evidence.dossier import Dossier, fact
from mdp_modeler.spec.models import Scenario


class ScenarioReturn(NamedTuple):
    position: int
    name: str
    value: float
    by_term: dict[str, float]
    """Each term's discounted pay, before `clip`."""


class Upset(NamedTuple):
    """A scenario that returns no less than one that is meant to be better."""

    better: ScenarioReturn
    worse: ScenarioReturn

    @property
    def tied(self) -> bool:
        parts = [*self.better.by_term.values(), *self.worse.by_term.values()]
        rounding = 1e-12 * max(map(abs, parts), default=0)
        return math.isclose(self.worse.value, self.better.value, rel_tol=1e-9, abs_tol=rounding)


@fact
def scenario_returns(dossier: Dossier) -> list[ScenarioReturn | Lacking]:
    scenarios = dossier.spec.outcome.scenarios if dossier.spec.outcome else ()
    return [_return_of(dossier, position, each) for position, each in enumerate(scenarios)]


def upsets(dossier: Dossier) -> list[Upset]:
    """Each scenario that is out of place, against the worst-paid one listed before it."""
    found, lowest = [], None
    for scenario in scenario_returns(dossier):
        if isinstance(scenario, Lacking):
            continue
        if lowest and (scenario.value > lowest.value or Upset(lowest, scenario).tied):
            found.append(Upset(lowest, scenario))
        else:
            lowest = scenario
    return found


def _return_of(dossier: Dossier, position: int, scenario: Scenario) -> ScenarioReturn | Lacking:
    if not dossier.gamma_in_range:
        return Lacking("a gamma from 0 to 1")
    declared = budget(dossier)
    pays = declared.paid("step", *PAID_ON[scenario.ends])
    unknown = (pay for pay in pays if pay.typical is None and pay.name not in scenario.pays)
    if missing := lacking("typical", unknown):
        return missing
    each_step: dict[str, float] = {}
    at_end: dict[str, float] = {}
    for pay in pays:
        stated = scenario.pays.get(pay.name)
        amount = (pay.typical or 0.0) if stated is None else stated * pay.weight
        (each_step if pay.when == "step" else at_end)[pay.name] = amount
    value = declared.episode(sum(each_step.values()), scenario.steps, sum(at_end.values()))
    length, last = declared.length(scenario.steps), declared.gamma ** (scenario.steps - 1)
    by_term = {name: amount * length for name, amount in each_step.items()}
    by_term |= {name: amount * last for name, amount in at_end.items()}
    if not all(map(math.isfinite, (value, *by_term.values()))):
        return OVERFLOW
    return ScenarioReturn(position, scenario.name, value, by_term)
