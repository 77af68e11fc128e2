"""The check of a rule whose findings all come from a probe, which the engine hands on."""

from mdp_modeler.evidence.dossier import Dossier
from mdp_modeler.evidence.probed.outcome import probed
from mdp_modeler.rules.rule import Rule, Skipped, Verdicts


def needs_a_probe(rule: Rule) -> None:
    @rule.measured
    def check(dossier: Dossier) -> Verdicts:
        result = probed(dossier)
        if result is None:
            yield Skipped("a running environment, as in `probe`")
        elif rule.name in result.unchecked:
            yield Skipped(result.unchecked[rule.name])
