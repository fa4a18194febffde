"""Accents: the shipped files, the rule notation, and how a language selects, saves and hashes them."""

import shutil
from itertools import islice, takewhile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.errors import ModelError, UsageError
from pyframe.language import ENGLISH, Language
from pyframe.language.accents import MAX_ADDED_COUNT
from pyframe.language.compiled import CompiledLexicon
from pyframe.model.checkpoint import ModelCheckpoint

LANGUAGE = Language.load(ENGLISH)
PHONES = LANGUAGE.phones
AMERICAN, BRITISH = LANGUAGE.with_accent("en-US"), LANGUAGE.with_accent("en-GB")
MODELS = Path(__file__).parents[1] / "models"


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="custom.toml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content, "utf-8")
        return tmp_path / name

    return write_file


def get_pronunciations(language, text):
    """Return those of the first word."""
    return list(map(PHONES.spell, language.parse(text)[0].pronunciations))


def split_cases(cases):
    return [tuple(case.strip().split(": ")) for case in cases.split(";")]


@pytest.mark.parametrize(
    ("text", "expected"),
    split_cases(
        """dragon: D R AE G IH N; garden: G AA R D IH N; jog: JH AO G; chocolate: CH AA K L IH T; squirrel: S K W ER L;
        button: B AH T N; water: W AA D ER; here: HH IH R; poor: P AO R; king: K IY NG; prince: P R IH N T S;
        get it: G EH D; but why: B AH T"""
    ),
)
def test_american_variants_are_added(text, expected):
    assert expected in get_pronunciations(AMERICAN, text)


@pytest.mark.parametrize(
    ("text", "expected"),
    split_cases(
        """car: K AA; bath: B AA TH; water: W AO T AH; near: N IH AH; chair: CH EH AH; tune: T Y UW N;
        secretary: S EH K R AH T R IY; fragile: F R AE JH AY L; zebra: Z EH B R AH; farmer away: F AA M ER;
        idea of: AY D IY AH R; grandfather's: G R AE N D F AA DH AH Z; blarter: B L AA T AH"""
    ),
)
def test_british_variants_are_added_only_by_the_british_accent(text, expected):
    assert expected in get_pronunciations(BRITISH, text)
    assert expected not in get_pronunciations(AMERICAN, text)


@pytest.mark.parametrize("language", [AMERICAN, BRITISH], ids=["en-US", "en-GB"])
@pytest.mark.parametrize(
    ("text", "error"),
    split_cases(
        """cat: K AE; cat: K AE D; cat. It: K AE D; cat food: K AE D; bed: B EH T; zoo: S UW; hand: HH AE N;
        bread: B EH D; spoon: P UW N; rabbit: W AE B IH T; carrot: K EH W AH T; carrot: K EH AH T; key: T IY;
        sun: T AH N; ship: SH IY P; sheep: SH IH P; pen: P IH N; man: M EH N; cat: K AA T; math: M AA TH; bird: B AH D;
        banana: N AE N AH; bottle: B AA T OW; do: D Y UW; far: F AO R; guitar: G IH D AA R; some: S M"""
    ),
)
def test_clinical_errors_are_not_accepted(language, text, error):
    assert error not in get_pronunciations(language, text)


def test_american_forms_of_an_isolated_word_keep_its_onset_and_final_obstruent():
    def get_margins(phones):
        onset = tuple(takewhile(lambda phone: not PHONES.is_vowel[phone], phones))
        is_obstruent = not PHONES.is_vowel[phones[-1]] and PHONES.names[phones[-1]] != "R"
        return onset, phones[-1] if is_obstruent else None

    lexicon = CompiledLexicon.read(ENGLISH / "lexicon.bin", PHONES)
    words = [word for word, _ in islice(lexicon._iterate_lines(), 0, None, 60) if word.isalpha()]
    added_count = 0
    for text in words:
        own, expanded = LANGUAGE.parse(text)[0].pronunciations, AMERICAN.parse(text)[0].pronunciations
        added_count += len(expanded) - len(own)
        assert set(map(get_margins, expanded)) == set(map(get_margins, own)), text
    assert added_count > len(words) > 1000


def test_parse_applies_no_accent_until_one_is_selected():
    assert (LANGUAGE.default_accent, LANGUAGE.accents, LANGUAGE.accent) == ("en-US", ("en-GB", "en-US"), None)
    assert get_pronunciations(LANGUAGE, "jog") == get_pronunciations(BRITISH.with_accent(None), "jog") == ["JH AA G"]
    assert get_pronunciations(BRITISH.with_accent("EN_us"), "car") == ["K AA R"]


