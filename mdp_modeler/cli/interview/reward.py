"""The questions about the reward: what endings pay, and then term by term."""

from typing import Any

from click import BadParameter

from mdp_modeler.cli.interview import replies
from mdp_modeler.cli.interview.dialogue import Dialogue, ask, say

_ROLES = (
    "  outcome  measures the outcome itself    shaping  a hint",
    "  cost     a real cost                    proxy    stands in for the outcome",
)


def ask_reward(dialogue: Dialogue) -> None:
    say("", "REWARD")
    if dialogue.answers.typical_steps:
        _ending(dialogue, "success", "What does succeeding pay?", 1)
    if dialogue.answers.can_fail:
        _ending(dialogue, "failure", "What does failing pay?", -1)
    say("Each term has a role:", *_ROLES)
    while name := _next_name(dialogue):
        _add(dialogue, name, _term(name, first=not dialogue.answers.terms))
    question = "Where do the numbers come from (a simulator, logs, a model)?"
    dialogue.fill("source", question, lambda reply: reply or None)


def _add(dialogue: Dialogue, name: str, term: dict[str, Any]) -> None:
    dialogue.note(terms={**dialogue.answers.terms, name: term})


def _ending(dialogue: Dialogue, when: str, question: str, default: float) -> None:
    if value := ask(question, replies.amount, default):
        _add(dialogue, when, {"value": value, "when": when, "role": "outcome"})


def _next_name(dialogue: Dialogue) -> str | None:
    def read(reply: str) -> str:
        return replies.new_name(reply, dialogue.answers.terms)

    if not dialogue.answers.terms:
        return ask("Name the main term of the reward", read, "gain")
    name: str | None = ask("Name another term, or press Enter if done", replies.optional(read))
    return name


def _term(name: str, *, first: bool) -> dict[str, Any]:
    roles = replies.choice("outcome", "cost", "shaping", "proxy")
    role = ask(f"  What is the role of `{name}`?", roles, "outcome" if first else "shaping")
    when = ask("  Is it paid on each step, or at the end?", replies.choice("step", "end"), "step")
    term = {**_pay(when), "role": role}
    if when == "end":
        term["when"] = when
    question = "  How is it checked against the real outcome, if it is?"
    if role == "proxy" and (check := ask(question, replies.optional(replies.sentence))):
        term["validated_by"] = check
    return term


def _pay(when: str) -> dict[str, Any]:
    def around_typical(reply: str) -> list[float] | None:
        if reply.lower() == "constant":
            return None
        low, high = replies.interval(reply)
        if not low <= typical <= high:
            raise BadParameter(f"that leaves out the typical {typical}")
        return [low, high]

    def within(reply: str) -> float:
        if not low <= (idle := replies.amount(reply)) <= high:
            raise BadParameter(f"it pays from {low} to {high}")
        return idle

    typical = ask("  What does it typically pay a competent policy?", replies.amount, 1)
    ends = ask("  What are its least and most, as in `-1 to 1`?", around_typical, "constant")
    if ends is None:
        return {"value": typical}
    low, high = ends
    if when == "end":
        return {"range": ends, "typical": typical}
    idle = ask("  What is the most it pays a step while the agent dawdles?", within, typical)
    return {"range": ends, "typical": typical, "idle": idle}
