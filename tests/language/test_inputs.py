"""Prompts, lexicons and word lists as users write them, and inputs that exceed a limit."""

import gzip
import os
import random
import shutil
import string
import unicodedata
from pathlib import Path

import pytest

from pyframe._utils.errors import InputError, ModelError, UsageError
from pyframe.language import ENGLISH, Language, Lexicon, PhoneSet
from pyframe.recognition import vocabulary
from pyframe.recognition.vocabulary import build_lexicon, read_arpa

LANGUAGE = Language.load(ENGLISH)
PHONES = LANGUAGE.phones


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="lexicon.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write_file


def get_pronunciations(text, language=LANGUAGE, word_index=0):
    return [language.phones.spell(phones) for phones in language.parse(text)[word_index].pronunciations]


def get_word_texts(text, phones=None):
    return " ".join(word.text for word in LANGUAGE.parse(text, phones))


def spell_lexicon(lexicon):
    return {word: list(map(PHONES.spell, pronunciations)) for word, pronunciations in lexicon}


@pytest.mark.parametrize(
    "line",
    [
        "sun  S AH N, S UH N",
        "sun S AH N; S UH N",
        "sun S AH N / S UH N",
        "sun\tS AH N\tS UH N",
        'sun,"S AH N, S UH N",',
        "word,pronunciation 1,pronunciation 2\nsun,S AH N,S UH N",
        "sun /sʌn/, /sʊn/",
        "sun /sʌn/ /sʊn/",
        "sun [sʌn] ~ [sʊn]",
        "sun sʌn, sʊn",
        "sun,S,AH,N\nsun\tS\tUH\tN",
    ],
)
def test_separators_delimit_pronunciations(write_file, line):
    assert spell_lexicon(Lexicon.read(write_file(line), PHONES)) == {"sun": ["S AH N", "S UH N"]}


@pytest.mark.parametrize(
    "content",
    [
        "Clinic list,\n,\nword,phones\nsun,S AH N\nred,R EH D",
        "Phones;Word\nS AH N;sun\n# comment\nR EH D;red",
        'id,word,IPA,remarks\n1,sun,sʌn,"see #2,\nsecond line"\n2,red,ɹɛd,noun',
        "sun S AH N\nword,phones\nred,R EH D",
    ],
)
def test_a_heading_selects_the_columns(write_file, content):
    assert spell_lexicon(Lexicon.read(write_file(content), PHONES)) == {"sun": ["S AH N"], "red": ["R EH D"]}


def test_row_without_a_word_error_names_the_line(write_file):
    with pytest.raises(UsageError, match="line 3: the row has phones but no word"):
        Lexicon.read(write_file("word,phones\nsun,S AH N\n,S UH N"), PHONES)


def test_single_vowel_cells_are_alternatives_only_if_unambiguous(write_file):
    assert spell_lexicon(Lexicon.read(write_file("a  AH, EY"), PHONES)) == {"a": ["AH", "EY"]}
    with pytest.raises(UsageError, match="one pronunciation or several"):
        Lexicon.read(write_file("a,AH,EY"), PHONES)


@pytest.mark.parametrize("line", ["sun,S AH N,noun", "sun,S AH N,N", "sun S AH, N"])
def test_a_further_column_is_not_a_pronunciation(write_file, line):
    with pytest.raises(UsageError, match="may not be a pronunciation"):
        Lexicon.read(write_file(line), PHONES)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "rabbit ɹ a b ɪ t\nhot h ɒ t\nblick b l a k",
            {"rabbit": "R AE B IH T", "hot": "HH AA T", "blick": "B L AE K"},
        ),
        ("north n ɒ ɹ θ\nwug w ɒ ɡ\nsaw s ɒː", {"north": "N AO R TH", "wug": "W AO G", "saw": "S AO"}),
        ("father f a ð ɚ\nbath b aː θ", {"father": "F AA DH ER", "bath": "B AA TH"}),
        ("red /red/\nraid /reɪd/", {"red": "R EH D", "raid": "R EY D"}),
        ("cat kʰ a t\n" * 20 + "pasta pʰ a s t ə", {"pasta": "P AE S T AH"}),
    ],
)
def test_ambiguous_vowels_get_the_meaning_of_their_dictionary(write_file, content, expected):
    language = LANGUAGE.with_lexicon(write_file(content))
    assert {word: get_pronunciations(word, language) for word in expected} == {w: [p] for w, p in expected.items()}


