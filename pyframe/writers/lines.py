"""The formats with one record a line: JSON Lines and CTM."""

import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from pyframe.records.feedback import describe_speaker_selection
from pyframe.records.results import Result
from pyframe.writers.escaping import CONTROL_CHARACTERS, escape_controls
from pyframe.writers.provenance import open_recorded_file
from pyframe.writers.serialization import ResultMapper

#: JSON allows some of these raw, but terminals interpret them, and many readers take U+2028 and U+2029 for line ends.
_JSON_ESCAPED = re.compile(rf"[{CONTROL_CHARACTERS}\u2028\u2029]")
#: White space separates the fields of CTM, and a leading semicolon begins a comment.
_CTM_WORD_ESCAPED = re.compile(rf"[\s{CONTROL_CHARACTERS}]|^;")
#: The escape character too, so that distinct ids stay distinct.
_CTM_ID_ESCAPED = re.compile(f"{_CTM_WORD_ESCAPED.pattern}|%")
#: Up to about 20 MB, a line is built whole, so that a failure is that result's and leaves no partial line.
_MAX_BUFFERED_WORD_COUNT = 10_000
#: The first two fields of `Result`.
JSONL_SIGNATURE = re.compile(rb'\{"id": ".*", "status": "(ok|mismatch|no_speech|error)"')


def format_json(result: Result) -> str:
    """Return `result` as one line of JSON, without a line break."""
    return "".join(split_json(result))


def split_json(result: Result) -> Iterable[str]:
    """Return `format_json(result)` in pieces. Those of a result with very many words are computed as they are read."""
    pieces = (
        _JSON_ESCAPED.sub(lambda match: f"\\u{ord(match[0]):04x}", piece)
        for piece in result.iterate_json(ensure_ascii=False)
    )
    return pieces if len(result.words) > _MAX_BUFFERED_WORD_COUNT else ["".join(pieces)]


def write_jsonl(map_results: ResultMapper, output: Path) -> None:
    """Write a line of JSON to `output` for each result of `map_results`."""
    with open_recorded_file(output) as file:
        for pieces in map_results(split_json):
            file.writelines(chain(pieces, "\n"))


def write_ctm(map_results: ResultMapper, output: Path) -> None:
    """Write a line to `output` for each spoken word of `map_results`: id, channel, start, duration, word, score."""
    with open_recorded_file(output) as file:
        file.writelines(map_results(_format_ctm))


def _format_ctm(result: Result) -> str:
    identifier = _encode_percent_escapes(_CTM_ID_ESCAPED, result.id) or "%"  # no other id is encoded as a lone "%"
    selection = describe_speaker_selection(result)
    lines = [f";; {identifier}: {escape_controls(selection)}\n"] if selection else []
    for word in sorted(result.words, key=lambda word: word.start):
        if word.end > word.start:
            times = f"{word.start:.3f} {word.end - word.start:.3f}"
            confidence = word.confidence if word.score is None else word.score
            score = "" if confidence is None else f" {confidence:.3f}"
            lines.append(
                f"{identifier} 1 {times} {_encode_percent_escapes(_CTM_WORD_ESCAPED, word.text) or '-'}{score}\n"
            )
    return "".join(lines)


def _encode_percent_escapes(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: quote(match[0], errors="surrogatepass"), text)
