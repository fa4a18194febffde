"""Rejects words that were decoded with the wrong encoding, so that they are never given phones."""

import re

from pyframe._utils.errors import InputError

# UTF-8 continuation bytes as Windows-1252 or Latin-1 shows them, less the punctuation that can follow a real letter.
_CONTINUATION = "\x80-\x9f¡-º¼-¿€‚ƒ„†‡ˆ‰Š‹ŒŽ•˜™š›œžŸ"
_PATTERNS = {
    "UTF-8 text that was read as Windows-1252, as happens when files of both encodings are joined": (
        f"[ÂÃÄÅ](?![«\xad])[{_CONTINUATION}]|(?<![A-Z])[ÂÃ][«»‘’“”–—…\xad]|[a-z][ÂÃ]|â€|ï»¿"
    ),
    "UTF-8 text that was read as Mac Roman": "‚Ä|√[©®†°≠≥∫º∂§±ß´Ø]",
    # Mac Roman's quotes, dashes and ellipsis become ÒÓÔÕ, ÐÑ and É, and its accented letters ŽŠŸ, •‡ˆ and controls.
    "Mac Roman text that was read as Windows-1252": (
        r"[a-z][ÒÔÕÐÑÊŽŠŸŒ]|[a-z]{3}[ÓÉ]|[a-z.,!?][ÓÉ](?![a-z])|[A-Z]Õ(?i:[stdm]|ll|re|ve)\b|^[ÒÔ][A-Z][a-z]"
        r"|^[ÐÑ]$|[A-Za-z][•‡ˆ‰˜][a-z]|[\x80-\x9f]"
    ),
    "text that lost a character in an earlier conversion": "\ufffd",
}
_MOJIBAKE = re.compile("|".join(f"({pattern})" for pattern in _PATTERNS.values()))


def check_encoding(word: str) -> None:
    """Raise InputError, naming `word` and the likely cause, if it has a sequence that only a wrong decoding gives."""
    if not word.isascii() and (match := _MOJIBAKE.search(word)):
        cause = list(_PATTERNS)[(match.lastindex or 1) - 1]
        raise InputError(
            f"{word[:40]!r} has an encoding error, probably {cause}; correct it and save the file as UTF-8"
        )
