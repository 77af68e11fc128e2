"""A record of sampled episodes that says nothing of what produced them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from mdp_modeler.evidence.dossier import Dossier, fact

if TYPE_CHECKING:
    from mdp_modeler.solvers.dynamics import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True, eq=False)
class Run:
    """Episodes of one policy. Arrays by step hold one episode after another."""

    policy: str = "uniform"
    """`uniform`, the name of one of the spec's policies, or words such as `always left`."""
    rewards: "Floats"
    """By step, as the agent receives them."""
    lengths: "Ints"
    """By episode: its number of steps, which is at least 1."""
    ended: "Bools"
    """By episode: whether it reached a terminal state. Otherwise it was stopped."""
    succeeded: "Bools | None" = None
    """By episode; None if success cannot be told."""
    pay: "Mapping[str, Floats]" = field(default_factory=dict)
    """By step, for every term of the spec or for none: its pay after its weight, before `clip`."""
    score: "Floats | None" = None
    """By step: `outcome.score`."""


@dataclass(frozen=True, eq=False)
class Samples:
    seed: int
    runs: tuple[Run, ...]
    """The first is that of the uniform policy."""


@fact
def samples(dossier: Dossier) -> Samples | None:
    """Samples of an executable spec that has no model. `probe` seeds an environment's instead."""
    return None
