"""Fuzz lexicons, word lists, compiled lexicons and a language's TOML files. Only PyframeError is a valid refusal.

python fuzz/fuzz_lexicons.py -max_total_time=600   # any libFuzzer arguments
"""

import logging
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
from runner import run_fuzzer

with atheris.instrument_imports(include=["pyframe.language", "pyframe.recognition.vocabulary"]):
    from pyframe._utils.errors import PyframeError
    from pyframe.language import ENGLISH, Language, Lexicon
    from pyframe.language.compiled import CompiledLexicon
    from pyframe.recognition.vocabulary import build_lexicon

LANGUAGE = Language.load(ENGLISH)
PROMPTS = ["sun's", "goin'", "gonna i.e.", "2nd $1.50 3:05 1980s 5 kg &", "www.sun.com/a", "sun/sʌn|sen/"]
LEXICON_SEEDS = [
    ";;; CMUdict\n#HASH-MARK  HH AE1 M AA2 R K\nREAD  R EH1 D\nREAD(1)  R IY1 D # past\n<s> SIL\n",
    'word,phones\r\nsun,0.5,"S AH N, S UH N"\r\nrabbit\t0.99\tɹ a b ɪ t\nhot /ˈhɒt/ /hɑːt/\na AH, EY\n',
    "# words\nI don’t\nice cream # phrase\n25\nwug/wʊɡ/\n",
]
LANGUAGE_FILES = {path.name: path.read_bytes() for path in sorted(ENGLISH.glob("*.toml"))}
LANGUAGE_FILES["guesser.safetensors"] = (ENGLISH / "guesser.safetensors").read_bytes()
LANGUAGE_FILES["lexicon.bin"] = CompiledLexicon.build(
    Lexicon((word, LANGUAGE.find_variants(word)) for word in ("sun", "going", "gonna", "last", "insult", "w.")),
    LANGUAGE.phones,
).data
#: An input's first byte selects the file that the remaining bytes replace.
TARGETS = ["lexicon.txt", "words.txt", "lexicon.bin", *(name for name in LANGUAGE_FILES if name.endswith(".toml"))]


def check_input(data: bytes, directory: Path) -> None:
    """Read `data` as one file of the language in `directory`, and assert that all pronunciations are valid."""
    name = TARGETS[data[0] % len(TARGETS)] if data else TARGETS[0]
    path = directory / name
    path.write_bytes(data[1:])
    try:
        with suppress(PyframeError):
            if name in LANGUAGE_FILES:
                check_language(Language.load(directory))
            else:
                is_word_list = name == "words.txt"
                lexicon = (
                    build_lexicon(path, LANGUAGE)
                    if is_word_list
                    else Lexicon.read(path, LANGUAGE.phones, LANGUAGE.find_variants)
                )
                for _, pronunciations in lexicon:
                    check_pronunciations(pronunciations, LANGUAGE)
    finally:
        path.unlink()
        if name in LANGUAGE_FILES:
            path.write_bytes(LANGUAGE_FILES[name])


def check_language(language: Language) -> None:
    """Use every rule of `language`."""
    language.phones.differences(1, len(language.phones) - 1)
    for prompt in PROMPTS:
        with suppress(PyframeError):
            for word in language.parse(prompt):
                check_pronunciations(word.pronunciations, language)


def check_pronunciations(pronunciations: tuple[tuple[int, ...], ...], language: Language) -> None:
    """Assert that `pronunciations` are non-empty sequences of the phones of `language`, without silence."""
    assert pronunciations
    assert all(phones and min(phones) > 0 and max(phones) < len(language.phones) for phones in pronunciations)


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as language_directory:
        for file_name, content in LANGUAGE_FILES.items():
            Path(language_directory, file_name).write_bytes(content)
        seeds = [
            bytes([index]) + seed
            for index, target in enumerate(TARGETS)
            for seed in ([LANGUAGE_FILES[target]] if target in LANGUAGE_FILES else map(str.encode, LEXICON_SEEDS))
        ]
        run_fuzzer(lambda data: check_input(data, Path(language_directory)), seeds)
