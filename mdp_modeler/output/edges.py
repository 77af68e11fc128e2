"""A model as the arrows of a drawing: one for each pair and next state."""

from dataclasses import dataclass

import numpy as np

from mdp_modeler.model.model import Model
from mdp_modeler.model.rewards import without_rounding
from mdp_modeler.solvers.dynamics import Floats, Ints


@dataclass(frozen=True, eq=False)
class Edges:
    """In the order of pairs, then next states. `reward` is the mean on that edge."""

    pair: Ints
    source: Ints
    target: Ints
    probability: Floats
    reward: Floats


def edges_of(model: Model) -> Edges:
    """Where pay was enumerated apart from movement, an edge has its pair's mean reward."""
    outcomes, count = model.outcomes, model.state_count
    if outcomes.next_state is None:
        moves = model.dynamics.transitions.tocoo()
        pair, target = moves.row.astype(np.int64), moves.col.astype(np.int64)
        probability, reward = moves.data, model.rewards[pair]
    else:
        keys, edge = np.unique(outcomes.pair * count + outcomes.next_state, return_inverse=True)
        pair, target = np.divmod(keys, count)
        parts = outcomes.probability * model.outcome_rewards()
        probability = np.bincount(edge, outcomes.probability).astype(np.float64)
        paid = np.bincount(edge, parts).astype(np.float64)
        reward = without_rounding(paid, np.bincount(edge, np.abs(parts))) / probability
    return Edges(pair, model.dynamics.pair_state[pair], target, probability, reward)
