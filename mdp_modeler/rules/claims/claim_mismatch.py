from mdp_modeler.evidence.declared.budget import exceeds
from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.findings import Severity
from mdp_modeler.phrasing import number
from mdp_modeler.rules.examples import Example
from mdp_modeler.rules.rule import ANY_PROCESS, Rule, Subject, Verdicts
from mdp_modeler.rules.wording import term_path

_REWARD = """
    reward:
      terms:
        reached: {value: 2, range: %s, when: success, role: outcome}
"""

RULE = Rule(
    name="claim-mismatch",
    level=Severity.ERROR,
    subject=Subject.CLAIMS,
    summary="A stated kind, range or space disagrees with the model or the environment.",
    doc="""
    `transition.kind` and a `range` beside a term's `value` or `table` are claims, and are held
    against the model. `probe` also holds the declared spaces against the environment.

    Readers of the design document rely on these. Correct the claim, or the model if the claim is
    what you meant.
    """,
    bad=Example("described", _REWARD % "[0, 1]"),
    good=Example("described", _REWARD % "[0, 2]"),
    processes=ANY_PROCESS,
)


@RULE.estimated
def constants(dossier: Dossier) -> Verdicts:
    for name, term in dossier.spec.terms.items():
        if term.range is None or not isinstance(term.value, float):
            continue
        low, high = term.range
        if exceeds(low, term.value) or exceeds(term.value, high):
            yield RULE.finding(
                f"`{name}` pays {number(term.value)}, "
                f"outside its stated range [{number(low)}, {number(high)}]",
                path=term_path(name, "range"),
                help="correct `range` or `value`; both are given before `weight` is applied",
                witness={"term": name, "value": term.value, "range": [low, high]},
            )
