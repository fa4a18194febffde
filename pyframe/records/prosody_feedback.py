"""The sentences that describe wrong stress and disfluencies, shared by the terminal view and the HTML report."""

from pyframe.records.messages import Messages
from pyframe.records.results import Disfluency, WordResult

#: The translations name this many syllables by an ordinal, and later ones by their number.
_ORDINAL_COUNT = 5


def describe_stress_error(word: WordResult, messages: Messages | None = None) -> str | None:
    """Return advice such as "stress the second syllable: ho-TEL", or None unless the stress of `word` is rejected.

    `messages` default to English.
    """
    if word.stress_accepted is not False or not (syllables := word.syllables):
        return None
    messages, number = messages or Messages(), [syllable.expected_stress for syllable in syllables].index(1) + 1
    spelling = word.text
    if all(syllable.text for syllable in syllables):
        parts = [(syllable.text or "").strip("-").lower() for syllable in syllables]
        parts[number - 1] = parts[number - 1].upper()
        spelling = "-".join(parts)
    if number > _ORDINAL_COUNT:
        return messages.format("prosody.stress_later_syllable", number=number, spelling=spelling)
    return messages.format(f"prosody.stress_syllable_{number}", spelling=spelling)


def describe_disfluency(disfluency: Disfluency, messages: Messages | None = None) -> str:
    """Return a phrase such as "a pause of 1.2 s at 3.4 s" for `disfluency`. `messages` default to English."""
    duration, start = f"{disfluency.end - disfluency.start:.1f}", f"{disfluency.start:.1f}"
    return (messages or Messages()).format(f"prosody.{disfluency.kind}", duration=duration, start=start)
