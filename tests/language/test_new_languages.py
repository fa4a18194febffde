"""`pyframe language init` and `check`, and the reading of languages other than English."""

import re
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyframe
from pyframe._utils.errors import InputError, UsageError
from pyframe.language import ENGLISH, Language, PhoneSet, syllabify
from pyframe.language.accents import ACCENT_SCHEMA
from pyframe.language.language import READING_SCHEMA
from pyframe.language.phones import ATTRIBUTES_SCHEMA, PHONES_SCHEMA, SUBSTITUTIONS_SCHEMA
from pyframe.language.scaffold import create_language
from pyframe.language.settings import SETTINGS_SCHEMA, check_template
from pyframe.records.messages import Messages, list_translations, read_translation

ROOT = Path(__file__).parent.parent.parent
GERMAN = """
Bahn ˈbaːn, Bann ˈban, wurde ˈvʊʁdə, Hütte ˈhʏtə, Hüte ˈhyːtə, Zeit ˈtsaɪt, Haus ˈhaʊs, Pfanne ˈpfanə, Miete ˈmiːtə,
Mitte ˈmɪtə, Kasse ˈkasə, Gasse ˈɡasə, Tasse ˈtasə, Sonne ˈzɔnə, Straße ˈʃtʁaːsə, Cafe kaˈfeː, am am, Mai ˈmaɪ,
Uhr ˈuːʁ, und ʊnt, ein aɪn, eins aɪns, eine ˈaɪnə, tausend ˈtaʊzənt, drei ˈdʁaɪ, dritten ˈdʁɪtən, dritte ˈdʁɪtə,
Komma ˈkɔma, fünf ˈfʏnf, Prozent pʁoˈtsɛnt, Euro ˈɔʏʁo, vierzehn ˈfɪʁtseːn, dreißig ˈdʁaɪsɪç, null nʊl, Jahr jaːʁ,
Idee iˈdeː
"""
HAND_WRITTEN_PHONES = """
vowels = "A AA E AI II"
[phones]
A = "a"
AA = "ɑ aː"
E = "ɛ"
AI = "aɪ"
II = "iː ɪ"
B = "b"
N = "n"
S = "s"
T = "t"
TS = "t͡s"
"""


def initialize_language(directory, code, entries, **options):
    lines = (entry.strip().replace(" ", "\t", 1) for entry in entries.split(","))
    (directory / "source.txt").write_text("\n".join(lines), "utf-8")
    return create_language(code, directory / "source.txt", directory / code, **options)


def write_directory(directory, **files):
    contents = {"phones.toml": HAND_WRITTEN_PHONES, "lexicon.txt": "Bahn ˈbaːn\nBann ˈban\n"}
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in (contents | {f"{name}.toml": content for name, content in files.items()}).items():
        (directory / name).write_text(content, "utf-8")
    return directory


def spell_prompt(language, text):
    return [language.phones.spell(word.pronunciations[0]) for word in language.parse(text)]


def is_accepted(language, text, spoken):
    """Return whether one choice of the pronunciations of `text` has the phones of the words `spoken`."""
    remainders = {sum((word.pronunciations[0] for word in language.parse(spoken)), ())}
    for word in language.parse(text):
        remainders = {rest[len(p) :] for rest in remainders for p in word.pronunciations if rest[: len(p)] == p}
    return () in remainders


@pytest.fixture(scope="module")
def german_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("german")
    initialize_language(directory, "de", GERMAN).save(directory / "compiled")
    return directory / "compiled"


@pytest.fixture(scope="module")
def german(german_directory):
    return Language.load(german_directory)


