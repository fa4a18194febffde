import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.errors import InputError
from pyframe.language import ENGLISH, Language

LANGUAGE = Language.load(ENGLISH)
spell = LANGUAGE.phones.spell


def get_word_texts(text, phones=None):
    return " ".join(word.text for word in LANGUAGE.parse(text, phones))


def get_pronunciations(text, phones=None):
    return [list(map(spell, word.pronunciations)) for word in LANGUAGE.parse(text, phones)]


def accepts_reading(text, speech):
    """Return whether some choice of the text's pronunciations is the first pronunciation of `speech`."""
    remainders = {" ".join(word[0] for word in get_pronunciations(speech)) + " "}
    for word in get_pronunciations(text):
        remainders = {
            remainder[len(pronunciation) + 1 :]
            for remainder in remainders
            for pronunciation in word
            if remainder.startswith(pronunciation + " ")
        }
    return "" in remainders


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("RED, Rabbit!", "red rabbit"),
        ("“Don’t,” she said…", "don't she said"),
        ("well-known mother‑in‑law", "well known mother in law"),
        ("red—rabbit--runs...far,away.Now", "red rabbit runs far away now"),
        ("café cafe\u0301 NAÏVE", "cafe cafe naive"),
        ("the dogs' 'bone'", "the dogs bone"),
        ("\ufeffrab\u00adbit\u00a0ﬁsh\u200bｒｅｄ ❤️", "rabbit fish red"),
        ("and/or his/her a / b / c", "and or his her a b c"),
        ("<b>red</b>", "b red b"),
    ],
)
def test_pronunciations_are_independent_of_typography(written, plain):
    assert get_pronunciations(written) == get_pronunciations(plain)


def test_words_keep_their_spelling():
    assert get_word_texts('"Café," said Dr. O’Brien.') == "Café said Dr O’Brien"


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("123", "one hundred twenty three"),
        ("2nd 21ST", "second twenty first"),
        ("$5 $1 5€ £ 2", "five dollars one dollar five euros two pounds"),
        ("$5.50, $0.01, $2.00", "five dollars fifty cents one cent two dollars"),
        ("$3.5 million now", "three point five million dollars now"),
        ("3.5 .25 -4", "three point five point two five minus four"),
        ("1,000 1,2", "one thousand one two"),
        ("50%", "fifty percent"),
        ("1984 1905 2005", "nineteen eighty four nineteen oh five two thousand five"),
        ("1,984", "one thousand nine hundred eighty four"),
        ("the 1980s", "the nineteen eighties"),
        ("3:00, 3:05pm, 10:00 AM", "three o'clock three oh five pm ten AM"),
        ("007", "zero zero seven"),
        ("1 kg, 5km", "one kilogram five kilometers"),
        ("No. 5 & #6", "number five and number six"),
        ("=1+1", "equals one plus one"),
        ("3-year-old B12", "three year old B twelve"),
    ],
)
def test_numbers_and_symbols_become_words(written, said):
    assert get_word_texts(written) == said


@pytest.mark.parametrize(
    ("written", "speech"),
    [
        ("123", "a hundred and twenty three"),
        ("2024", "two thousand and twenty four"),
        ("1984", "one thousand nine hundred eighty four"),
        ("$5.50", "five dollars and fifty cents"),
        ("May 21", "may twenty first"),
        ("5-10", "five to ten"),
        ("Dr. Smith", "doctor smith"),
        ("Elm Dr.", "elm drive"),
        ("the U.S. at 5 a.m.", "the u s at five /EY/ m"),
        ("Jan. e.g.", "january for example"),
        ("the UCSD U.S.A.", "the u c s d u s /EY/"),
    ],
)
def test_other_natural_readings_are_accepted(written, speech):
    assert accepts_reading(written, speech)
    assert not accepts_reading(written, speech + " more")


def test_an_isolated_word_has_no_reduced_forms():
    assert get_pronunciations("last week")[0] == ["L AE S T", "L AE S"]
    assert get_pronunciations("Last!") == [["L AE S T"]]
    assert get_pronunciations("either") == [["IY DH ER", "AY DH ER"]]
    for word, expected in {"what": "W AH T", "often": "AO F AH N", "psalm": "S AA M", "length": "L EH NG TH"}.items():
        assert expected in get_pronunciations(word)[0]


