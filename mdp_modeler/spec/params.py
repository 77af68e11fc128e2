"""Named constants."""

import re
from typing import Any

from mdp_modeler.findings import SpecError
from mdp_modeler.spec.faults import expected, invalid, read_each
from mdp_modeler.spec.readers import Reader, read_mapping
from mdp_modeler.spec.scalars import Plain, resolved, shown

_TUPLE = re.compile(r"\([^,]*,.*\)")


def read_params(value: Any) -> dict[str, Any]:
    return read_mapping(value, _read_param, "names to constants")


def _read_param(key: str | int, value: Any) -> Any:
    if isinstance(key, Plain) and _TUPLE.fullmatch(key):
        message = f"the key {shown(key)} is text, so no pair of numbers would ever match it"
        help = "nest the keys, as in `{0: {1: 5}}`, or list the pairs, as in `[[0, 1]]`"
        raise SpecError([invalid((), message, help)])
    if isinstance(value, dict):
        return read_params(value)
    if isinstance(value, list):
        return tuple(read_each(enumerate(value), _read_param))
    constant = resolved(value)
    if constant is None or constant != constant:
        raise expected("a number, text, a list or a mapping", value)
    return constant


PARAMS = Reader(lambda _, context: context.params, {"type": "object"})
"""The params are read before all else, since any number may need them."""