@pytest.mark.parametrize(
    ("code", "entries", "expected"),
    [
        ("de", "Zeit ˈtsaɪt, Pfau pfaʊ, Theater teˈaːtɐ", ["ts aɪ t", "pf aʊ", "t e aː t ɐ"]),
        ("de", "Zeit /t͡saɪ̯t/, naiv /naiːf/, nachts /naxts/", ["t͡s aɪ̯ t", "n a iː f", "n a x t s"]),
        ("de", "Zeit ts_ˈaɪ_t, Eis _ˈaɪ_s_, ratsam r_ˈa:_t_z_a_m", ["ts aɪ t", "aɪ s", "r aː t z a m"]),
        ("pl", "czy t͡ʃɨ, trzy tʃɨ, pięć pʲɛ̃t͜ɕ, dżem ʤɛm", ["t͡ʃ ɨ", "t ʃ ɨ", "pʲ ɛ̃ t͡ɕ", "d͡ʒ ɛ m"]),
        ("pl", "czy tʃ ɨ, trzy t ʃ ɨ", ["tʃ ɨ", "t ʃ ɨ"]),
        ("fr", "bon bɔ̃, beau bo, pays pe.i, amis ami‿z, le lˈə-", ["b ɔ̃", "b o", "p e i", "a m i z", "l ə"]),
        ("es", "perro ˈpero, pero ˈpeɾo, aire ˈaiɾe, gato ˈgato", ["p e r o", "p e ɾ o", "ai ɾ e", "ɡ a t o"]),
        ("ru", "мать matʲ, мат mat, чай t͡ɕæj, щи ɕːi", ["m a tʲ", "m a t", "t͡ɕ æ j", "ɕː i"]),
        ("hi", "घर ɡʱəɾ, ताल t̪aːl, टाल ʈaːl, हूँ ɦũː", ["ɡʱ ə ɾ", "t̪ aː l", "ʈ aː l", "ɦ ũː"]),
        ("vi", "man m a n ˧˧, mán m a n ˧˥, má ma˧˥", ["m a˧˧ n", "m a˧˥ n", "m a˧˥"]),
        ("zh", "妈 ma⁵⁵, 忙 maŋ³⁵, 马 ma²¹⁴", ["m a⁵⁵", "m a³⁵ ŋ", "m a²¹⁴"]),
        ("yo", "bá bá, bà bà, ba ba, gbà ɡ͡bà", ["b á", "b à", "b a", "ɡ͡b à"]),
        ("sw", "ndizi ⁿdizi, dizi dizi", ["ⁿd i z i", "d i z i"]),
        ("cs", "vlk vl̩k, les lɛs", ["v l̩ k", "l ɛ s"]),
        ("it", "casa k a1 z a0, caso k a1 z o0", ["k a z a", "k a z o"]),
        (
            "de",
            "Tier tˈiːr, Mut mˈuːt, Tee tˈeː, Team (en)tˈiːm(de), Toe (en)tˈəʊ(de)",
            ["t iː r", "m uː t", "t eː", "t iː m", "t eː uː"],
        ),
    ],
)
def test_init_segments_lexicon_into_phones(tmp_path, code, entries, expected):
    language = initialize_language(tmp_path, code, entries)
    words = [entry.split()[0] for entry in entries.split(",")]
    assert spell_prompt(language, " ".join(words)) == expected
    assert len(np.unique(language.phones.attributes, axis=0)) == len(language.phones)


def test_given_phones_follow_the_conventions_of_the_lexicon(tmp_path):
    polish = initialize_language(tmp_path, "pl", "czy t͡ʃɨ, trzy tʃɨ, co t͡sɔ, sok sɔk")
    assert spell_prompt(polish, "/t͡ʃɨ/ /tʃɨ/ /ʧɨ/ /tsɔ/") == ["t͡ʃ ɨ", "t ʃ ɨ", "t͡ʃ ɨ", "t͡s ɔ"]
    vietnamese = initialize_language(tmp_path, "vi", "man man˧˧, mán man˧˥")
    assert spell_prompt(vietnamese, "/nam˧˥/ /n a m ˧˧/") == ["n a˧˥ m", "n a˧˧ m"]
    with pytest.raises(InputError, match="unknown phone"):
        vietnamese.parse("/nam˥˧/")


