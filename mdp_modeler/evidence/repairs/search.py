"""Finds a change after which the spec, solved again, has no fault of outcome."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.evidence.outcomes import diagnosis
from mdp_modeler.evidence.outcomes.causes import restores
from mdp_modeler.evidence.outcomes.goal import Goal
from mdp_modeler.evidence.outcomes.trial import Trial
from mdp_modeler.evidence.repairs.levers import Change
from mdp_modeler.evidence.repairs.remedies import Curable, Remedies
from mdp_modeler.findings import SpecError
from mdp_modeler.model.model import Model
from mdp_modeler.solvers.errors import NotConverged

_MOST_SECOND_TRIES = 2


@dataclass(frozen=True)
class Repair:
    edits: dict[str, Any]
    advice: str
    brings: tuple[str, ...]
    """The other rules that it sets off. Accepted only when every repair sets some off."""


@dataclass(frozen=True)
class Search:
    side_effects: Callable[[Dossier], tuple[str, ...] | None]
    """The other rules that a changed spec newly fails; None if that rules the change out."""
    may_circle: bool
    """Whether an endless tie may stay, as it is there already and has a finding of its own."""

    def repair(self, dossier: Dossier, fault: Curable, *, deeper: bool = True) -> Repair | None:
        trial = diagnosis.trial_of(dossier)

        def cures(model: Model | None) -> bool:
            return model is not None and _buys_outcome(trial.varied(model))

        found: list[Repair] = []
        partial: list[tuple[Change, Dossier]] = []
        for change, changed in _applied(dossier, Remedies(dossier.spec, trial, cures).of(fault)):
            if not self._sound(changed):
                partial.append((change, changed))
            elif (brings := self.side_effects(changed)) is not None:
                found.append(Repair(change.edits, change.advice, brings))
                if not brings:
                    break
        if not found and deeper:
            found += self._in_two_steps(partial[:_MOST_SECOND_TRIES])
        return min(found, key=lambda repair: len(repair.brings), default=None)

    def _in_two_steps(self, partial: list[tuple[Change, Dossier]]) -> Iterator[Repair]:
        """One fault can hide another, and then the repair has to cure both."""
        for change, changed in partial:
            left = diagnosis.outcome_fault(changed) or diagnosis.circling(changed)
            if left is None or isinstance(left, NotConverged):
                continue
            rest = self.repair(changed, left, deeper=False)
            if rest and change.edits.keys().isdisjoint(rest.edits):
                advice = f"{change.advice}, and {rest.advice}"
                yield Repair(change.edits | rest.edits, advice, rest.brings)
                return

    def _sound(self, changed: Dossier) -> bool:
        if diagnosis.divergence(changed) or diagnosis.out_of_reach(changed):
            return False
        return changed.spec.process != "mdp" or (
            _buys_outcome(diagnosis.trial_of(changed))
            and (self.may_circle or not diagnosis.circling(changed))
            and not diagnosis.too_distant(changed)
        )


def _buys_outcome(trial: Trial) -> bool:
    return restores(trial) and not diagnosis.indifferent(trial)


def _applied(dossier: Dossier, changes: Iterator[Change]) -> Iterator[tuple[Change, Dossier]]:
    """The changes that leave a valid spec, each with that spec's dossier."""
    trial = diagnosis.trial_of(dossier)
    for change in changes:
        try:
            changed = dossier.changed(change.edits, change.model)
        except SpecError:
            continue
        if changed.model is not None:
            goal = Goal.of(changed.spec)
            changed.seed(diagnosis.trial_of, replace(trial, model=changed.model, goal=goal))
            changed.seed(diagnosis.way_to_success, diagnosis.way_to_success(dossier))
            yield change, changed
