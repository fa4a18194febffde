"""Fuzz the prompt parser. Only PyframeError is a valid refusal.

python fuzz/fuzz_prompts.py -max_total_time=600   # any libFuzzer arguments
"""

import atheris
from runner import run_fuzzer

with atheris.instrument_imports(include=["pyframe.language"]):
    from pyframe._utils.errors import PyframeError
    from pyframe.language import ENGLISH, Language, syllabify

LANGUAGE = Language.load(ENGLISH)
#: An input is a prompt and then, each after a NUL, the strings of `phones`.
SEEDS = [
    "Dr. O’Brien's 21st well-known café, i.e. goin' 'cause it's gonna [noise] <unk> rain",
    "$5.50 £3 million -4.5 1,000 1984 3:05pm 5-10 km 50% ½ 1/2 No. 5 #6 the 1980s 007 20°C",
    "wug/W AH1 G|w uh g/ /ˈt͡ʃɜːtʃ/ rabbit/ɹabɪt, ɹɒbet/ and/or UCSD PDFs sssss",
    "https://www.example.com:80/a_b?c=1&d ann.lee@school.co.uk sun.com/S AH N/",
    "\ufeffcafe\u0301 rab\u00adbit\u200bﬁsh ｒｅｄ ٣ 🐇 \u1112\u1161",
    "red - [noise] & sun/S/\0R EH1 D\0ænd\0sʌn|S UH N",
]


def check_input(data: bytes) -> None:
    """Parse `data`, and assert that the words are alignable and that their spans and stress are consistent."""
    text, *phones = data.decode(errors="ignore").split("\0")
    try:
        words = LANGUAGE.parse(text, phones or None)
    except PyframeError:
        return
    for word in words:
        start, end = word.character_span
        assert word.text and 0 <= start < end <= len(text)
        assert 0 < len(word.pronunciations) <= 64
        assert not word.stress or list(map(len, word.stress)) == list(map(len, word.pronunciations))
        for pronunciation in word.pronunciations:
            assert min(pronunciation) > 0 and max(pronunciation) < len(LANGUAGE.phones)
            assert len(syllabify(pronunciation, LANGUAGE.phones)) == len(pronunciation)


if __name__ == "__main__":
    run_fuzzer(check_input, map(str.encode, SEEDS))