def test_unresolved_ambiguous_vowel_error_names_the_symbol(write_file):
    assert get_pronunciations("rabbit/ɹabɪt/") == ["R AE B IH T"]
    assert PHONES.fold("a") == ()
    with pytest.raises(UsageError, match=r"line 2, 'wug'.*'a' is ambiguous; write AA or AE"):
        LANGUAGE.with_lexicon(write_file("sun s ɐ n\nwug w a ɡ"))
    with pytest.raises(InputError, match="'ɒ' is ambiguous"):
        LANGUAGE.parse("/wɒɡ/")


def test_a_length_mark_selects_the_phone_that_lists_it(write_file, tmp_path):
    write_file('vowels = "A AA"\n[phones]\nA = "a"\nAA = "ɑ aː"\nB = "b"\nN = "n"', "phones.toml")
    phones = PhoneSet.load(tmp_path)
    assert [phones.spell(phones.parse(ipa)) for ipa in ("ˈbaːn", "ba:n", "ban")] == ["B AA N", "B AA N", "B A N"]


MOJIBAKE = [
    *((word, "mac-roman", "cp1252") for word in ("rabbit’s", "DON’T", "I’m", "café", "naïve", "“Hello”", "wait…")),
    *((word, "utf-8", "cp1252") for word in ("rabbit’s", "café", "CAFÉ", "naïve", "Zoë", "über", "voilà")),
    *((word, "utf-8", "mac-roman") for word in ("rabbit’s", "café")),
]


@pytest.mark.parametrize(("word", "encoding", "decoding"), MOJIBAKE)
def test_mojibake_error_names_the_word_and_encoding(write_file, word, encoding, decoding):
    garbled = word.encode(encoding).decode(decoding).strip()
    message = f"{garbled}.* encoding error, probably {'UTF-8' if encoding == 'utf-8' else 'Mac Roman'} text"
    with pytest.raises(InputError, match=message):
        LANGUAGE.parse(f"the {garbled} runs")
    with pytest.raises(UsageError, match=f"line 2.*{message}"):
        LANGUAGE.with_lexicon(write_file(f"sun S AH N\n{garbled} K AE T"))
    with pytest.raises(UsageError, match=message):
        build_lexicon(write_file(f"sun\n{garbled}"), LANGUAGE)


@pytest.mark.parametrize(
    "word", ["café", "naïve", "Zoë", "CAFÉ’S", "DÉJÀ", "Émile", "SÃO", "Ångström", "Óscar", "PIÑATA"]
)
def test_accented_words_are_not_mojibake(word):
    unaccented = "".join(c for c in unicodedata.normalize("NFD", word) if not unicodedata.combining(c))
    assert get_pronunciations(word) == get_pronunciations(unaccented)


def test_cmudict_07b_keeps_its_latin1_and_punctuation_words(write_file):
    words = ["#HASH-MARK", ";SEMI-COLON", ",COMMA", '"QUOTE', "(PAREN", "{BRACE", "DÉJÀ", "3-D", "COMMA"]
    content = ";;; # CMUdict\n;;; \n#sun  S AH1 N\n" + "".join(f"{word}  S IY1\n{word}(1)  S EY1\n" for word in words)
    lexicon = Lexicon.read(write_file(content, encoding="latin-1"), PHONES)
    assert spell_lexicon(lexicon) == {word: ["S IY", "S EY"] for word in words}


