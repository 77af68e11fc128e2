"""`mdp-modeler solve`."""

import sys
from typing import Any

import click

from mdp_modeler.cli import options
from mdp_modeler.cli.terminal import progress_shown

METHODS = ("auto", "direct", "value-iteration", "policy-iteration")


@click.command("solve")
@options.spec_argument
@click.option(
    "--policy",
    default="optimal",
    show_default=True,
    metavar="NAME",
    help="optimal, uniform, or one of the spec's policies.",
)
@click.option(
    "--gamma",
    "gammas",
    type=float,
    multiple=True,
    metavar="G",
    help="Use this gamma in place of the spec's. Repeat it for a sweep.",
)
@click.option(
    "--method",
    type=click.Choice(METHODS, case_sensitive=False),
    default="auto",
    show_default=True,
    help="How to solve. A numeric horizon always uses backward induction.",
)
@click.option("--summary", is_flag=True, help="Leave out the rows of states.")
@options.format_option("text", "json", "csv")
@options.set_option
@options.max_states_option()
def command(
    spec_file: str,
    policy: str,
    gammas: tuple[float, ...],
    method: Any,
    summary: bool,
    output_format: str,
    assignments: tuple[str, ...],
    max_states: int | None,
) -> None:
    """Compute exact values and the best policy of a finite spec.

    A chain gets its classes, and its absorption and long-run probabilities.
    """
    from mdp_modeler.api.solving import sweep
    from mdp_modeler.output.values import render_results

    spec, settings = options.open_spec(spec_file, assignments, max_states)
    with progress_shown():
        results = sweep(spec, policy, gammas, method=method, max_states=settings.max_states)
        pieces = render_results(results, output_format, name=spec.name, summary=summary)
        first = next(pieces)
    sys.stdout.write(first)
    sys.stdout.writelines(pieces)
