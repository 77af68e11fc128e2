"""The states and steps of a finding's witness, found again in the model."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from mdp_modeler.findings import Finding
from mdp_modeler.model.model import Model
from mdp_modeler.model.space import positions
from mdp_modeler.output.report.pictures.picture import Trace

_ENDS = {
    "success": "succeeds",
    "failure": "fails",
    "end": "ends",
    "loop": "loops for ever",
    "deadline": "runs to the deadline",
    "cut": "goes on",
}


def traces_of(model: Model, finding: Finding) -> list[Trace]:
    """Empty for a witness that names no route and no state."""
    witness, traces = finding.witness, []
    for key, whose in (("route", "the witness"), ("honest", "the best for the outcome")):
        if (route := witness.get(key)) and (steps := route["steps"]):
            states = _numbers(model, [steps[0]["state"], *(step["next"] for step in steps)])
            label = f"{whose}: {_ENDS[route['ends']]}"
            traces.append(Trace(label, key == "route", states, list(pairwise(states))))
    return traces


def _numbers(model: Model, records: Sequence[Mapping[str, Any]]) -> list[int]:
    space = model.state_space
    columns = {
        axis.name: np.array(
            [axis.positions[r[axis.name]] if axis.values else r[axis.name] for r in records]
        )
        for axis in space.axes
    }
    known = space.encode(model.states, model.state_count)
    return positions(known, space.encode(columns, len(records))).tolist()
