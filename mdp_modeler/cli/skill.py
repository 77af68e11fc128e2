"""`mdp-modeler skill`."""

from pathlib import Path

import click

from mdp_modeler.output.escaping import terminal
from mdp_modeler.output.files import write_file
from mdp_modeler.output.skill import install_skill, skill_as_one_file, skill_files


@click.command("skill")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, allow_dash=True),
    metavar="FILE",
    help="Save it as this file, making the folder.",
)
@click.option(
    "--install",
    "skills",
    type=click.Path(path_type=Path, file_okay=False),
    metavar="DIR",
    help="Write DIR/mdp-modeler/SKILL.md with its references.",
)
@click.option("--force", is_flag=True, help="Let --install replace an older or edited copy.")
def command(output: Path | None, skills: Path | None, force: bool) -> None:
    """Print the skill that tells a coding agent how to model a task, as one Markdown file."""
    if skills:
        _announce(install_skill(skills, force=force))
    if output and output != Path("-"):
        write_file(output, skill_as_one_file(), inputs=skill_files())
        _announce(output)
    elif output or not skills:
        click.echo(skill_as_one_file(), nl=False)


def _announce(path: Path) -> None:
    click.echo(terminal(f"Wrote {path}"), err=True)
