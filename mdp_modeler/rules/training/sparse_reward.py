from mdp_modeler.evidence.declared.budget import budget
from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.findings import Severity
from mdp_modeler.rules.examples import Example
from mdp_modeler.rules.relay import lacking_model
from mdp_modeler.rules.rule import Rule, Subject, Verdicts

_REWARD = """
    reward:
      terms:
        reached: {value: 1, when: success, role: outcome}
"""

RULE = Rule(
    name="sparse-reward",
    level=Severity.WARNING,
    subject=Subject.TRAINING,
    summary="Nothing guides the agent to an outcome that it will seldom find by chance.",
    doc="""
    No `shaping` or `proxy` term guides the agent, and the uniform policy's chance of success in
    one episode (the episode limit, or else 10,000 steps) is above 0 and below 1e-4. On a described
    spec it is a note, given when no `step` term varies.

    A `potential` term guides without changing the best policy. Easier starts, demonstrations and
    exploration bonuses help too.
    """,
    bad=Example("described", _REWARD),
    good=Example("described", _REWARD + "        closeness: {potential: true}"),
)


@RULE.estimated
def estimate(dossier: Dossier) -> Verdicts:
    spec = dossier.spec
    has_potential = any(term.potential and term.weight for term in spec.terms.values())
    if spec.executable:
        yield lacking_model(dossier)
    elif not has_potential and not any(pay.spread for pay in budget(dossier).paid("step")):
        yield RULE.finding(
            "no step term varies, so the agent learns only from how and when episodes end",
            severity=Severity.NOTE,
            path=("reward", "terms"),
            help="that is enough if an untrained agent sometimes does well; "
            "if not, add a `potential` term or easier starts",
        )
