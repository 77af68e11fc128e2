"""Numbers as spreadsheets write them, in any locale. One that could mean two things is refused."""

import math
import re
from collections.abc import Iterable

_PLAIN = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_GROUPS = r"[-+]?[1-9][0-9]{{0,2}}(?:[{0} \u00a0\u202f'][0-9]{{3}})+(?:[{1}][0-9]*)?"
_GROUPED = {".": re.compile(_GROUPS.format(",", ".")), ",": re.compile(_GROUPS.format(".", ","))}


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The mark that the file's clear numbers use; None if they do not settle it."""
    marks = set()
    for cell in cells:
        last = max(".,", key=cell.rfind)
        if cell.count(last) == 1 and not _MAYBE_THOUSANDS.fullmatch(cell.strip()):
            marks.add(last)
    if not marks and separator == ",":
        return "."
    return marks.pop() if len(marks) == 1 else None


def read_number(cell: str, mark: str | None) -> float:
    """The value of `0.5`, `0,5`, `1/2` or `50%`. ValueError says what is wrong with it."""
    text = cell.strip().replace("\u2212", "-")
    if not text:
        raise ValueError("is empty; write 0 if that is meant")
    if text.endswith("%"):
        return _decimal(text[:-1].rstrip(), mark) / 100
    above, slash, below = text.partition("/")
    value = _decimal(above.rstrip(), mark)
    if slash:
        value = value / divisor if (divisor := _decimal(below.lstrip(), mark)) else math.nan
    if not math.isfinite(value):
        raise ValueError("is not a finite number")
    return value


def _decimal(text: str, mark: str | None) -> float:
    if _MAYBE_THOUSANDS.fullmatch(text) and (mark is None or mark not in text):
        whole, rest = text[:-4], text[-3:]
        raise ValueError(
            f"could be {whole}{rest}, or {whole} and a fraction; write it without doubt"
        )
    mark = mark or max(".,", key=text.rfind)
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^-+0-9{mark}]", "", text)
    text = text.replace(",", ".")
    if not _PLAIN.fullmatch(text) or not math.isfinite(value := float(text)):
        raise ValueError("is not a finite number")
    return value
