"""`mdp-modeler explain`."""

import click


@click.command("explain")
@click.argument("rule", required=False)
def command(rule: str | None) -> None:
    """List the rules, or show one RULE with a bad and a good example."""
    from mdp_modeler.output.rule_reference import rule_list, rule_text
    from mdp_modeler.rules.registry import rule_named

    click.echo(rule_list() if rule is None else rule_text(rule_named(rule)), nl=False)
