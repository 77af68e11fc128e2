"""Each term's share of the reward, in the sampled episodes that come nearest to competent play."""

from dataclasses import replace

import numpy as np

from mdp_modeler.evidence.declared.budget import Budget, Lacking, budget
from mdp_modeler.evidence.declared.shares import Shares, TermTotal, shares
from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.evidence.measured.runs import ending_steps, hides_potentials, totals
from mdp_modeler.evidence.measured.samples import Run, Samples

_BEST_SHARE = 0.1
_FEWEST_EPISODES = 8
_LACKING = Lacking("sampled episodes that earn the outcome, or `outcome.typical_steps`")


def measured_shares(dossier: Dossier, found: Samples) -> Shares | Lacking:
    """Poor play earns little outcome and much cost, so any doubt goes to the outcome."""
    declared = budget(dossier)
    if not any(pay.role == "outcome" for pay in declared.pays):
        return Lacking("an `outcome` term that is no `potential`")
    splits = [split for run in found.runs if run.pay and (split := _best_of(declared, run))]
    stepwise = any(pay.role == "outcome" for pay in declared.paid("step"))
    if (
        declared.typical_steps
        and not stepwise
        and not hides_potentials(dossier.spec, found.runs[0])
    ):
        estimate = shares(_with_measured_steps(declared, found))
        splits += [estimate] if isinstance(estimate, Shares) else []
    return max(splits, key=_standing, default=_LACKING)


def _standing(split: Shares) -> tuple[bool, float]:
    return not split.drowned, split.share(split.of_role("outcome"))


def _best_of(declared: Budget, run: Run) -> Shares | None:
    """The mean over the tenth of the episodes in which the outcome weighs most."""
    sizes = np.array([totals(run, np.abs(run.pay[pay.name])) for pay in declared.pays])
    outcome = sizes[[pay.role == "outcome" for pay in declared.pays]].sum(axis=0)
    earning = outcome > 0
    if run.succeeded is not None:
        earning &= run.succeeded
    if (count := int(earning.sum())) < _FEWEST_EPISODES:
        return None
    episodes = np.flatnonzero(earning)
    order = np.argsort(-outcome[episodes] / sizes[:, episodes].sum(axis=0), kind="stable")
    best = episodes[order[: max(1, round(_BEST_SHARE * count))]]
    terms = zip(declared.pays, sizes[:, best].mean(axis=1).tolist(), strict=True)
    steps = round(float(run.lengths[best].mean()))
    return Shares(steps, tuple(TermTotal(pay.name, pay.role, size) for pay, size in terms))


def _with_measured_steps(declared: Budget, found: Samples) -> Budget:
    """The budget with each step term at the least mean size that any policy gives it."""
    steps, uniform = declared.paid("step"), found.runs[0]
    if uniform.pay:
        sizes = [min(np.abs(run.pay[p.name]).mean() for run in found.runs) for p in steps]
    else:
        # Only the sum was seen, so the terms share it in their declared proportions.
        ordinary = np.abs(uniform.rewards[~ending_steps(uniform)])
        stated = np.array([abs(pay.typical or 0) for pay in steps])
        sizes = list(stated / (stated.sum() or 1) * (ordinary.mean() if len(ordinary) else 0))
    measured = {p.name: replace(p, typical=float(s)) for p, s in zip(steps, sizes, strict=True)}
    return replace(declared, pays=tuple(measured.get(pay.name, pay) for pay in declared.pays))