def test_added_forms_keep_stress_and_span():
    word = BRITISH.parse("a water")[1]
    assert word.character_span == (2, 7)
    assert word.get_variants()[PHONES.parse("W AO T AH")] == ((-1, 1, -1, 0),)


def test_weak_forms_need_a_following_word():
    assert "DH ER" in get_pronunciations(AMERICAN, "there is")
    assert "DH ER" not in get_pronunciations(AMERICAN, "there") + get_pronunciations(AMERICAN, "there, there")


def test_given_phones_and_user_entries_are_not_expanded(write_file, tmp_path):
    assert get_pronunciations(BRITISH, "car/K AA1 R/") == ["K AA R"]
    assert BRITISH.parse("car", ["K AA1 R"])[0].pronunciations == (PHONES.parse("K AA R"),)
    shutil.copy(ENGLISH / "phones.toml", tmp_path)
    for name in ("reading.toml", "guesser.safetensors"):
        shutil.copy(ENGLISH / name, tmp_path)
    write_file("bar B AA1 R\nstar S T AA1 R", "lexicon.txt")
    customized = Language.load(tmp_path).with_lexicon(write_file("star S T AA1 R\nparking P AA1 R K IH0 NG", "user"))
    customized.save(tmp_path / "saved")
    Language.load(tmp_path / "saved").with_lexicon(write_file("sun S AH1 N", "user")).save(tmp_path / "resaved")
    for language in (customized, Language.load(tmp_path / "saved"), Language.load(tmp_path / "resaved")):
        words = language.with_accent("en-GB").parse("Star stár star's parkin' bar")
        assert [len(word.pronunciations) for word in words] == [1, 1, 1, 1, 2]


@pytest.mark.parametrize(
    ("rule", "text", "expected"),
    [
        ('change = "TH > F|T / _ #"', "bath", ["B AE F", "B AE T"]),
        ('change = "TH > F / _ #"', "thumb", []),
        ('change = "HH > / # _"', "hat", ["AE T"]),
        ('change = "> G / NG _ #"', "song", ["S AO NG G"]),
        ('change = "AE1 N > EH"', "hand", ["HH EH D"]),
        ('change = "AE0 > EH"', "hand", []),
        ('change = "D > T / # consonant* vowel N? _"', "stand", ["S T AE N T"]),
        ('change = "D > T / # consonant? vowel N? _"', "stand", []),
        ('change = "S > Z / _ # vowel"', "bus is", ["B AH Z"]),
        ('change = "S > Z / _ # vowel"', "bus, is", []),
        ('change = "AE > EH", words = "H?t c*", except = "cab"', "Hat", ["HH EH T"]),
        ('change = "AE > EH", words = "H?t c*", except = "cab"', "cab", []),
        ('change = "AE > EH", words = "H?t c*", except = "cab"', "bat", []),
        ('change = "P > B"', "pop", ["B AA P", "P AA B", "B AA B"]),
        ('change = "AY >"', "eye", []),
    ],
)
def test_rule_notation(write_file, rule, text, expected):
    language = LANGUAGE.with_accent(write_file(f"optional = [{{ {rule} }}]"))
    assert get_pronunciations(language, text) == get_pronunciations(LANGUAGE, text) + expected


def test_typical_form_comes_first_and_the_count_is_bounded(write_file):
    language = LANGUAGE.with_accent(str(write_file('typical = [{ change = "vowel > UW" }]')))
    pronunciations = get_pronunciations(language, "responsibility")
    assert pronunciations[1] == "R UW S P UW N S UW B UW L UW T UW"
    assert len(pronunciations) == 1 + MAX_ADDED_COUNT


