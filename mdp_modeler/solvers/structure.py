"""Facts about the shape of a model that decide how to solve it. Each is worked out once."""

import numpy as np

from mdp_modeler.solvers.dynamics import Dynamics, Ints, marked, remembered
from mdp_modeler.solvers.graph import depths, heading, predecessors, steps_to


@remembered
def steps_to_end(dynamics: Dynamics) -> Ints:
    """The fewest steps from each state to a terminal one, or -1."""
    if not dynamics.terminal.any():
        return np.full(dynamics.state_count, -1)
    return steps_to(dynamics, dynamics.terminal)


@remembered
def heading_to_end(dynamics: Dynamics) -> Ints:
    """A policy that makes for the nearest terminal state; -1 where there is none to reach."""
    return heading(dynamics, steps_to_end(dynamics))


@remembered
def fills_in(dynamics: Dynamics) -> bool:
    """Whether sparse LU factors would be far denser than the model.

    A level of a breadth-first search cuts the graph in two, and LU makes such a cut dense. Hubs,
    such as a state that every other can reset to, cost one row each and are left out.
    """
    count = dynamics.state_count
    if count <= 1000:
        return False
    graph = predecessors(dynamics)
    graph = graph + graph.T
    degrees = np.diff(graph.indptr)
    ordinary = np.flatnonzero(degrees <= 10 * np.sqrt(count))
    if len(ordinary) < count / 2:
        return True
    graph = graph[ordinary][:, ordinary]
    levels = depths(graph, marked(np.argmax(degrees[ordinary], keepdims=True), len(ordinary)))
    return bool(np.bincount(levels[levels >= 0]).max() ** 2 > 20 * count)
