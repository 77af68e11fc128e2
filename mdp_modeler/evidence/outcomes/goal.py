"""What a spec says about its outcome, beyond what its model holds."""

from dataclasses import dataclass

from mdp_modeler.evidence.declared.roles import terms_in_role
from mdp_modeler.spec.models import Outcome, Spec


@dataclass(frozen=True)
class Goal:
    tolerance: float = Outcome.model_fields["tolerance"].default
    time_limit: int | None = None
    """Only if it cuts episodes short of any deadline."""
    endless: bool = False
    """Whether the horizon is `infinite`."""
    hints: tuple[str, ...] = ()
    """The `shaping` and `proxy` terms. Every other term measures something real."""
    shaping: tuple[str, ...] = ()
    clocks: tuple[str, ...] = ()

    @classmethod
    def of(cls, spec: Spec | None) -> "Goal":
        """A model made from arrays has no spec."""
        if spec is None or spec.discount is None:
            return cls()
        return cls(
            tolerance=spec.outcome.tolerance if spec.outcome else cls.tolerance,
            time_limit=None if spec.episode_limit == spec.deadline else spec.episode_limit,
            endless=spec.endless,
            hints=tuple(terms_in_role(spec, "shaping", "proxy")),
            shaping=tuple(terms_in_role(spec, "shaping")),
            clocks=tuple(name for name, variable in spec.state.space.items() if variable.clock),
        )
