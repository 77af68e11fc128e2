"""Numbers: written out, or as expressions over the params, which are evaluated on loading."""

import math
import re
from collections.abc import Callable
from typing import Any

from mdp_modeler.expressions import Expression, ExpressionError, Scope, check, evaluate, parse
from mdp_modeler.phrasing import number
from mdp_modeler.spec.context import Context
from mdp_modeler.spec.faults import bad_value, expected
from mdp_modeler.spec.readers import Reader, Schema, as_word, pair_of, silent_failure
from mdp_modeler.spec.scalars import Plain, resolved, shown

NUMBER_SCHEMA: Schema = {"type": ["number", "string"]}
_WITH_COMMA = re.compile(r"[-+]?[0-9][0-9.]*(,[0-9.]+)+")


def parsed(text: str) -> Expression:
    """The expression that `text` spells, or a fault that says why it spells none."""
    _refuse_comma_in_number(text)
    try:
        return parse(text)
    except ExpressionError as error:
        raise bad_value(error.message, error.help) from None


def _refuse_comma_in_number(text: str) -> None:
    if _WITH_COMMA.fullmatch(text):
        raise bad_value(
            f"{shown(text)} has a comma in it, so it is not a number",
            "write decimals with a point and thousands with no mark, as in 0.99 and 10000",
        )


def spelt_value(value: Any) -> Any:
    """A scalar where text is an expression, so that quotes around a number change nothing."""
    return resolved(Plain(value.strip()) if type(value) is str else value)


def computed(expression: Expression, context: Context) -> Any:
    """The value of an expression over the params."""
    if context.params_failed and not expression.names <= context.params.keys():
        raise silent_failure()
    try:
        check(expression, Scope(context.params, {}))
        result = evaluate(expression, context.params)
    except ExpressionError as error:
        raise bad_value(error.message, error.help) from None
    if not isinstance(result, int | float):
        if isinstance(result, str):
            _refuse_comma_in_number(result)
        raise bad_value(
            f"expected a number, but {shown(expression.text)} is {shown(result)}",
            "give the param a plain number, such as 0.5; text under `params` is never evaluated",
        )
    return result + 0


def read_quantity(value: Any, context: Context) -> float:
    """An int or a float, which may be infinite."""
    result = spelt_value(value)
    if isinstance(result, str) and result:
        result = computed(parsed(result), context)
    if isinstance(result, bool) or not isinstance(result, int | float) or result != result:
        raise expected("a number", value)
    return result if abs(result) < 1e308 else math.inf if result > 0 else -math.inf


def read_number(value: Any, context: Context) -> float:
    result = read_quantity(value, context)
    if math.isinf(result):
        raise expected("a finite number", value)
    return float(result)


def whole(result: float, value: Any) -> int:
    """`result` as an int, forgiving the rounding in the likes of `0.1 * 30`."""
    if math.isinf(result) or abs(result - round(result)) > 1e-9:
        raise expected("a whole number", value)
    return round(result)


def _at_least(least: int, convert: Callable[[Any, Context], float]) -> Reader:
    def read(value: Any, context: Context) -> float:
        result = convert(value, context)
        if result < least:
            raise bad_value(f"{number(result)} is below {least}", f"write {least} or more")
        return result

    return Reader(read, NUMBER_SCHEMA)


def count_from(least: int) -> Reader:
    return _at_least(least, lambda value, context: whole(read_quantity(value, context), value))


def _read_share(value: Any, context: Context) -> float:
    share = read_number(value, context)
    if not 0 <= share <= 1:
        raise expected("a share from 0 to 1", value, "write 0.2 for 20%")
    return share


def _read_interval(value: Any, context: Context) -> tuple[float, float]:
    low, high = _PAIR.read(value, context)
    if low > high:
        raise bad_value(
            f"the low end, {number(low)}, is above the high end, {number(high)}",
            "write the smaller number first",
        )
    return low, high


def read_horizon(value: Any, context: Context) -> str | int:
    word = as_word(value)
    if word in ("infinite", "episodic"):
        return word
    wordy = word.replace("-", "").replace(" ", "").isalpha() and value not in context.params
    if (wordy and not context.params_failed) or spelt_value(value) == math.inf:
        raise expected("`infinite`, `episodic` or a number of steps", value)
    steps: int = STEPS.read(value, context)
    return steps


NUMBER = Reader(read_number, NUMBER_SCHEMA)
NON_NEGATIVE = _at_least(0, read_number)
STEPS = count_from(1)
SHARE = Reader(_read_share, NUMBER_SCHEMA)
_PAIR = pair_of(NUMBER, "[LOW, HIGH]")
INTERVAL = Reader(_read_interval, _PAIR.schema)
