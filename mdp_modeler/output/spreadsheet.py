"""CSV text in which no cell is one that a spreadsheet would run."""

import csv
import io
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from mdp_modeler.model.files.csv_table import FORMULA


@lru_cache(maxsize=4096)
def inert(text: str) -> str:
    return f"'{text}" if FORMULA.match(text) else text


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Rows whose text cells are `inert` already. None is an empty cell."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue()
