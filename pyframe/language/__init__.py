"""From text to phones: the phone set, the lexicon and the prompt."""

from pyframe.language.language import ENGLISH, Language
from pyframe.language.lexicon import Lexicon
from pyframe.language.phones import SILENCE, PhoneSet, Substitution
from pyframe.language.syllables import syllabify
from pyframe.language.variants import UNKNOWN_STRESS, Pronunciation
from pyframe.language.words import Word

__all__ = [
    "ENGLISH",
    "SILENCE",
    "UNKNOWN_STRESS",
    "Language",
    "Lexicon",
    "PhoneSet",
    "Pronunciation",
    "Substitution",
    "Word",
    "syllabify",
]
