"""What YAML 1.2 allows and the C parser refuses. Each stand-in has the length of what it hides."""

import json
import re

_TABS_BEFORE_NOTHING = re.compile(r"^ *+\t[ \t]*+(?=[#\r\n]|\Z)", re.MULTILINE)
# No editor shows these as line breaks, yet they would end a comment.
_OLD_LINE_BREAKS = re.compile(r"[\x85\u2028\u2029]")
# JSON writes an emoji as two escapes.
_SURROGATES = re.compile(r"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


def for_parser(text: str) -> str:
    if "\t" in text:
        text = _TABS_BEFORE_NOTHING.sub(lambda match: " " * len(match[0]), text)
    text = _OLD_LINE_BREAKS.sub(" ", text)
    if text.lstrip().startswith("{"):
        text = _SURROGATES.sub(lambda match: r"\ufffd\ufffd" if match[1] else match[0], text)
    return text


def unquoted(written: str, parsed: str) -> str:
    """The value of a double-quoted scalar, with whatever a stand-in hid from the parser."""
    try:
        return str(json.loads(written)) if "\ufffd\ufffd" in parsed else parsed
    except ValueError:
        return parsed
