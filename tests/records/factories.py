"""Results that are written by hand, for tests that load no model."""

import re

from pyframe.records.results import Attempt, PhoneResult, Result, WordResult

VOWELS = {"AE", "AH", "EH", "IH", "IY"}
PROCESSES = {"R": {"gliding": "W Y"}, "L": {"gliding": "W Y"}, "S": {"stopping": "T D"}, "K": {"fronting": "T"}}


def make_phones(specification, start):
    """Parse "R>W EH D>?": ">" precedes what was heard, which is empty for an omission, and "?" makes it unsure."""
    phones = []
    for index, item in enumerate(specification.split()):
        name, is_rejected, heard = item.rstrip("?").partition(">")
        times = round(start + index / 10, 2), round(start + (index + bool(heard or not is_rejected)) / 10, 2)
        phone = PhoneResult(name, name.lower(), *times, 0.95, 1.9, not is_rejected, vowel=name in VOWELS)
        if is_rejected:
            phone.sure = not item.endswith("?")
            phone.score, phone.rating = (0.1, 0.3) if phone.sure else (0.7, 1.5)
            phone.error = "omission" if not heard else "distortion" if heard == name else "substitution"
            phone.heard, phone.heard_ipa = heard or None, heard.lower() or None
            phone.process = next((p for p, cases in PROCESSES.get(name, {}).items() if heard in cases.split()), None)
        phones.append(phone)
    return phones


def make_attempt(specification, start, **fields):
    phones = make_phones(specification, start)
    return Attempt(start, phones[-1].end, score=0.5, phones=phones, **fields)


def make_word(text, specification, start=0.0, others=(), **attempt_fields):
    """Return a word that is assessed at `start`, with the attempts `others`. A `specification` of None omits it."""
    if specification is None:
        phone = PhoneResult("AH", "ah", start, start, 0.0, 0.0, False, None, True, "omission", vowel=True)
        return WordResult(text, start, start, 0.0, phones=[phone])
    phones = make_phones(specification, start)
    assessed = Attempt(start, phones[-1].end, score=0.9, **attempt_fields)
    attempts = sorted([assessed, *others], key=lambda attempt: attempt.start)
    return WordResult(text, start, assessed.end, 0.9, phones=phones, attempts=attempts)


def make_result(*words, text=None, **fields):
    """Return a result of `words`, whose character spans are those of the words of `text`, in order."""
    text = text or " ".join(word.text for word in words)
    for word, match in zip(words, re.finditer(r"\w+", text), strict=True):
        word.character_span = list(match.span())
    fields = {"id": "u1", "status": "ok", "score": 0.9, "possible_processes": PROCESSES} | fields
    return Result(text=text, words=list(words), **fields)


def make_word_list(*specifications, **fields):
    return make_result(*(make_word("word", item, index) for index, item in enumerate(specifications)), **fields)
