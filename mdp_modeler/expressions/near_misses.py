"""Why a piece of text is not an expression, when it is a slip that people often make."""

import re

from mdp_modeler.expressions.values import ExpressionError

_SLIPS = [
    ("[−–—]", "a Unicode minus or dash", "type a plain `-`"),
    ("[‘’“”]", "curly quotes", "use straight quotes, `'` or `\"`"),
    ("[×·÷]", "a typographic operator", "use `*` or `/`"),
    ("[≤≥≠]", "a typographic comparison", "use `<=`, `>=` or `!=`"),
    ("[\u00a0\u200b\u202f\ufeff]", "an invisible character", "retype the spaces around it"),
    (r"\^", "`^`, which is not a power here", "use `**`"),
    ("&", "`&`", "use `and` in place of `&&` or `&`"),
    (r"\|", "`|`", "use `or` in place of `||` or `|`, and `abs(x)` for a size"),
    ("!(?!=)|~", "`!` or `~`", "use `not`"),
    ("=<|=>|<>|[=!]==", "an unknown comparison", "use `==`, `!=`, `<=` or `>=`"),
    ("(?<![=!<>])=(?!=)", "`=`, which does not compare", "use `==`"),
    (r"\d\s*%\s*($|[),*/])", "a percentage", "write a fraction: 0.99 for 99%"),
    (r"\w(′|'(?!'))", "a prime", "write `next.x` for the next value of `x`, and close any quotes"),
    (r"\?", "`?`", "write `X if C else Y`"),
    (
        r"(?<![\w.])0\d",
        "a number with a leading zero",
        "drop the zero, or quote it if it is a name",
    ),
    (r"\b(AND|OR|NOT|IF|ELSE|IN)\b", "a keyword in capitals", "write it in lower case"),
    (r"^if\b|\bif\b(?!.*\belse\b)", "an incomplete `if`", "write `X if C else Y`"),
]


def syntax_error(text: str, code: str, reason: str) -> ExpressionError:
    """The error for `text`, whose `code` is that text with its quoted parts emptied."""
    for pattern, cause, advice in _SLIPS:
        if re.search(pattern, code):
            return ExpressionError(f"`{text}` has {cause}", advice)
    if sum(map(code.count, "([")) != sum(map(code.count, ")]")):
        return ExpressionError(
            f"`{text}` has a bracket with no partner",
            "inside `{...}` or `[...]` a comma ends a YAML value, so quote the whole expression",
        )
    return ExpressionError(
        f"`{text}` is not an expression: {reason}",
        "use Python's expression syntax, and put text in quotes",
    )
