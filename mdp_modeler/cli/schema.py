"""`mdp-modeler schema`."""

import click


@click.command("schema")
def command() -> None:
    """Print the JSON Schema of a spec, for an editor's completion and checks."""
    from mdp_modeler.output.schemas import schema_text
    from mdp_modeler.spec.schema import spec_schema

    click.echo(schema_text(spec_schema()), nl=False)
