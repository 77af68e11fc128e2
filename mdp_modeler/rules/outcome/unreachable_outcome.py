from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.findings import Severity
from mdp_modeler.phrasing import counted
from mdp_modeler.rules.examples import Example
from mdp_modeler.rules.rule import Rule, Skipped, Subject, Verdicts

_DISCOUNT = """
    discount:
      gamma: 0.99
      horizon: episodic
      time_limit: %s
      justification: A reach takes about 60 steps.
"""

RULE = Rule(
    name="unreachable-outcome",
    level=Severity.ERROR,
    subject=Subject.OUTCOME,
    summary="The outcome cannot be reached within the episode limit.",
    doc="""
    On a finite model, no policy can succeed within the episode limit, which is the smaller of a
    numeric `horizon` and `time_limit`. Otherwise, `outcome.typical_steps` is above that limit.

    An agent cannot learn from a success that it never has. Raise the limit, start closer to the
    goal, or mend what blocks the way.
    """,
    bad=Example("described", _DISCOUNT % 50),
    good=Example("described", _DISCOUNT % 200),
)


@RULE.estimated
def estimate(dossier: Dossier) -> Verdicts:
    spec = dossier.spec
    steps, limit = spec.outcome and spec.outcome.typical_steps, spec.episode_limit
    if not steps:
        yield Skipped("`outcome.typical_steps`")
    elif limit and steps > limit:
        key = "horizon" if limit == spec.deadline else "time_limit"
        yield RULE.finding(
            f"the goal takes about {counted(steps, 'step')}, but episodes end after {limit:,}",
            path=("discount", key),
            help=f"raise `{key}` well above {steps:,}, since an untrained agent is slower still",
            witness={"typical_steps": steps, "episode_limit": limit},
        )
