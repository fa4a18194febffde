import pytest

from pyframe.language import ENGLISH, Language


@pytest.fixture(scope="module")
def language():
    return Language.load(ENGLISH)


@pytest.mark.parametrize(
    "text",
    [
        "1. cat\n2. dog\n3. sun",
        " 9) cat\r\n10) dog\r\n11) sun\r\n",
        "1.cat\n2.dog\n3.sun",
        "1. cat 2. dog 3. sun",
        "(1) cat, (2) dog, (3) sun",
        "a) cat\nb) dog\nc) sun",
        "A. cat\nB. dog\nC. sun",
        "1\tcat\n2\tdog\n3\tsun",
        "1. cat    3. dog\n2. sun",
    ],
)
def test_list_markers_are_not_words(language, text):
    assert [text[slice(*word.character_span)] for word in language.parse(text)] == ["cat", "dog", "sun"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. 2. 3.", "one two three"),
        ("1.\n2.\n3.", "one two three"),
        ("1 cat\n2 dogs", "one cat two dogs"),
        ("1. cat", "one cat"),
        ("1.5 cats\n2.5 dogs", "one point five cats two point five dogs"),
        ("I am 5. He is 6. We play.", "i am five he is six we play"),
        ("A. Smith met B. Jones", "a smith met b jones"),
        ("1. I am 3. Go.\n2. Stop.", "i am three go stop"),
    ],
)
def test_other_numbers_and_letters_are_words(language, text, expected):
    assert " ".join(word.text.lower().rstrip(".") for word in language.parse(text)) == expected
