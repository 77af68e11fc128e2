"""`mdp-modeler export`."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from mdp_modeler.cli import options
from mdp_modeler.cli.terminal import progress_shown
from mdp_modeler.findings import UsageError

FORMATS = ("csv", "npz", "dot")


@click.command("export")
@options.spec_argument
@click.option(
    "--to",
    "target",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="The format.  [default: by the ending of FILE]",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write to this file, and not to standard output.",
)
@click.option(
    "--policy", metavar="NAME", help="Export the reward process that this policy induces."
)
@options.set_option
@options.max_states_option()
def command(
    spec_file: str,
    target: str | None,
    output: Path | None,
    policy: str | None,
    assignments: tuple[str, ...],
    max_states: int | None,
) -> None:
    """Write a finite spec's model as a table (csv), as arrays (npz) or as a graph (dot)."""
    from mdp_modeler.api.exporting import exported_model
    from mdp_modeler.model.files.location import input_files
    from mdp_modeler.output.dot import model_as_dot
    from mdp_modeler.output.files import writing
    from mdp_modeler.output.model_files import csv_pieces, write_npz

    target = target or (output.suffix[1:].lower() if output else None)
    if target not in FORMATS:
        raise UsageError("choose a format with --to csv, --to npz or --to dot")
    if target == "npz" and output is None and sys.stdout.isatty():
        raise UsageError("an NPZ file is binary; name a file with -o")
    spec, settings = options.open_spec(spec_file, assignments, max_states)
    with progress_shown():
        model = exported_model(spec, policy, settings.max_states)
    if target != "dot" and model.last_rewards is not None:
        raise UsageError(
            "a `potential` term pays differently on the last step of a numeric horizon, which a "
            "model file cannot hold; remove the term, which changes no best action"
        )
    inputs = input_files(spec)
    with (
        progress_shown() if output else nullcontext(),
        writing(output, inputs=inputs) if output else nullcontext(sys.stdout.buffer) as stream,
    ):
        if target == "npz":
            write_npz(model, stream)
        else:
            pieces = csv_pieces(model) if target == "csv" else [model_as_dot(model)]
            stream.writelines(piece.encode() for piece in pieces)
