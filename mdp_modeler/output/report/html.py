"""The report as one HTML page that needs no script and no network."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from mdp_modeler.output.escaping import one_line
from mdp_modeler.output.report.blocks import Report, spans

if TYPE_CHECKING:
    from mdp_modeler.output.report.pictures.picture import Picture


def as_html(report: Report, pictures: Mapping[str, Sequence["Picture"]]) -> str:
    """`pictures` are by the key of the section or the flag that they follow."""
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_written,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(spans=spans, kind=lambda value: type(value).__name__)
    return templates.get_template("page.html.j2").render(report=report, pictures=pictures)


def _written(value: object) -> object:
    """Floats here are coordinates; rounding keeps the file small and the same on any machine."""
    if isinstance(value, float):
        return f"{round(value, 1) + 0.0:g}"
    return one_line(value) if isinstance(value, str) and not isinstance(value, Markup) else value
