"""The fenced blocks of a Markdown page."""

import re
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parent.parent.parent
_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


def blocks(text):
    """The language and the content of each, in order."""
    return [(language, dedent(body)) for _, language, body in _BLOCK.findall(text)]


def blocks_in(text, language):
    return [body for each, body in blocks(text) if each == language]


def shell_lines(block):
    lines = (line.strip().removeprefix("$ ") for line in block.replace("\\\n", " ").split("\n"))
    return [line for line in lines if line and not line.startswith("#")]
