"""Findings as SARIF 2.1.0, which code-scanning services read."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from mdp_modeler.findings import Finding
from mdp_modeler.output.findings.excerpt import region
from mdp_modeler.output.findings.text import full_message
from mdp_modeler.rules.registry import all_rules
from mdp_modeler.rules.rule import Rule
from mdp_modeler.version import __version__

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def render_sarif(findings: Sequence[Finding]) -> str:
    rules = all_rules()
    positions = {name: position for position, name in enumerate(rules)}
    driver = {
        "name": "mdp-modeler",
        "version": __version__,
        "rules": [_descriptor(rule) for rule in rules.values()],
    }
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, positions[finding.rule]) for finding in findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _descriptor(rule: Rule) -> dict[str, Any]:
    return {
        "id": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.paragraphs[0]},
        "help": {"text": "\n\n".join(rule.paragraphs)},
        "defaultConfiguration": {"level": rule.level.value},
    }


def _result(finding: Finding, rule_index: int) -> dict[str, Any]:
    corners = ("startLine", "startColumn", "endLine", "endColumn")
    location = {
        "artifactLocation": {"uri": _uri(finding.file)},
        "region": dict(zip(corners, region(finding), strict=True)),
    }
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity.value,
        "message": {"text": _plain(full_message(finding))},
        "locations": [{"physicalLocation": location}],
        "properties": {"evidence": finding.evidence.value},
    }


def _plain(text: str) -> str:
    """SARIF reads `[words](target)` in a message as a link."""
    return text.replace("](", "\\](")


def _uri(file: str) -> str:
    path = Path(file)
    if path.is_absolute():
        if not path.is_relative_to(Path.cwd()):
            return path.as_uri()
        path = path.relative_to(Path.cwd())
    return quote(os.fsencode(path.as_posix()))
