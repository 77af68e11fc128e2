from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.findings import Basis, Severity, SpecPath
from mdp_modeler.phrasing import counted, shortened
from mdp_modeler.rules.examples import Example
from mdp_modeler.rules.rule import Rule, Subject, Verdicts

_CELLAR = """
    state:
      names: [hall, porch, cellar, exit]
      start: hall
      terminal: [exit]
      markov: true
      justification: Only the room decides where a move leads.
    transition:
      table:
        hall: {forward: porch, back: cellar}
        porch: {forward: exit, back: hall}
        cellar: {forward: %s, back: cellar}
"""

RULE = Rule(
    name="no-termination",
    level=Severity.WARNING,
    subject=Subject.TRAINING,
    summary="An episode can get to where it can never end.",
    doc="""
    The `horizon` is `episodic` with no `time_limit`, and from some reachable state no terminal
    state can be reached, whatever the agent does. A training run that gets there hangs.

    Make the trap terminal if the episode is lost there, give it a way out, or set a `time_limit`.
    """,
    bad=Example("finite", _CELLAR % "cellar"),
    good=Example("finite", _CELLAR % "hall"),
    consequence_of=("divergent-return", "undiscounted-infinite-horizon", "unreachable-outcome"),
)


@RULE.proved
def prove(dossier: Dossier) -> Verdicts:
    spec, model = dossier.spec, dossier.model
    if not model or not spec.discount or spec.discount.horizon != "episodic" or spec.episode_limit:
        return
    from mdp_modeler.evidence.outcomes.witness import route_data, spelt
    from mdp_modeler.evidence.structure.reach import trap

    if (found := trap(model)) is None:
        return
    count, name = len(found.states), model.state_label(found.route.states[-1])
    path: SpecPath = ("state", "terminal") if spec.state.terminal else ("discount", "horizon")
    if count == model.reachable.sum():
        message = "the task is `episodic`, but no episode can end"
        notes = [("proved", f"none of the {counted(count, 'reachable state')} is terminal")]
        advice = "say in `state.terminal` where episodes end, or make the horizon `infinite`"
    else:
        message = f"an episode that reaches `{shortened(name)}` can never end"
        notes = [
            ("proved", f"no terminal state can be reached from {counted(count, 'state')}"),
            ("route", spelt(model, found.route)),
        ]
        advice = "make it terminal, give it a way out, or set `discount.time_limit`"
        path = ("transition", "table", name) if spec.transition.table else path
    yield RULE.finding(
        message,
        evidence=Basis.PROVED,
        path=path,
        notes=tuple(notes),
        help=advice,
        witness={
            "count": count,
            "states": model.state_labels(found.states),
            "route": route_data(model, found.route),
        },
    )
