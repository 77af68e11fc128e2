from mdp_modeler.evidence.declared.budget import exceeds
from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.evidence.round_numbers import tidy
from mdp_modeler.findings import Basis, Severity
from mdp_modeler.phrasing import counted, listed, number, percent, shortened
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

    `deterministic` is false if an action can lead to two states, and `stochastic` if the spec has
    no draw and no row with two outcomes. A `range` is that of the term before its `weight`, on
    the steps when it is paid.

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


@RULE.proved
def prove(dossier: Dossier) -> Verdicts:
    yield from _kind(dossier)
    for name, term in dossier.spec.terms.items():
        if term.range is not None:
            yield from _range(dossier, name, *term.range)


def _kind(dossier: Dossier) -> Verdicts:
    from mdp_modeler.evidence.structure.claims import branching, leaves_room_for_chance

    kind, path = dossier.spec.transition.kind, ("transition", "kind")
    if kind == "deterministic" and (found := branching(dossier)):
        ways = (f"`{shortened(name)}` ({percent(p)})" for name, p in found.chances.items())
        yield RULE.finding(
            "the transition is called `deterministic`, but chance decides the next state for "
            + counted(found.count, "state-action pair"),
            evidence=Basis.PROVED,
            path=path,
            notes=(("proved", f"{found.step} leads to {listed(ways, most=4, joint='or')}"),),
            help="write `kind: stochastic`, or take the chance out of the model",
            witness={"step": found.step.data, "next": found.chances, "count": found.count},
            repair={"transition.kind": "stochastic"},
        )
    elif kind == "stochastic" and not leaves_room_for_chance(dossier):
        yield RULE.finding(
            "the transition is called `stochastic`, but nothing in it is left to chance",
            evidence=Basis.PROVED,
            path=path,
            notes=(("proved", "each action leads to one next state, and there is no draw"),),
            help="write `kind: deterministic`, or add the chance that is missing",
            witness={"kind": "deterministic"},
            repair={"transition.kind": "deterministic"},
        )


def _range(dossier: Dossier, name: str, low: float, high: float) -> Verdicts:
    from mdp_modeler.evidence.structure.claims import span_of

    span = span_of(dossier, name)
    if span is None or not (
        _outside(low, span.low, span.size) or _outside(span.high, high, span.size)
    ):
        return
    below = low - span.low > span.high - high
    value, step = (span.low, span.lowest) if below else (span.high, span.highest)
    whole = [tidy(min(low, span.low)), tidy(max(high, span.high))]
    yield RULE.finding(
        f"`{name}` pays {number(value, 6)}, "
        f"outside its stated range [{number(low, 6)}, {number(high, 6)}]",
        evidence=Basis.PROVED,
        path=term_path(name, "range"),
        notes=(("proved", f"that is paid for {step}"),),
        help=f"it pays from {number(span.low, 6)} to {number(span.high, 6)} before `weight`; "
        "correct `range` or the term",
        witness={"term": name, "value": value, "range": [low, high], "step": step.data},
        repair={f"reward.terms.{name}.range": whole},
    )


def _outside(first: float, second: float, size: float) -> bool:
    """Rounding is judged against the term's size, since a bound is often 0."""
    return first - second > 1e-9 * size
