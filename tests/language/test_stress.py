"""A word's stress, syllables and character offsets."""

import shutil
import unicodedata
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.errors import InputError
from pyframe.language import ENGLISH, Language, Lexicon, PhoneSet, Word, syllabify

LANGUAGE = Language.load(ENGLISH)
PHONES = LANGUAGE.phones
FORMAT_2_LANGUAGE = Path(__file__).parents[1] / "models" / "format-2" / "language"


def format_stress(pattern):
    return "".join("." if value < 0 else str(value) for value in pattern)


def format_syllables(transcription, phone_set=PHONES):
    pairs = zip(syllabify(phone_set.parse(transcription), phone_set), transcription.split(), strict=True)
    return " - ".join(" ".join(name for _, name in group) for _, group in groupby(pairs, key=lambda pair: pair[0]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rabbit", ".1.0."),
        ("understand", "2..0..1.."),
        ("walrus's", ".1..0.0."),
        ("7", ".1.0."),
        ("/R AE1 B IH0 T/", ".1.0."),
        ("/r ae1 b ih t/", ".1..."),
        ("/R_B AE1_I T_E/", ".1."),
        ("/ˌʌndɚˈstænd/", "2..0..1.."),
        ("/b ə ˈn æ n ə/", ".0.1.0"),
        ("/ˈbɑtl̩/", ".1.0."),
    ],
)
def test_stress_comes_from_the_lexicon_or_the_given_phones(text, expected):
    assert format_stress(LANGUAGE.parse(text)[0].stress[0]) == expected


def test_unknown_stress_is_empty():
    assert [word.stress for word in LANGUAGE.parse("blicket /R AE B IH T/ /ɹæbɪt/")] == [(), (), ()]
    assert Word("", ((1, 2),)).get_variants() == {(1, 2): ((-1, -1),)}


def test_one_pronunciation_keeps_all_its_stress_patterns():
    (word,) = LANGUAGE.parse("insult")
    assert list(map(PHONES.spell, word.pronunciations)) == ["IH N S AH L T"]
    assert list(map(format_stress, word.stress_variants[0])) == ["2..1..", "1..2.."]


def test_user_stress_is_saved_and_changes_the_key(tmp_path):
    shutil.copytree(FORMAT_2_LANGUAGE, tmp_path / "language")
    keys = set()
    for transcription, expected in {"W AH1 G AH0": ".1.0", "wəˈɡʌ": ".0.1"}.items():
        (tmp_path / "user.txt").write_text(f"wugga {transcription}", "utf-8")
        language = Language.load(tmp_path / "language").with_lexicon(tmp_path / "user.txt")
        language.save(tmp_path / "saved")
        keys.add(language.key)
        for loaded in (language, Language.load(tmp_path / "saved")):
            assert format_stress(loaded.parse("wugga")[0].stress[0]) == expected
    assert len(keys) == 2


def test_an_older_compiled_lexicon_has_unknown_stress():
    first_word = (FORMAT_2_LANGUAGE / "lexicon.bin").read_text().split("\n")[1].split("\0")[0]
    (word,) = Language.load(FORMAT_2_LANGUAGE).parse(first_word)
    assert (word.guessed, word.stress) == (False, ())


def test_stress_matches_the_digits_of_a_real_lexicon(corpora):
    path = corpora / "speechocean762/resource/lexicon.txt"
    lexicon = Lexicon.read(path, PHONES)
    for word, *symbols in map(str.split, path.read_text().splitlines()):
        expected = "".join(symbol[-1] if symbol[-1].isdigit() else "." for symbol in symbols)
        patterns = lexicon.get_variants(word)[PHONES.parse(" ".join(symbols))]
        assert expected in map(format_stress, patterns) or not expected.strip(".")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("“The red—rabbit,” well-known", ["The", "red", "rabbit", "well", "known"]),
        ("\ufeffcafe\u0301 rab\u00adbit\u200bﬁsh 🐇 sun", ["cafe\u0301", "rab\u00adbit", "ﬁsh", "sun"]),
        ("(21st) $5 million. 2km #6", ["21st"] * 2 + ["$5 million"] * 3 + ["2km"] * 2 + ["#6"] * 2),
        ("[noise] “wug/W AH G/” /wʌɡ/ & sun.com!", ["wug", "wʌɡ", "&", "sun.com", "sun.com", "sun.com"]),
    ],
)
def test_character_spans_index_the_text_as_given(text, expected):
    assert [text[slice(*word.character_span)] for word in LANGUAGE.parse(text)] == expected


PIECES = ["red", "e\u0301", "é", "\u00ad", "\u200b", "\ufeff", " ", "\n", ",", "-", "’", "🐇", "[noise]", "/S/ ", "ｒ"]


@given(st.lists(st.sampled_from(PIECES)).map("".join))
def test_spans_are_ordered_and_cover_their_words(text):
    with suppress(InputError):
        previous_end = 0
        for word in LANGUAGE.parse(text):
            start, end = word.character_span
            visible = "".join(c for c in text[start:end] if unicodedata.category(c) != "Cf")
            assert start >= previous_end
            assert unicodedata.normalize("NFC", visible) == word.text
            previous_end = end


@pytest.mark.parametrize(
    "expected",
    ["R AE - B IH T", "EH K - S T R AH", "S IH NG - ER", "AE T - L AH S", "K EY - AA S", "S T", "S T R EH NG TH S", ""],
)
def test_syllables_have_the_maximal_legal_onset(expected):
    assert format_syllables(expected.replace(" -", "")) == expected


def test_the_default_onset_is_one_consonant():
    assert format_syllables("EH K S T R AH", PhoneSet.load(FORMAT_2_LANGUAGE)) == "EH K S T - R AH"


@given(st.lists(st.integers(0, len(PHONES) - 1)))
def test_every_syllable_has_one_vowel(phones):
    indices = syllabify(phones, PHONES)
    nuclei = [index for index, phone in zip(indices, phones, strict=True) if PHONES.is_vowel[phone]]
    assert nuclei == list(range(len(nuclei)))
    assert list(indices) == sorted(indices)
    assert set(indices) <= set(nuclei or [0])
