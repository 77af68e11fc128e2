"""The model that `export` writes."""

import numpy as np

from mdp_modeler.api.solving import require_gamma_in_range, solver_faults, state_limit
from mdp_modeler.findings import UsageError
from mdp_modeler.model.build import build_model
from mdp_modeler.model.flattening import induced_process
from mdp_modeler.model.model import Model
from mdp_modeler.model.values import policy_weights, value_of
from mdp_modeler.spec.models import Spec


def exported_model(spec: Spec, policy: str | None, max_states: int | None) -> Model:
    """The spec's model or, given a policy, the reward process that it induces."""
    require_gamma_in_range(spec)
    model = build_model(spec, state_limit(spec, max_states))
    if policy is None:
        return model
    if policy != "optimal":
        return induced_process(model, policy_weights(model, policy)[0])
    if model.deadline:
        raise UsageError(
            "with a numeric horizon the optimal policy changes with the steps left, so it induces "
            "no single reward process; name another policy"
        )
    with solver_faults(model, policy):
        chosen = value_of(model).solution.policy
    return induced_process(model, model.dynamics.pairs_of(chosen).astype(np.float64))