def test_function_words_have_their_weak_forms():
    weak = {"the": "DH IY", "and": "AH N", "to": "T AH", "have": "AH V", "at": "AH T", "your": "Y ER", "for": "F ER"}
    for word, form in weak.items():
        assert form in get_pronunciations(f"{word} one")[0]


def test_possessive_suffix_depends_on_the_final_phone():
    assert [word[0] for word in get_pronunciations("giraffe's zebra's walrus's")] == [
        "JH ER AE F S",
        "Z IY B R AH Z",
        "W AO L R AH S IH Z",
    ]
    assert not any(word.guessed for word in LANGUAGE.parse("giraffe's zebra's walrus's"))


def test_unknown_words_are_guessed_and_marked():
    assert [word.guessed for word in LANGUAGE.parse("a wug's blick glorping")] == [False, True, False, True]
    assert get_pronunciations("wug zibs glorping snoof") == [
        ["W AH G"],
        ["Z IH B Z"],
        ["G L AO R P IH NG"],
        ["S N UW F"],
    ]
    assert get_pronunciations("WUG") == get_pronunciations("wug")


def test_inline_phones_replace_the_lexicon():
    prompt = "a “wug/W AH1 G|w uh g/,” and/or (/wʌɡ/) /sil/."
    assert get_word_texts(prompt) == "a wug and or wʌɡ sil"
    assert [get_pronunciations(prompt)[i] for i in (1, 4, 5)] == [["W AH G", "W UH G"], ["W AH G"], ["S IY L"]]
    assert not any(word.guessed for word in LANGUAGE.parse(prompt))


def test_manifest_phones_replace_the_lexicon():
    assert get_pronunciations("Red - ice-cream 你好!", ["r eh1 t", "AY S|aɪz", "N IY"]) == [
        ["R EH T"],
        ["AY S", "AY Z"],
        ["N IY"],
    ]
    assert get_word_texts("'Red' - ice-cream, $5.", ["R", "AY", "F"]) == "Red ice-cream $5"
    assert get_word_texts("R & D", ["AA R", "AH N", "D IY"]) == "R & D"


@pytest.mark.parametrize(
    ("text", "phones", "message"),
    [
        (" \n", None, "empty"),
        ('"?!', None, "no words"),
        ("red 你好", None, "no phones for '你'"),
        ("नमस्ते", None, "no phones for"),
        ("caf\ufffd", None, "encoding error"),
        ("wug/W XX G/", None, "unknown phone 'XX'.*'wug'"),
        ("red rabbit", ["R EH D"], "2 words.*1 entries"),
        ("red", [""], "needs phones"),
        ("red", "R EH D", "a list"),
        (None, None, "must be a string"),
        pytest.param("a " * 100_001, None, "limit of 100,000 words", id="words"),
        pytest.param(" " * 2_000_001, None, "limit of 2,000,000 characters", id="characters"),
        pytest.param("1" * 1001, None, "limit of 1,000 characters", id="digits"),
        pytest.param("ab" * 51, None, "limit of 100 letters", id="letters"),
    ],
)
def test_invalid_text_error_names_the_cause(text, phones, message):
    with pytest.raises(InputError, match=message):
        LANGUAGE.parse(text, phones)


def test_real_prompts_keep_their_words(corpora):
    for line in (corpora / "speechocean762/train/text").read_text().splitlines():
        prompt = line.split(maxsplit=1)[1]
        assert get_word_texts(prompt).split() == [word.strip("'") for word in prompt.split()]


def test_parallel_parsing_matches_serial():
    prompts = [f"{i} zib{'aeiou'[i % 5]}ng rabbits cost ${i}.50" for i in range(40)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(Language.load(ENGLISH).parse, prompts)) == list(map(LANGUAGE.parse, prompts))


def test_plain_words_load_neither_the_guesser_nor_the_number_rules():
    code = (
        "import sys; from pyframe.language import *; Language.load(ENGLISH).parse('Red rabbit.');"
        "sys.exit(bool({'unicode_rbnf', 'pyframe.language.guesser', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


PIECES = [*"0159 .,:-'/|$€%#½sé٣", "000", "th", "km", "million", "No.", "May ", "AH", "wug", "\u0301", "\ud800"]


@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_arbitrary_text_returns_valid_words_or_raises_input_error(text):
    with suppress(InputError):
        words = LANGUAGE.parse(text)
        assert words
        assert all(word.text and word.pronunciations for word in words)
        assert all(pronunciation and min(pronunciation) > 0 for word in words for pronunciation in word.pronunciations)
