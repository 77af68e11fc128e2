"""What a policy earns on the model: in all, and from each term."""

import numpy as np

from mdp_modeler.evidence.dossier import Dossier, fact
from mdp_modeler.evidence.outcomes.diagnosis import trial_of
from mdp_modeler.evidence.outcomes.plans import Plan, policy_plan
from mdp_modeler.evidence.outcomes.returns import returns_of
from mdp_modeler.findings import SpecError
from mdp_modeler.model.model import Model
from mdp_modeler.model.values import Valuation, value_of
from mdp_modeler.solvers.errors import Divergent, NotConverged

Unvalued = Divergent | NotConverged | SpecError
"""Why a policy has no value to give. SpecError: it leads to a state where it has no action."""


@fact
def policy_value(dossier: Dossier, policy: str) -> Valuation | Unvalued:
    """What `solve` gives, from the solution behind the proofs wherever that is the same."""
    trial = trial_of(dossier)
    model = trial.model
    try:
        same = policy == "optimal" and trial.paid is model and model.reachable.all()
        if same and not model.deadline and (solution := trial.optimum.solution):
            return Valuation(solution, float(model.start @ solution.values), None)
        return value_of(model, policy)
    except (Divergent, NotConverged, SpecError) as error:
        return error


def term_returns(dossier: Dossier) -> dict[str, float]:
    """Each term's part of one optimal policy's start value, before `clip`; empty with no value."""
    trial, valued = trial_of(dossier), policy_value(dossier, "optimal")
    model = trial.model
    if not isinstance(valued, Valuation):
        return {}
    names = [name for name, term in model.terms.items() if term.weight]
    if len(names) <= 1 and model.clip is None:
        parts = dict.fromkeys(names, valued.start_value)
    elif model.deadline:
        parts = returns_of(model, _first_choices(model, trial.optimum.plan)).by_term
    else:
        parts = returns_of(model, policy_plan(model.dynamics, valued.solution.policy)).by_term
    noise = valued.solution.error_bound
    return {name: parts[name] if abs(parts[name]) > noise else 0.0 for name in names}


def _first_choices(model: Model, tied: Plan) -> Plan:
    """One policy out of a plan of tied actions."""
    dynamics = model.dynamics
    steps = {id(bits): step for step, bits in enumerate(tied.packed)}
    chosen = {
        key: np.packbits(dynamics.pairs_of(dynamics.first_of(tied.at(step))))
        for key, step in steps.items()
    }
    return Plan([chosen[id(bits)] for bits in tied.packed], tied.pair_count)
