from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.findings import Severity
from mdp_modeler.phrasing import counted
from mdp_modeler.rules.examples import Example
from mdp_modeler.rules.rule import Rule, Subject, Verdicts

_DISCOUNT = "discount: {gamma: 0.99, %s, justification: A reach takes about 60 steps.}"

RULE = Rule(
    name="hidden-deadline",
    level=Severity.WARNING,
    subject=Subject.TRAINING,
    summary="The task has a deadline that the agent cannot see.",
    doc="""
    With a numeric `horizon`, the best action can depend on the time left. On a finite model this
    fires when some state has no action that is optimal at all of the times when it can occur.
    Otherwise it fires when no visible variable is a `clock` or `text`.

    Add the steps left to the state. If the number is only where training cuts episodes off, it is
    a `time_limit` and no horizon.
    """,
    bad=Example("described", _DISCOUNT % "horizon: 200"),
    good=Example("described", _DISCOUNT % "horizon: episodic, time_limit: 200"),
)

HELP = (
    "add the steps left to the state, with `clock: true`; if this is only where training cuts "
    "episodes off, make it `time_limit`"
)


@RULE.estimated
def estimate(dossier: Dossier) -> Verdicts:
    deadline = dossier.spec.deadline or 0
    visible = (each for each in dossier.spec.state.space.values() if not each.hidden)
    # A task of one step is always at the same time.
    if deadline > 1 and not any(each.clock or each.type == "text" for each in visible):
        yield RULE.finding(
            f"the task ends after {counted(deadline, 'step')}, but the agent sees no clock",
            path=("discount", "horizon"),
            help=HELP,
            witness={"horizon": deadline},
        )