def test_ignored_marks_merge_phones(tmp_path):
    language = initialize_language(tmp_path, "sv", "anden ándɛn, ande àndɛ", ignored_marks="◌́ ◌̀")
    assert spell_prompt(language, "anden ande /dán/") == ["a n d ɛ n", "a n d ɛ", "d a n"]


@given(st.data())
def test_unspaced_transcription_with_breaks_parses_to_its_phones(german, data):
    phones = data.draw(st.lists(st.integers(1, len(german.phones) - 1), min_size=1, max_size=8))
    assert german.phones.parse(".".join(german.phones.ipa[phone] for phone in phones)) == tuple(phones)


def test_init_derives_vowels_onsets_pairs_and_feedback(german):
    phones = german.phones
    assert (
        phones.is_vowel[list(phones.parse("aː aɪ ʏ ə"))].all() and not phones.is_vowel[list(phones.parse("j ʁ"))].any()
    )
    assert syllabify(phones.parse("a n ʃ t ʁ a"), phones) == (0, 0, 1, 1, 1, 1)
    processes = {(phones.names[a], phones.names[b]): process for a, b, process in phones.substitutions}
    assert processes["k", "t"] == "Vorverlagerung" and processes["ɡ", "k"] == "Entstimmung"
    assert processes["aː", "a"] == processes["iː", "ɪ"] == "Kürzung" and ("ʏ", "ʊ") in processes
    assert phones.differences(phones.index("aː"), phones.index("a")) == ["kurz statt lang"]
    assert phones.differences(phones.index("ç"), phones.index("h")) == ["im Kehlkopf gebildet statt am harten Gaumen"]
    assert german.parse("Cafe")[0].stress == ((-1, 0, -1, 1),)


@pytest.mark.parametrize(
    ("code", "entries", "message"),
    [
        ("en", "sun S AH1 N, red R EH1 D", "line 1, 'sun': 'S' is not an IPA symbol"),
        ("de", "Bahn, Bann", "no phones"),
        ("de", "Bahn baːn\tnoun, Bann ban\tnoun", "'noun' may not be a pronunciation"),
        ("es", "ˈola hola, ˈpeɾo pero, ˈɡato gato", "the first column has the IPA"),
        ("ru", "ˈmatʲ мать, ˈdom дом", "the first column has the IPA"),
        ("German!", "Bahn baːn", "not a BCP 47 language code"),
    ],
)
def test_init_rejects_invalid_input_and_writes_nothing(tmp_path, code, entries, message):
    with pytest.raises(UsageError, match=message):
        initialize_language(tmp_path, code, entries)
    assert [path.name for path in tmp_path.iterdir()] == ["source.txt"]


@pytest.mark.parametrize("heading", ["palabra pronunciación", "palavra transcrição", "mot phonétique"])
def test_init_skips_a_heading_with_diacritics(tmp_path, heading):
    language = initialize_language(tmp_path, "es", f"{heading}, hola ˈola, ala ˈala")
    assert sorted(language.phones.names[1:]) == ["a", "l", "o"]


@pytest.mark.parametrize(("code", "entries"), [("pt", "cão kãw, mau maw"), ("az", "əl æl, nənə nænæ")])
def test_init_keeps_entries_that_resemble_a_heading_or_ipa(tmp_path, code, entries):
    assert initialize_language(tmp_path, code, entries).word_count == 2


def test_init_shortens_the_code_and_warns_without_number_rules(run_cli, tmp_path):
    (lexicon := tmp_path / "words.txt").write_text("dos ˈdos", "utf-8")
    _, output, errors = run_cli("language", "init", "spa-MX", "--lexicon", lexicon, "-o", tmp_path / "es")
    assert "code: es-MX;" in output and "no number rules" not in errors
    assert "no number rules" in run_cli("language", "init", "xx", "--lexicon", lexicon, "-o", tmp_path / "xx")[2]


