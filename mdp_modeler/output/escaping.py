"""Keeps a user's text as text, whatever it is written into."""

import re

# Control characters, line separators, the marks that reorder a line, and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def terminal(text: str) -> str:
    """One line that cannot move the cursor or change colours: such characters are spelt out."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def terminal_lines(text: str) -> str:
    """As `terminal`, but line breaks stay."""
    return "\n".join(map(terminal, text.split("\n")))


def json_for_terminal(document: str) -> str:
    """The same JSON, with escapes for the unsafe characters that its syntax lets stand."""
    if document.isascii():
        return document
    return _UNSAFE.sub(lambda m: m[0] if m[0] == "\n" else f"\\u{ord(m[0]):04x}", document)


def encodable(text: str) -> str:
    """Text that UTF-8 can hold. A file's name may have bytes that were never text."""
    return text.encode(errors="backslashreplace").decode()


def annotation_message(text: str) -> str:
    """The message of a GitHub Actions workflow command."""
    return terminal_lines(text).replace("%", "%25").replace("\n", "%0A")


def annotation_property(text: str) -> str:
    """A property of a GitHub Actions workflow command, such as its file."""
    return annotation_message(text).replace(":", "%3A").replace(",", "%2C")


def dot_string(*lines: str) -> str:
    """A quoted Graphviz label. Graphviz reads backslashes and HTML entities even inside quotes."""
    plain = (terminal(line).replace("\\", "\\\\").replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(plain).replace('"', '\\"') + '"'