def test_extended_accent_keeps_inherited_classes_rules_and_words(write_file):
    content = 'extends = "en-GB"\noptional = [{ change = "TH > F / _ obstruent|#" }]\n[words]\ntomato = "təˈmætoʊ"'
    language = LANGUAGE.with_accent(write_file(content))
    assert "B AA F" in get_pronunciations(language, "bath")
    assert {"T AH M AE T OW", "T AH M AA T OW"} <= set(get_pronunciations(language, "tomato"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("optionl = []", "unknown key 'optionl'. Did you mean 'optional'"),
        ('[[typical]]\nchange = "R >"\nword = "car"', "unknown key 'word'. Did you mean 'words'"),
        ('[[typical]]\nwords = "car"', "'change' is missing"),
        ('[[typical]]\nchange = "R"', "expected 'target > replacement'"),
        ('[[typical]]\nchange = "R > / vowl _"', "'vowl'. Did you mean 'vowel'"),
        ('[[typical]]\nchange = "R > vowel"', "'vowel' is a class"),
        ('[[typical]]\nchange = "R > SIL"', "unknown phone or class 'SIL'"),
        ('[[typical]]\nchange = "> R"', "an insertion needs a context"),
        ('[classes]\nR = "L"', "has the name of a phone"),
        ('[words]\ncar = "K XX"', "'car': unknown phone 'XX'"),
        ('extends = "en-UK"', "unknown accent to extend 'en-UK'"),
    ],
)
def test_invalid_accent_error_names_the_file_and_cause(write_file, content, message):
    with pytest.raises(UsageError, match=f"custom.toml.*{message}"):
        LANGUAGE.with_accent(write_file(content))


@pytest.mark.parametrize(
    ("accent", "message"), [("en-UK", "Available: en-GB, en-US"), ("absent.toml", "absent.toml"), (5, "not a int")]
)
def test_unknown_accent_raises_usage_error(accent, message):
    with pytest.raises(UsageError, match=message):
        LANGUAGE.with_accent(accent)


def test_cyclic_extension_and_unknown_default_raise_usage_error(write_file, tmp_path):
    shutil.copy(ENGLISH / "phones.toml", tmp_path)
    write_file("sun S AH N", "lexicon.txt")
    write_file('extends = "b"', "accents/a.toml")
    write_file('extends = "a"', "accents/b.toml")
    with pytest.raises(UsageError, match=r"b\.toml: unknown accent to extend 'a'"):
        Language.load(tmp_path).with_accent("a")
    write_file('default_accent = "c"', "reading.toml")
    with pytest.raises(UsageError, match="unknown default_accent 'c'"):
        Language.load(tmp_path)


def test_key_depends_on_the_selected_accent_and_its_content(write_file):
    keys = [LANGUAGE.with_accent(write_file(f'[words]\ncar = "{phones}"')).key for phones in ("K AA", "K AO")]
    assert len({*keys, LANGUAGE.key, AMERICAN.key, BRITISH.key}) == 5
    assert LANGUAGE.with_accent("en-GB").key == BRITISH.key


def test_saved_model_has_checksummed_accents(write_file, tmp_path):
    ModelCheckpoint.read(None).write(tmp_path / "model")
    assert ModelCheckpoint.read(tmp_path / "model").language.with_accent("en-GB").key == BRITISH.key
    unlisted_path = write_file("", "model/language/accents/en-AU.toml")
    with pytest.raises(ModelError, match=r"en-AU\.toml is not listed"):
        ModelCheckpoint.read(tmp_path / "model")
    unlisted_path.replace(unlisted_path.with_stem("en-GB"))
    with pytest.raises(ModelError, match=r"en-GB\.toml does not match its checksum"):
        ModelCheckpoint.read(tmp_path / "model")


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_older_model_has_no_default_accent_but_can_select_a_built_in_one(name):
    language = Language.load(MODELS / name / "language")
    assert language.default_accent is None
    assert get_pronunciations(language, "fast") == ["F AE S T"]
    assert "F AA S T" in get_pronunciations(language.with_accent("en-GB"), "fast")


def test_language_with_other_phones_has_no_built_in_accents(write_file, tmp_path):
    write_file('vowels = "A"\n[phones]\nA = "a"', "phones.toml")
    write_file("a A", "lexicon.txt")
    with pytest.raises(UsageError, match="Available: none"):
        Language.load(tmp_path).with_accent("en-GB")


WORDS = ["the", "a", "far,", "idea", "insult", "live", "21st", "blarter", "characteristically", "Dr.", "goin'", "/AA/"]


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=5).map(" ".join))
def test_accent_appends_to_the_lexicon_pronunciations(text):
    for own, expanded in zip(LANGUAGE.parse(text), BRITISH.parse(text), strict=True):
        count = len(own.pronunciations)
        assert list(expanded.get_variants().items())[:count] == list(own.get_variants().items())
        assert len(set(expanded.pronunciations)) == len(expanded.pronunciations) <= count + MAX_ADDED_COUNT
        for name in ("text", "guessed", "is_heteronym", "character_span"):
            assert getattr(expanded, name) == getattr(own, name)
        for phones, patterns in expanded.get_variants().items():
            assert all(len(pattern) == len(phones) for pattern in patterns)