def test_check_lists_the_missing_forms_of_a_listed_number(run_cli, tmp_path):
    initialize_language(tmp_path, "es", "uno ˈuno, un ˈun, ala ˈala")
    (corpus := tmp_path / "corpus.csv").write_text("audio,text\na.wav,ala 1", "utf-8")
    assert run_cli("language", "check", tmp_path / "es", corpus, "--list-missing")[1] == "una\n"
    status, output, _ = run_cli("language", "check", tmp_path / "es", corpus)
    assert status == 0 and "lacks 0.0% of the 2 running words" in output


@pytest.mark.parametrize(
    ("code", "text", "message"),
    [("fr", "n° 5", "'°' in 'n°'"), ("fr", "N°5", "'°' in 'N°'"), ("ru", "1984 г.", "'1984 г' may be a year")],
)
def test_symbol_that_may_not_be_a_unit_is_rejected(tmp_path, code, text, message):
    with pytest.raises(InputError, match=message):
        initialize_language(tmp_path, code, "a a").parse(text)


def test_ordinal_indicator_selects_the_text_of_the_word(tmp_path):
    language = initialize_language(tmp_path, "es", "primero pɾiˈmeɾo, primera pɾiˈmeɾa, primer pɾiˈmeɾ")
    assert [word.text for word in language.parse("1.º 1.ª 1.er")] == ["primero", "primera", "primer"]
    assert is_accepted(language, "1.º", "primer")


def test_init_and_check_commands(run_cli, tmp_path):
    lines = [entry.strip() for entry in GERMAN.split(",")]
    (lexicon := tmp_path / "words.txt").write_text("\n".join(["Word list", *lines, "durch dˈ??ç"]), "utf-8")
    arguments = "language", "init", "de", "--lexicon", lexicon, "-o", tmp_path / "de"
    status, output, errors = run_cli(*arguments)
    assert status == 0 and "code: de; feedback: de; words: 36" in output and "left out 2 lines" in errors
    assert "is not an empty directory" in run_cli(*arguments)[2]

    (corpus := tmp_path / "corpus.csv").write_text("audio,text\na.wav,Bahn und Haus Maus\nb.wav,Bahn = Haus", "utf-8")
    status, output, _ = run_cli("language", "check", tmp_path / "de", corpus)
    assert status == 0 and "lacks 25.0% of the 4 running words" in output and "unreadable texts: 1 of 2" in output
    corpus.write_text("audio,text\na.wav,Maus Laus Maus Haus", "utf-8")
    assert run_cli("language", "check", tmp_path / "de", corpus, "--list-missing")[:2] == (0, "maus\nlaus\n")
    assert run_cli("language", "check", tmp_path / "de", corpus)[0] == 1

    (tmp_path / "de/accents").mkdir()
    (tmp_path / "de/accents/north.toml").write_text('typical = [{ change = "q > k" }]')
    status, _, errors = run_cli("language", "check", tmp_path / "de")
    assert status == 2 and "north.toml" in errors


def test_undeclared_diacritic_makes_a_guess(german, german_directory, tmp_path):
    words = german.parse("wurde würde Café")
    assert [word.guessed for word in words] == [False, True, True]
    assert words[2].pronunciations == german.parse("Cafe")[0].pronunciations
    shutil.copytree(german_directory, tmp_path / "de")
    for declared, expected in (("é", [True, False]), ("◌̈", [False, True]), ("all", [False, False])):
        (tmp_path / "de/language.toml").write_text(f'ignored_diacritics = "{declared}"', "utf-8")
        assert [word.guessed for word in Language.load(tmp_path / "de").parse("würde Café")] == expected


