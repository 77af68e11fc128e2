"""What each reward term counts as."""

from mdp_modeler.evidence.declared.placeholders import is_real
from mdp_modeler.spec.models import Spec, Term


def role_of(term: Term) -> str:
    """Its role, with a `proxy` counted as `outcome` when `validated_by` is no placeholder."""
    return "outcome" if term.role == "proxy" and is_real(term.validated_by) else term.role


def terms_in_role(spec: Spec, *roles: str) -> list[str]:
    """The names of the terms that count as one of `roles` and have a weight other than 0."""
    return [name for name, term in spec.terms.items() if term.weight and role_of(term) in roles]