@pytest.mark.parametrize("apostrophe", "'’‘ʼ`´′")
def test_every_apostrophe_is_equivalent(apostrophe):
    for text in ("don't", "wug's", "goin'", "'em", "O'Brien"):
        assert get_pronunciations(text.replace("'", apostrophe)) == get_pronunciations(text)


@pytest.mark.parametrize("stem", ["go", "see", "be", "ski", "hopp", "noth", "glorp"])
def test_an_elided_g_replaces_ng_with_n(stem):
    expected = get_pronunciations(f"{stem}ing")[0].removesuffix("G")
    pronunciations = get_pronunciations(f"{stem}in' home")
    assert pronunciations[0] == expected
    assert not {"G OY N", "S AY N", "B IY N"} & set(pronunciations)


def test_a_closing_quote_is_not_an_elision():
    assert get_pronunciations("'the basin'", word_index=1)[0] == "B EY S AH N"
    assert get_pronunciations("'my cousin'", word_index=1) == get_pronunciations("cousin")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("i.e.,", {"AY IY", "DH AE T IH Z"}),
        ("(e.g", {"IY JH IY", "F AO R IH G Z AE M P AH L"}),
        ("gonna", {"G AA N AH", "G AH N AH", "G OW IH NG T UW"}),
        ("www.example.com", {"D AH B AH L Y UW " * 2 + "D AH B AH L Y UW", "D AH B D AH B D AH B"}),
        ("http://sun.org", {"S AH N", "EY CH T IY T IY P IY K OW L AH N S L AE SH S L AE SH S AH N"}),
        ("sun.com/S AH N/", {"S AH N"}),
    ],
)
def test_each_common_reading_is_accepted(text, expected):
    assert expected <= set(get_pronunciations(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See www.example.com.", "See www dot example dot com"),
        ("(https://example.org/help/) now", "example dot org slash help now"),
        ("<ann_lee2@my-school.co.uk>", "ann underscore lee two at my dash school dot co dot uk"),
        ("o'brien@sun.org $5.com the end.Info", "o'brien at sun dot org five dot com the end Info"),
        ("dog's.com", "dog's com"),
        ("Example.COM, away.Now", "Example dot COM away Now"),
        ("[noise] the <unk> red[LAUGHTER]sun (applause) {NS} ++BREATH++ <SPOKEN_NOISE> </s>", "the red sun"),
        ("[vocalized-noise] a [red] noise (music)", "a red noise music"),
    ],
)
def test_addresses_are_expanded_and_tags_are_dropped(text, expected):
    assert get_word_texts(text) == expected


def test_tags_need_no_phones_and_are_not_words():
    assert get_word_texts("[noise] sun", ["S AH N"]) == get_word_texts("[noise] sun", ["spn", "S AH N"]) == "sun"
    with pytest.raises(InputError, match="no words"):
        LANGUAGE.parse("[noise] <unk>")


def test_only_unresolved_heteronyms_are_flagged(write_file):
    words = LANGUAGE.parse("Live read wind the either tomato last live/L IH V/ sun")
    assert [word.text for word in words if word.is_heteronym] == ["Live", "read", "wind"]
    language = LANGUAGE.with_lexicon(write_file("live L IH V\nread R IY D, R EH D\nwind W IH N D, W IH N"))
    assert [word.is_heteronym for word in language.parse("live read wind")] == [False, True, False]


@pytest.mark.parametrize("entry", ["", "wug W AH G\n"])
def test_a_word_list_has_the_comments_and_apostrophes_of_a_lexicon(write_file, entry):
    content = f';;; list\n  # indented\nI don’t\nlet\'s go  # a phrase\n"sun",\n,\nice cream\n{entry}'
    lexicon = spell_lexicon(build_lexicon(write_file(content), LANGUAGE))
    expected = {"I don’t": "AY D OW N T", "let's go": "L EH T S G OW", "sun": "S AH N", "ice cream": "AY S K R IY M"}
    assert {word: lexicon[word][0] for word in lexicon if word != "wug"} == expected


