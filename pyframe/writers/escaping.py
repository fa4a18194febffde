"""Escaping of control characters in users' text."""

import re

#: For a regex character class: Unicode's C0 and C1 controls, bidirectional overrides and isolates, and surrogates.
CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff"
#: Those, and a backslash that would otherwise be read as the start of an escape sequence.
_BACKSLASH_ESCAPED = re.compile(rf"[{CONTROL_CHARACTERS}]|\\(?=x[0-9a-f]{{2}}|u[0-9a-f]{{4}})")


def escape_controls(text: str) -> str:
    r"""Return `text` with its control characters written as `\x1b` or `\u202e`. Distinct texts stay distinct."""

    def escape_match(match: re.Match[str]) -> str:
        code_point = ord(match[0])
        return f"\\x{code_point:02x}" if code_point < 0x100 else f"\\u{code_point:04x}"

    return _BACKSLASH_ESCAPED.sub(escape_match, text)