@pytest.mark.parametrize(
    ("code", "entries", "text", "expected"),
    [
        ("tr", "ılık ɯɫɯk, ilik ilic, Irak ɯɾak", "ILIK İLİK ırak", ["ɯ ɫ ɯ k", "i l i c", "ɯ ɾ a k"]),
        ("fr", "l' l, eau o, aujourd'hui oʒuʁdɥi", "L’eau aujourd'hui", ["l", "o", "o ʒ u ʁ d ɥ i"]),
        ("ru", "мама ˈmama, мой ˈmoj", "ма\u0301ма мо\u0301й", ["m a m a", "m o j"]),
        ("fa", "می\u200cروم miɾavam, من man", "من می\u200cروم", ["m a n", "m i ɾ a v a m"]),
        ("hi", "ज\u093cरा zəɾaː, जरा dʒəɾaː", "\u095bरा जरा।", ["z ə ɾ aː", "dʒ ə ɾ aː"]),
    ],
)
def test_lookup_follows_the_orthography(tmp_path, code, entries, text, expected):
    language = initialize_language(tmp_path, code, entries)
    assert spell_prompt(language, text) == expected and not any(word.guessed for word in language.parse(text))


def test_marks_count_in_every_spelling_of_a_phone(tmp_path):
    language = Language.load(write_directory(tmp_path))
    assert spell_prompt(language, "Bahn Bann /ba:n/ /bɑːn/") == ["B AA N", "B A N", "B AA N", "B AA N"]
    assert spell_prompt(language, "/baɪn/ /baːɪn/ /tsa/ /t͜sa/ /t.sa/") == [
        "B AI N",
        "B AA II N",
        "TS A",
        "TS A",
        "T S A",
    ]


@pytest.mark.parametrize("transcription", ["b e n", "e", "ben", "b tS"])
def test_undeclared_symbol_is_not_case_folded(tmp_path, transcription):
    with pytest.raises(InputError, match=r"unknown phone '(e|ben|tS)'"):
        PhoneSet.load(write_directory(tmp_path)).parse(transcription)


INVALID_FILES = [
    ({"phones": HAND_WRITTEN_PHONES + 'EE = "eː ɛ"'}, "'ɛ' is listed under both 'E' and 'EE'"),
    ({"phones": HAND_WRITTEN_PHONES + 'AH = "a:"'}, "'a:' is listed under both 'AA' and 'AH'"),
    ({"phones": HAND_WRITTEN_PHONES + '[sequences]\n"T S" = "s"'}, "'s' is listed under both 'S' and 'T S'"),
    ({"phones": 'onset = "B"\n' + HAND_WRITTEN_PHONES}, "Did you mean 'onsets'"),
    ({"substitutions": '[swap]\nx = "A>E"'}, "unknown key 'swap'. Did you mean 'swaps'"),
    ({"substitution": '[swaps]\nx = "A>E"'}, "Did you mean 'substitutions.toml'"),
    ({"attributes": '[[contrasts]]\nsays = ""\nclasses = {}\nsay = ""'}, r"in \[contrasts\]: unknown key 'say'"),
    ({"reading": '[numbers]\nlocale = "de"\nclock = { hole = "Uhr" }'}, "Did you mean 'whole'"),
]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        *INVALID_FILES,
        ({"language": 'ignored_diacritics = "none"'}, "ignored_diacritics has 'none'"),
        ({"feedback": '[feedback]\nword_omited = ""'}, "Did you mean 'word_omitted'"),
        ({"feedback": '[feedback]\nword_omitted = "{word.__class__}"'}, "its fields take no format, and are: {word}"),
    ],
)
def test_invalid_language_file_is_rejected(tmp_path, files, message):
    with pytest.raises(UsageError, match=message):
        Language.load(write_directory(tmp_path, **files))


@pytest.mark.parametrize("files", [files for files, _ in INVALID_FILES])
def test_language_of_an_earlier_model_keeps_its_lenient_rules(tmp_path, files):
    directory = tmp_path / "model/language"
    Language.load(write_directory(tmp_path / "source")).save(directory)
    (tmp_path / "model/model.json").write_text("{}")
    (write_directory(directory, **files) / "lexicon.txt").unlink()
    with pytest.raises(UsageError):
        Language.load(directory)
    (directory / "language.toml").unlink()
    language = Language.load(directory)
    assert spell_prompt(language, "Bähn & /b e n/") == ["B AA N", "B E N"] and not language.parse("Bähn")[0].guessed
    language.save(tmp_path / "resaved")
    assert not (tmp_path / "resaved/language.toml").exists()


