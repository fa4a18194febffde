"""The sentences that describe errors, shared by the terminal view and the HTML report."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # `pyframe --help` imports this module, and needs no record
    from pyframe.records.messages import Messages
    from pyframe.records.results import PhoneResult, Result, WordResult


class Finding(NamedTuple):
    """A rejected `phone`, or the first phone of an omitted word if `is_whole_word`, with a `sentence` about it."""

    phone: PhoneResult
    sentence: str
    is_whole_word: bool = False


def get_rejection_sign(phone: PhoneResult) -> str:
    """Return "✗" if the rejection of `phone` is sure, and "?" otherwise, so that no colour is needed."""
    return "✗" if phone.sure else "?"


def format_phone(name: str | None, ipa: str | None) -> str:
    """Return a phone's `name` with its `ipa` symbol, as "R /ɹ/", or alone where the symbol is unknown."""
    return f"{name} /{ipa}/" if ipa else str(name)


def list_findings(word: WordResult, messages: Messages | None = None) -> list[Finding]:
    """Return a finding for each rejected phone of `word`, or one for an omitted word. `messages` default to English."""
    from pyframe.records.messages import Messages

    messages = messages or Messages()
    rejected = [phone for phone in word.phones if phone.accepted is False]
    if rejected and word.end == word.start:
        return [Finding(rejected[0], messages.format("feedback.word_omitted", word=word.text), is_whole_word=True)]
    return [Finding(phone, _describe_error(phone, word, messages)) for phone in rejected]


def _describe_error(phone: PhoneResult, word: WordResult, messages: Messages) -> str:
    key = f"feedback.{phone.error or 'distortion'}{'' if phone.sure else '_unsure'}"
    expected, heard = format_phone(phone.phone, phone.ipa), format_phone(phone.heard, phone.heard_ipa)
    return messages.format(key, phone=expected, word=word.text, heard=heard)


def describe_heteronyms(result: Result) -> list[str]:
    """Return a note for each word of `result` that has another reading, with how to select the one that was aligned."""
    readings = {w.text: " ".join(phone.phone for phone in w.phones) for w in result.words if w.is_heteronym}
    return [
        result.messages.format("feedback.heteronym", word=text, notation=f"{text}/{phones}/")
        for text, phones in readings.items()
    ]


def describe_selected_speaker(label: str, is_confident: bool | None, messages: Messages) -> str:
    """Return which speaker was judged, given a result's `selected_speaker` and `speaker_selection_confident`."""
    if label == "all":
        return messages.format("feedback.speaker_all")
    return messages.format(f"feedback.speaker_selected{'_unsure' if is_confident is False else ''}", speaker=label)


def describe_speaker_selection(result: Result) -> str | None:
    """Return whose speech was judged in `result`, and where to hear them. None if it has a single speaker."""
    if (label := result.selected_speaker) is None:
        return None
    sentences = [describe_selected_speaker(label, result.speaker_selection_confident, result.messages)]
    if label != "all" and (said := [word for word in result.words if word.end > word.start]):
        first = min(said, key=lambda word: word.start)
        sentences.append(
            result.messages.format("feedback.speaker_first_word", word=first.text, start=f"{first.start:.1f}")
        )
    return " ".join(sentences)
