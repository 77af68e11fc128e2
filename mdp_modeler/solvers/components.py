"""Where an episode can go on for ever."""

import numpy as np

from mdp_modeler.solvers.dynamics import Bools, Dynamics, Ints, marked, runs
from mdp_modeler.solvers.graph import strong_components


def end_components(dynamics: Dynamics, pairs: Bools | None = None) -> tuple[Ints, Bools]:
    """The largest sets of states that a policy can stay in for ever while visiting them all.

    Returns a label from 0 for each state (-1 if it is in none), and the pairs that stay inside.
    """
    inside = np.ones(dynamics.pair_count, dtype=np.bool_) if pairs is None else pairs.copy()
    labels = np.full(dynamics.state_count, -1)
    while (inside := lasting(dynamics, inside)).any():
        part = dynamics.restricted(inside)
        component = strong_components(part)
        moves = part.transitions
        home = np.repeat(component[part.pair_state], part.outcome_counts)
        leaves = np.logical_or.reduceat(component[moves.indices] != home, moves.indptr[:-1])
        if not leaves.any():
            labels[part.acting] = np.unique(component[part.acting], return_inverse=True)[1]
            break
        inside[np.flatnonzero(inside)[leaves]] = False
    return labels, inside


def lasting(dynamics: Dynamics, pairs: Bools, havens: Bools | None = None) -> Bools:
    """Those of `pairs` after which a policy can keep to `pairs` for ever, or until `havens`."""
    if not pairs.any():
        return pairs.copy()
    part = dynamics.restricted(pairs)
    doomed = np.flatnonzero(part.terminal & (havens is None or ~havens))
    if not len(doomed):
        return pairs.copy()
    entering = part.transitions.tocsc()
    alive = np.ones(part.pair_count, dtype=np.bool_)
    choices = part.action_counts.copy()
    while len(doomed):
        starts = entering.indptr[doomed]
        lost = entering.indices[runs(starts, entering.indptr[doomed + 1] - starts)]
        lost = np.unique(lost[alive[lost]])
        alive[lost] = False
        owners = part.pair_state[lost]
        np.subtract.at(choices, owners, 1)
        doomed = np.unique(owners[choices[owners] == 0])
    return marked(np.flatnonzero(pairs)[alive], dynamics.pair_count)
