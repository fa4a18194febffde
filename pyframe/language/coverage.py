"""How much of a corpus's text a language's lexicon covers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from pyframe._utils.errors import InputError
from pyframe.language.language import Language
from pyframe.language.lexicon import word_key
from pyframe.records.utterance import Utterance

#: Training refuses a higher fraction of guessed running words. CMUdict lacks 2% of LibriSpeech's, and over 60% of
#: German ones.
MAX_GUESSED_FRACTION = 0.25
#: Training refuses a higher fraction of texts that cannot be read.
MAX_UNREADABLE_FRACTION = 0.5


@dataclass
class Coverage:
    """The counts of one corpus.

    Attributes:
        text_count: The entries that have a text.
        word_counts: The occurrences of each word, by lookup key.
        guessed_counts: Those of the words that the lexicon lacks.
        missing_counts: The same, but with each unlisted form of a number, such as its other genders and cases.
        phone_counts: The occurrences of each phone id, in each word's first pronunciation.
        errors: Why each unreadable text is so.
    """

    text_count: int = 0
    word_counts: Counter[str] = field(default_factory=Counter)
    guessed_counts: Counter[str] = field(default_factory=Counter)
    missing_counts: Counter[str] = field(default_factory=Counter)
    phone_counts: Counter[int] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)

    @property
    def guessed_fraction(self) -> float:
        """The fraction of the running words whose pronunciation is guessed."""
        return self.guessed_counts.total() / max(self.word_counts.total(), 1)

    def describe_guesses(self, example_count: int = 5) -> str:
        """Return one line with the guessed fraction, and the `example_count` most frequent guessed words."""
        examples = ", ".join(word[:40] for word, _ in self.guessed_counts.most_common(example_count))
        return (
            f"the lexicon lacks {self.guessed_fraction:.1%} of the {self.word_counts.total():,} running words "
            f"({len(self.guessed_counts):,} of {len(self.word_counts):,} distinct)"
            + (examples and f", such as {examples}")
        )

    def find_problem(self) -> str | None:
        """Return why the corpus cannot be trained on in this language, or None."""
        if len(self.errors) > MAX_UNREADABLE_FRACTION * self.text_count:
            return f"{len(self.errors):,} of {self.text_count:,} texts cannot be read ({self.errors[0]})"
        if self.guessed_fraction > MAX_GUESSED_FRACTION:
            return f"{self.describe_guesses()}, over the limit of {MAX_GUESSED_FRACTION:.0%}"
        return None


def measure_coverage(language: Language, utterances: Iterable[Utterance]) -> Coverage:
    """Parse the texts of `utterances` with `language`, and count their words and phones. No audio is read."""
    coverage = Coverage()
    for utterance in utterances:
        if utterance.text is None or utterance.problem:
            continue
        coverage.text_count += 1
        try:
            words = language.parse_utterance(utterance)
        except InputError as error:
            coverage.errors.append(str(error))
            continue
        coverage.word_counts.update(word_key(word.text) for word in words)
        for word in (word for word in words if word.guessed):
            forms = word.guessed_forms or (word.text,)
            coverage.missing_counts.update(map(word_key, forms))
            if any(form in word.text.replace("-", " ").split() or form == word.text for form in forms):
                coverage.guessed_counts[word_key(word.text)] += 1  # not a listed number with an unlisted other form
        coverage.phone_counts.update(phone for word in words for phone in word.pronunciations[0])
    return coverage
