"""States and actions as a policy names them: `up`, `order=3` or `row=0,col=1`."""

from collections.abc import Mapping

from mdp_modeler.expressions import Name
from mdp_modeler.spec.scalars import Plain, resolved
from mdp_modeler.spec.variables import Variable


def assignment(label: str, space: Mapping[str, Variable]) -> dict[str, Name | float] | None:
    """The value that `label` gives each variable, or None if it names no member of the space.

    With one variable, the value alone will do.
    """
    if len(space) == 1:
        ((name, variable),) = space.items()
        if (value := _member(label, variable)) is not None:
            return {name: value}
    pairs = [part.partition("=") for part in label.split(",")]
    texts = {name.strip(): text.strip() for name, _, text in pairs}
    if len(pairs) != len(space) or texts.keys() != space.keys():
        return None
    values = {name: _member(texts[name], variable) for name, variable in space.items()}
    found = {name: value for name, value in values.items() if value is not None}
    return found if len(found) == len(space) else None


def _member(text: str, variable: Variable) -> Name | float | None:
    if variable.type == "enum":
        return Name(text) if text in variable.value_set else None
    value = resolved(Plain(text))
    if not isinstance(value, int | float) or isinstance(value, bool) != (variable.type == "bool"):
        return None
    if variable.type == "int" and not isinstance(value, int):
        return None
    too_low = isinstance(variable.low, int | float) and not value >= variable.low
    too_high = isinstance(variable.high, int | float) and not value <= variable.high
    return None if too_low or too_high else value
