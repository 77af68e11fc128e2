from mdp_modeler.evidence.declared.budget import Lacking, budget
from mdp_modeler.evidence.declared.estimates import LEAST_PAYOFF_WEIGHT, myopia
from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.findings import Severity
from mdp_modeler.phrasing import number, percent
from mdp_modeler.rules.examples import Example
from mdp_modeler.rules.outcome.estimating import BLOCKING_CAUSES, estimated
from mdp_modeler.rules.rule import Rule, Skipped, Subject, Verdicts

_DISCOUNT = "discount: {gamma: %s, horizon: episodic, justification: A reach takes about 60 steps.}"

RULE = Rule(
    name="myopic-discount",
    level=Severity.WARNING,
    subject=Subject.OUTCOME,
    summary="Gamma is too small for the agent to care about the outcome.",
    doc="""
    On a finite model, the best-paid policy gives up more of the outcome than `tolerance` allows,
    and a larger gamma alone restores it. It is an error when over half of a stated `success` or
    `score` is lost.

    It is also a warning when gamma^n is below 0.05, where n is how late the payoff comes. That is
    `outcome.delay`, or else `typical_steps` unless an `outcome` step term pays more than its
    `idle`. On a finite model with no `shaping` term, n is the fewest steps to success.
    """,
    bad=Example("described", _DISCOUNT % 0.9),
    good=Example("described", _DISCOUNT % 0.99),
    consequence_of=BLOCKING_CAUSES,
)


@RULE.estimated
def estimate(dossier: Dossier) -> Verdicts:
    declared = budget(dossier)
    fault = myopia(declared)
    if isinstance(fault, Lacking):
        yield Skipped(fault.fact)
    elif fault:
        gamma, steps = number(declared.gamma, 12), number(fault.steps)
        yield RULE.finding(
            f"at gamma {gamma}, a payoff {steps} steps away keeps {percent(fault.weight)} "
            "of its worth",
            path=("discount", "gamma"),
            label=f"looks about {number(1 / (1 - declared.gamma), 2)} steps ahead",
            notes=(
                (
                    "estimate",
                    f"`outcome.{fault.key}` is {steps}, and {gamma}^{steps} = "
                    f"{number(fault.weight, 3)} is below {LEAST_PAYOFF_WEIGHT}",
                ),
            ),
            witness={"gamma": declared.gamma, "steps": fault.steps, "weight": fault.weight},
            **estimated(dossier, fault, "raise gamma, or let one action span several steps"),
        )