@pytest.mark.parametrize(
    ("text", "accepted", "rejected"),
    [
        ("1.000", ["ein tausend", "tausend"], "eins null null null"),
        ("1\u202f000", ["tausend"], "eins null null null"),
        ("3,5", ["drei Komma fünf"], "drei fünf"),
        ("5 %", ["fünf Prozent"], "fünf"),
        ("1 €", ["ein Euro"], "eins Euro"),
        ("€3,05", ["drei Euro fünf", "drei Komma null fünf Euro"], "drei"),
        ("am 3. Mai", ["am dritten Mai"], "am drei Mai"),
        ("Haus 3.", ["Haus drei", "Haus dritte"], "Haus"),
        ("14:00 Uhr", ["vierzehn Uhr"], "vierzehn Uhr Uhr"),
        ("14.30 Uhr, Haus", ["vierzehn Uhr dreißig Haus"], "vierzehn dreißig Uhr Haus"),
        ("Bahn&Haus", ["Bahn und Haus"], "Bahn Haus"),
    ],
)
def test_german_quantities_are_read_as_spoken(german, text, accepted, rejected):
    assert all(is_accepted(german, text, spoken) for spoken in accepted) and not is_accepted(german, text, rejected)


@pytest.mark.parametrize("text", ["3.5", "3.5.2020", "3:2", "5-10", "80er", "0,50 €", "3 + 5", "§ 3", "½", "die SPD"])
def test_text_without_a_certain_reading_is_rejected(german, text):
    with pytest.raises(InputError, match="write it in words"):
        german.parse(text)


def test_quantity_count_is_limited(german):
    with pytest.raises(InputError, match="over the limit of 2,000 numbers"):
        german.parse("3, " * 2001)


def test_quantity_keeps_its_span_beside_given_phones(german):
    words = german.parse("Haus/haʊs/ (1 000 €), 3/dʁaɪ/ [noise] Mai")
    assert [(word.text, word.character_span) for word in words] == [
        ("Haus", (0, 4)),
        ("eintausend", (12, 19)),
        ("Euro", (12, 19)),
        ("3", (22, 23)),
        ("Mai", (38, 41)),
    ]


def test_reading_table_and_letter_names_extend_cldr(german_directory, tmp_path):
    shutil.copytree(german_directory, directory := tmp_path / "de")
    (directory / "language.toml").unlink()
    (directory / "reading.toml").write_text(
        'symbols = { "+" = "und" }\n[numbers]\nlocale = "de"\nrange = "am"\nclock = { whole = "Uhr" }', "utf-8"
    )
    language = Language.load(directory).with_lexicon_text("s ɛ s\np p eː\nd d eː")
    assert is_accepted(language, "3-5 + 1.000 14:00 Uhr", "drei am fünf und tausend vierzehn Uhr")
    assert spell_prompt(language, "am SPD")[1] == "ɛ s p eː d eː"


@pytest.mark.parametrize(
    ("code", "text", "spoken"),
    [
        ("fr", "1 000 €", "mille euros"),
        ("fr", "1er", "premier"),
        ("fr", "3,25", "trois virgule vingt-cinq"),
        ("es", "2.ª", "segunda"),
        ("es", "3.er", "tercer"),
        ("es", "1°", "primero"),
        ("es", "20°", "veinte grados"),
        ("fr", "1ᵉʳ", "premier"),
        ("es", "21 %", "veintiún por ciento"),
        ("pl", "5 zł", "pięć złotych"),
        ("tr", "%5", "yüzde beş"),
        ("tr", "3'üncü", "üçüncü"),
        ("ru", "2 км", "два километра"),
        ("ru", "100 ₽", "сто рублей"),
        ("hi", "1,00,000", "एक लाख"),
    ],
)
def test_cldr_readings_include_the_spoken_form(code, text, spoken):
    from itertools import product

    from pyframe.language.cldr import load_locale_data
    from pyframe.language.quantities import QuantityReader

    [(start, end, reading)] = QuantityReader(load_locale_data(code), {}).find_readings(text)
    assert (start, end) == (0, len(text)) and spoken in map(" ".join, product(*reading))


