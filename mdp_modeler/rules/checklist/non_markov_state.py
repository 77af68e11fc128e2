from mdp_modeler.evidence.declared import visibility
from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.findings import Finding, Severity
from mdp_modeler.phrasing import listed, suggestion
from mdp_modeler.rules.examples import Example
from mdp_modeler.rules.rule import Rule, Subject, Verdicts
from mdp_modeler.spec.models import Spec

RULE = Rule(
    name="non-markov-state",
    level=Severity.ERROR,
    subject=Subject.CHECKLIST,
    summary="What the agent sees is not enough to act on, and it has no memory.",
    doc="""
    The spec declares no `memory`, and yet the future depends on something that the agent does not
    see. That is so when `markov` is false, when a `depends_on` names something unseen, or when a
    variable is `hidden` and nothing says that the dynamics ignore it.

    On a finite model the claim is tested: the finding shows two reachable states that look the
    same and differ in their actions, their expected reward or what is seen next. Hidden noise
    that is drawn afresh at each step passes.

    Add the missing quantity to the observation, or give the agent a frame stack or a recurrent
    state.
    """,
    bad=Example(
        "described",
        """
        state:
          variables: {angles: {type: float, shape: [7]}}
          markov: true
          justification: The whole arm is in view.
        transition: {kind: sample-only, depends_on: [angles, speeds]}
        """,
    ),
    good=Example(
        "described",
        """
        state:
          variables: {angles: {type: float, shape: [7]}}
          markov: false
          justification: One pose hides the speeds; two in a row show them.
          memory: {frame_stack: 2}
        transition: {kind: sample-only, depends_on: [angles, speeds]}
        """,
    ),
)

MEMORY_HELP = "declare `memory: {frame_stack: K}` or `memory: {recurrent: lstm}` under `state`"


@RULE.declared
def admitted(dossier: Dossier) -> Verdicts:
    state = dossier.spec.state
    if state.memory is None and state.markov is False:
        yield RULE.finding(
            "the state is not Markov, and the agent has no memory",
            path=("state", "markov"),
            help=f"add what is missing to the observation, or {MEMORY_HELP}",
        )


@RULE.estimated
def implied(dossier: Dossier) -> Verdicts:
    spec = dossier.spec
    if spec.state.memory is not None:
        return
    if unseen := list(visibility.unseen_dependencies(spec)):
        yield _depends_on_unseen(spec, unseen)
    elif spec.transition.next is not None:
        if carried := visibility.carried_hidden_inputs(spec):
            yield _hidden(carried, "carries over and moves what the agent sees", "show it")
    elif spec.transition.depends_on is None and (hidden := visibility.hidden_variables(spec)):
        cure = "list what the next state does depend on in `transition.depends_on`, or show it"
        yield _hidden(hidden, "nothing says that the next state ignores it", cure)


def _depends_on_unseen(spec: Spec, unseen: list[visibility.Unseen]) -> Finding:
    first, names = unseen[0], list(dict.fromkeys(each.name for each in unseen))
    nearest = suggestion(first.name, visibility.visible_variables(spec))
    misspelt = first.name not in spec.state.space and nearest.endswith("?")
    others = listed(f"`{name}`" for name in names[1:])
    return RULE.finding(
        f"{first.user} depends on `{first.name}`, which the agent does not see",
        path=first.path,
        label="hidden" if first.name in spec.state.space else "not a state variable",
        notes=(("also unseen", others),) if others else (),
        help=f"{nearest + ' If not, ' if misspelt else ''}make it a visible state variable, "
        f"or {MEMORY_HELP}",
        witness={"unseen": names},
    )


def _hidden(names: list[str], trouble: str, cure: str) -> Finding:
    others = listed(f"`{name}`" for name in names[1:])
    return RULE.finding(
        f"`{names[0]}` is hidden, and {trouble}",
        path=("state", "variables", names[0], "hidden"),
        notes=(("also hidden", others),) if others else (),
        help=f"{cure} to the agent, or {MEMORY_HELP}",
        witness={"unseen": names},
    )