def test_a_dictionary_is_read_from_a_pipe():
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, b"wug W UH G\n")
    os.close(write_descriptor)
    with os.fdopen(read_descriptor):
        assert spell_lexicon(build_lexicon(f"/dev/fd/{read_descriptor}", LANGUAGE)) == {"wug": ["W UH G"]}


def test_infinite_file_is_rejected_by_the_size_limit():
    for read_file in (LANGUAGE.with_lexicon, lambda path: build_lexicon(path, LANGUAGE), read_arpa):
        with pytest.raises(UsageError, match=r"limit of \d+ MB"):
            read_file(Path("/dev/zero"))


def test_a_gzipped_language_model_is_limited_by_its_decompressed_size(tmp_path, monkeypatch):
    monkeypatch.setattr(vocabulary, "MAX_MEGABYTES", 1)
    (tmp_path / "lm.gz").write_bytes(gzip.compress(b"a" * 1_000_001))
    with pytest.raises(UsageError, match="limit of 1 MB"):
        read_arpa(tmp_path / "lm.gz")


@pytest.mark.parametrize("count", [65, 20_000])
def test_too_many_pronunciations_fail_only_their_prompt(write_file, tmp_path, count):
    transcriptions = [PHONES.spell([1 + index // 39**power % 39 for power in range(3)]) for index in range(count)]
    shutil.copy(ENGLISH / "phones.toml", tmp_path)
    path = write_file("".join(f"wug {phones}\n" for phones in transcriptions) + "sun S AH N")
    for language in (LANGUAGE.with_lexicon(path), Language.load(tmp_path)):
        assert get_pronunciations("sun", language) == ["S AH N"]
        with pytest.raises(InputError, match=f"'wug' has {count:,} pronunciations, over the limit of 64"):
            language.parse("sun wug")
    assert len(LANGUAGE.parse("wug", ["|".join(transcriptions[:64])])[0].pronunciations) == 64
    with pytest.raises(InputError, match="limit of 64"):
        LANGUAGE.parse("wug", ["|".join(transcriptions)])
    with pytest.raises(InputError, match="limit of 4,000 phones"):
        LANGUAGE.parse("wug", ["S " * 4001])


def test_too_many_unknown_words_are_refused_before_any_guess():
    generator = random.Random(0)
    words = ["".join(generator.choices(string.ascii_lowercase, k=90)) for _ in range(20_000)]
    language = Language.load(ENGLISH)
    with pytest.raises(InputError, match="limit of 100,000 letters"):
        language.parse(" ".join(words))
    with pytest.raises(UsageError, match="limit of 100,000 letters"):
        build_lexicon(words, language)
    assert "_guesser" not in vars(language)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param("a = " + "[" * 100_000, "nested too deeply", id="arrays"),
        pytest.param("a = " + "{a = " * 100_000, "nested too deeply", id="tables"),
        pytest.param("a." * 100_000 + "a = 1", "nested too deeply", id="keys"),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="size"),
        ("[abbreviations]\njan = 1", "'abbreviations.jan' has the wrong type"),
        ("[numbers]\nlocale = 'en'\ngroup = ''", "one character"),
        ("[numbers]\nlocale = 'en'\nunits = {kg = []}", "a singular and a plural"),
    ],
)
def test_an_invalid_language_file_is_refused(write_file, tmp_path, content, message):
    shutil.copy(ENGLISH / "phones.toml", tmp_path)
    write_file(content, "reading.toml")
    with pytest.raises(UsageError, match=f"reading.toml.*{message}"):
        Language.load(tmp_path)


@pytest.mark.parametrize("form", ["~", "", "0", "1 "])
def test_a_corrupt_compiled_entry_is_a_model_error(write_file, tmp_path, form):
    shutil.copy(ENGLISH / "phones.toml", tmp_path)
    write_file(f"SIL AA\nah\0{form}\n", "lexicon.bin")
    with pytest.raises(ModelError, match=r"lexicon\.bin"):
        Language.load(tmp_path).parse("ah")