@given(st.text("0159.,:-'%€&/ aü\u202f", max_size=12))
def test_numeric_text_gives_words_or_an_input_error(german, text):
    try:
        words = german.parse(text)
    except InputError:
        return
    covered = {index for word in words for index in range(*word.character_span)}
    assert all(index in covered for index, character in enumerate(text) if character in "0159%€&")


def test_feedback_comes_from_the_language_directory(german, tmp_path):
    assert german.messages.language == "de" and "ausgelassen" in german.messages.format(
        "feedback.word_omitted", word=""
    )
    untranslated = initialize_language(tmp_path, "pl", "sok sɔk")
    assert (untranslated.messages.language, untranslated.messages.speech_language) == ("en", "pl")
    (tmp_path / "pl/feedback.toml").write_text('[feedback]\nword_omitted = "pominięto „{word}”"', "utf-8")
    Language.load(tmp_path / "pl").save(tmp_path / "saved")
    messages = Language.load(tmp_path / "saved").messages
    assert (messages.language, messages.format("feedback.word_omitted", word="sok")) == ("pl", "pominięto „sok”")


def test_plural_form_follows_the_language():
    messages = Messages("pl", "pl", {"key": {"one": "słowo", "few": "słowa", "other": "słów"}})
    assert [messages.format("key", count=count) for count in (1, 22, 12)] == ["słowo", "słowa", "słów"]


@pytest.mark.parametrize("code", list_translations())
def test_built_in_translation_is_complete_and_valid(code):
    source, translation = read_translation("en"), read_translation(code)
    assert translation.keys() == source.keys()
    for key, template in translation.items():
        check_template(key, template, source[key])


def test_manual_documents_every_key():
    def list_keys(schema):
        if isinstance(schema, list):
            return list_keys(schema[0])
        items = schema.items() if isinstance(schema, dict) else ()
        return [name for key, value in items for name in [key, *list_keys(value)] if name is not str]

    pages = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("language-files.md", "text.md"))
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"^\|[^|]*", pages, re.MULTILINE))))
    schemas = SETTINGS_SCHEMA, PHONES_SCHEMA, ATTRIBUTES_SCHEMA, SUBSTITUTIONS_SCHEMA, READING_SCHEMA, ACCENT_SCHEMA
    keys = {key for schema in schemas for key in list_keys(schema)}
    keys |= tomllib.loads((ROOT / "pyframe/translations/en.toml").read_text("utf-8")).keys()
    assert keys - documented == set()


@pytest.mark.parametrize(
    ("text", "has_language", "message"),
    [
        ("Die Behörden wüssten nichts davon", False, "over the limit of 25%; no language was selected"),
        ("Ещё одно слово", False, "2 of 2 texts cannot be read"),
        ("Bahn und Haus Maus Laus", True, "lacks 40.0% .* the lexicon is incomplete or of another language"),
    ],
)
def test_training_rejects_uncovered_texts_before_reading_audio(german_directory, text, has_language, message):
    corpus = [pyframe.Utterance(name, Path(f"absent-{name}.wav"), text) for name in "ab"]
    with pytest.raises(UsageError, match=message):
        pyframe.train(corpus, language=german_directory if has_language else None)


def test_training_rejects_missing_attribute_table_before_reading_the_corpus(tmp_path):
    write_directory(tmp_path / "de")
    (tmp_path / "recipe.toml").write_text('language = "de"')
    with pytest.raises(UsageError, match=r"needs an attributes\.toml"):
        pyframe.train(tmp_path / "absent.csv", recipe=tmp_path / "recipe.toml")


def test_english_declares_that_it_ignores_diacritics():
    assert not Language.load(ENGLISH).parse("naïve")[0].guessed
