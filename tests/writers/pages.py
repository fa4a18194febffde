"""Results and helpers for the tests of HTML pages."""

import random
from pathlib import Path

from bs4 import BeautifulSoup

import pyframe
from pyframe.records.results import Attempt, Candidate, Insertion, PhoneResult, Result, WordResult
from pyframe.records.utterance import Utterance

EXAMPLES = Path(__file__).parents[2] / "examples"
CLIP, TEXT = EXAMPLES / "wabbit.wav", "the red rabbit runs fast"
MARKUP = '"><img src=x onerror=alert(1)></script><!--<script>{{7*7}}'
IPA = {"R": "ɹ", "W": "w", "K": "k", "T": "t", "S": "s", "AE": "æ", "IY": "i"}
PRONUNCIATIONS = {"rack": "R AE K", "key": "K IY", "street": "S T R IY T", "carry": "K AE R IY", "ask": "AE S K"}
POSSIBLE_PROCESSES = {"R": {"gliding": "W"}, "K": {"fronting": "T"}, "S": {"stopping": "T"}}

#: Records the samples that the page asks the browser to play.
RECORD_PLAYBACK = """() => {
  const start = AudioBufferSourceNode.prototype.start;
  window.played = [];
  AudioBufferSourceNode.prototype.start = function (when, offset, length) {
    const rate = this.buffer.sampleRate, all = this.buffer.getChannelData(0);
    const samples = all.slice(Math.round(offset * rate), Math.round((offset + length) * rate));
    played.push({when, rate, length, samples: length < 1 ? [...samples] : []});
    start.call(this, when, offset, 0.05);
  };
}"""


def make_phone(name, ipa, start, end, **verdict):
    return PhoneResult(name, ipa, start, end, **{"score": 0.9, "accepted": True} | verdict)


def make_result(name="u1", speaker=None, text="red"):
    """A result with every kind of verdict, over real audio."""
    rejection = {"score": 0.01, "accepted": False, "sure": True}
    glided = {"error": "substitution", "heard": "W", "heard_ipa": "w", "process": "gliding"}
    diagnosis = {
        "differences": ["a glide, should be a liquid"],
        "candidates": [Candidate("W", 0.8), Candidate("L", 0.1)],
    }
    phones = [
        make_phone("R", "ɹ", 0.3, 0.4, **rejection, **glided, **diagnosis),
        make_phone("EH", "ɛ", 0.4, 0.5, score=0.3, accepted=False, sure=False, error="distortion", vowel=True),
        make_phone("D", "d", 0.5, 0.6),
        make_phone("Z", "z", 0.6, 0.7, judged=False),
    ]
    skipped = [make_phone(name, name.lower(), 0.7, 0.7, **rejection, error="omission") for name in ("B", "IY")]
    words = [WordResult(text, 0.3, 0.7, 0.5, phones=phones), WordResult("bee", 0.7, 0.7, 0.0, phones=skipped)]
    result = Result(name, "ok", None, speaker, f"{text} bee", 2.2, 0.4, 1.1, 0.5, 3.0, words)
    result.insertions, result.source = [Insertion(1.0, 1.4, ["AH", "M"])], Utterance(name, CLIP)
    return result


def make_phones(text, start, errors=None, phone_seconds=0.1):
    """The phones of the word `text`. `errors` maps an index to the phone heard and whether the rejection is sure."""
    phones = []
    for index, name in enumerate(PRONUNCIATIONS[text].split()):
        verdict = {}
        if index in (errors or {}):
            heard, sure = errors[index]
            process = next((p for p, case in POSSIBLE_PROCESSES.get(name, {}).items() if case == heard), None)
            verdict = {"score": 0.01 if sure else 0.3, "accepted": False, "sure": sure, "process": process}
            verdict |= {"error": "distortion" if heard == name else "substitution"}
            verdict |= {"heard": heard, "heard_ipa": IPA[heard]}
        times = [round(start + phone_seconds * step, 2) for step in (index, index + 1)]
        phones.append(make_phone(name, IPA[name], *times, vowel=name in ("AE", "IY"), **verdict))
    return phones


def make_attempt(text, start, errors=None, **fields):
    phones = make_phones(text, start, errors)
    return Attempt(start, phones[-1].end, score=0.5, phones=phones, **fields)


def make_word(text, *attempts):
    """A word whose last scored attempt is assessed. Without one, it was not said."""
    if assessed := next((attempt for attempt in reversed(attempts) if attempt.phones), None):
        phones, assessed.phones = assessed.phones, None
        return WordResult(text, assessed.start, assessed.end, 0.5, phones=phones, attempts=list(attempts))
    phones = make_phones(text, 0, phone_seconds=0)
    for phone in phones:
        phone.score, phone.accepted, phone.sure, phone.error = 0.0, False, True, "omission"
    return WordResult(text, 0, 0, 0.0, phones=phones, attempts=list(attempts) or None)


def make_reading(name, words, text=None, **fields):
    """A scored result of `words`, which occur in `text` in order. Its rate is that of a reading of one minute."""
    text, offset = text or " ".join(word.text for word in words), 0
    for word in words:
        offset = text.lower().index(word.text, offset) + len(word.text)
        word.character_span = [offset - len(word.text), offset]
    result = Result(name, "ok", text=text, score=0.5, threshold=0.5, words=words, **fields)
    result.completeness = sum(word.end > word.start for word in words) / len(words)
    result.words_correct_per_minute = float(sum(not any(phone.sure for phone in word.phones) for word in words))
    result.possible_processes, result.ipa_by_phone = POSSIBLE_PROCESSES, IPA
    return result


def make_random_session(name, seed, word_count=12, **fields):
    """A word list in which speaker A models some words, and B says each from zero to three times, with errors."""
    rng, words, time = random.Random(seed), [], 0
    for text in rng.choices(list(PRONUNCIATIONS), k=word_count):
        attempts = []
        for kind in rng.choices(["model", "partial", "complete"], [2, 1, 4], k=rng.randrange(4)):
            time += 1
            names = PRONUNCIATIONS[text].split()
            errors = {
                index: (rng.choice([name, *2 * [*POSSIBLE_PROCESSES.get(name, {}).values()]]), rng.random() < 0.5)
                for index, name in enumerate(names)
                if rng.random() < 0.25
            }
            is_imitation = bool(attempts and attempts[-1].speaker_label == "A") or None
            if kind == "complete":
                attempts.append(make_attempt(text, time, errors, speaker_label="B", is_imitation=is_imitation))
            else:
                label, is_partial = ("A", None) if kind == "model" else ("B", True)
                attempts.append(Attempt(time, time + 0.3, label, is_partial=is_partial))
        words.append(make_word(text, *attempts))
    return make_reading(name, words, selected_speaker="B", speaker_selection_confident=True, **fields)


def write_report_file(results, directory):
    pyframe.write_results(results, directory / "report.html")
    return directory / "report.html"


def parse_report(results, directory):
    return BeautifulSoup(write_report_file(results, directory).read_text("utf-8"), "html.parser")


def read_table(table):
    """The text of each cell of the locator `table`, by row, with runs of white space as one space."""
    script = "table => [...table.rows].map(row => [...row.cells].map(cell => cell.innerText))"
    table.scroll_into_view_if_needed()
    return [[" ".join(cell.split()) for cell in row] for row in table.evaluate(script)]
