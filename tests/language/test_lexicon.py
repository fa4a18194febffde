import shutil
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.errors import InputError, ModelError, UsageError
from pyframe.language import ENGLISH, Language, Lexicon
from pyframe.language.compiled import CompiledLexicon

LANGUAGE = Language.load(ENGLISH)
PHONES = LANGUAGE.phones


@pytest.fixture
def write_file(tmp_path):
    def write_file(content, name="lexicon.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write_file


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def get_pronunciations(language, text, word_index=0):
    return [language.phones.spell(pronunciation) for pronunciation in language.parse(text)[word_index].pronunciations]


@pytest.mark.parametrize(
    "content",
    [
        ";;; CMUdict\nREAD  R EH1 D\nREAD(1)  R IY1 D\nWUG  W AH1 G\n",
        "read R EH1 D # past\nread(2) R IY1 D\n\nwug W AH1 G",
        "<s> SIL\n++NOISE++ +NOISE+\n!SIL sil\n<unk> spn\nread r eh d\nread r iy d\nwug w ah g\n",
        "read\t0.99\t0.1\t1.0\t1.0\tɹ ɛ d\nread\t1\tɹ iː d\nwug\t1e-2\tw ɐ ɡ\n",
        "read\t/ɹɛd/\nread\t/ˈɹiːd/\nwug\t/wʌg/\n",
        '\ufeffword,phones\r\nread,"R EH D|R IY D"\r\n,\r\n"wug",W AH G,\r\n',
        "read;0,5;R EH D\rread;0,5;R IY D\rwug;1;W\u00a0AH G\r",
        "read R EH D|R IY D\nwug W AH G".encode("utf-16"),
        "read,0.5,R EH D\nread,0.5,R IY D\nwug,1,W AH G\n",
    ],
)
def test_every_lexicon_format_parses_to_the_same_entries(write_file, content):
    entries = {
        word.lower(): list(map(PHONES.spell, pronunciations))
        for word, pronunciations in Lexicon.read(write_file(content), PHONES)
    }
    assert entries == {"read": ["R EH D", "R IY D"], "wug": ["W AH G"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("red R EH D\n\nwug W XX G\n", "line 3, 'wug': unknown phone 'XX'"),
        ("red\n", "line 1, 'red': no phones"),
        ("red R SIL D\n", "line 1.*no silence"),
        ("Word list\nred R EH D\n", "line 1.*title"),
        ("# nothing\n", "has no words"),
    ],
)
def test_invalid_lexicon_error_names_the_cause(write_file, content, message):
    with pytest.raises(UsageError, match=message):
        LANGUAGE.with_lexicon(write_file(content))


def test_missing_lexicon_error_names_the_path(tmp_path):
    with pytest.raises(UsageError, match="absent"):
        LANGUAGE.with_lexicon(tmp_path / "absent")


def test_every_entry_of_real_lexicons_is_parsed(corpora):
    for path in (corpora / "an4/etc/an4.dic", corpora / "speechocean762/resource/lexicon.txt"):
        lexicon = Lexicon.read(path, PHONES)
        for word, *symbols in map(str.split, path.read_text().splitlines()):
            assert tuple(PHONES.names.index(s.rstrip("012")) for s in symbols) in lexicon.get(word.split("(")[0])


def test_user_words_replace_the_built_in_ones_and_are_saved(write_file, tmp_path):
    customized = LANGUAGE.with_lexicon(
        write_file("TOMATO T AH M AA T OW\ncar K AA R\ncar K AA\nR2-D2 AA R T UW\nc++ S IY P")
    )
    customized.save(tmp_path / "saved")
    for language in (customized, Language.load(tmp_path / "saved")):
        assert get_pronunciations(language, "tomato") == ["T AH M AA T OW"]
        assert get_pronunciations(language, "car") == ["K AA R", "K AA"]
        assert get_pronunciations(language, "R2-D2!") == ["AA R T UW"]
        assert get_pronunciations(language, "C++") == ["S IY P"]
        assert get_pronunciations(language, "last") == ["L AE S T"]
        assert get_pronunciations(language, "last wug") == ["L AE S T", "L AE S"]
    assert "T AH M EY T OW" in get_pronunciations(LANGUAGE, "tomato")


def test_saving_copies_every_file(tmp_path):
    LANGUAGE.save(tmp_path)
    Language.load(tmp_path).save(tmp_path)
    assert read_files(tmp_path) == read_files(ENGLISH)


@pytest.mark.parametrize("name", ["lexicon.bin", "guesser.safetensors"])
def test_truncated_file_error_names_the_file(tmp_path, name):
    shutil.copytree(ENGLISH, tmp_path / "language")
    (tmp_path / "language" / name).write_bytes((ENGLISH / name).read_bytes()[:-3])
    with pytest.raises(ModelError, match=name):
        Language.load(tmp_path / "language").parse("blicket")


def test_another_language_needs_only_a_phone_table_and_a_lexicon(write_file, tmp_path):
    phone_by_letter = dict(zip("аиукмнпт", "aiukmnpt", strict=True))
    syllables = [consonant + vowel for consonant in "кмнпт" for vowel in "аиу"]
    words = [a + b for a in syllables for b in syllables if a + b != "мику"]
    write_file(
        'vowels = "a i u"\n[phones]\n' + "".join(f'{s} = "{s}"\n' for s in phone_by_letter.values()), "phones.toml"
    )
    write_file("".join(f"{word} {' '.join(map(phone_by_letter.get, word))}\n" for word in words))
    Language.load(tmp_path).save(tmp_path / "saved")
    language = Language.load(tmp_path / "saved")

    assert [word.guessed for word in language.parse("Мама, мику!")] == [False, True]
    assert get_pronunciations(language, "мику") == ["m i k u"]
    assert language.phones.attributes.shape == (9, 0)
    with pytest.raises(InputError, match="write it in words"):
        language.parse("мама 5")
    with pytest.raises(InputError, match="no phones for 'r'"):
        language.parse("red")


WORDS = st.text("ab'-é\x01я", min_size=1, max_size=4)


@given(st.dictionaries(WORDS, st.lists(st.integers(1, 39), min_size=1, max_size=4).map(tuple)), st.lists(WORDS))
def test_the_compiled_search_agrees_with_a_dictionary(entries, other_words):
    compiled = CompiledLexicon.build(
        Lexicon((word, (pronunciation,)) for word, pronunciation in entries.items()), PHONES
    )
    for word in [*entries, *other_words]:
        assert compiled.get(word) == ((entries[word],) if word in entries else ())


PIECES = ["red", "R", "eh1", "ʌ", " ", "\t", "\n", "(2)", "#", ";", ",", "0.5", "|", "SIL", "<s>", '"', "\0"]


@given(st.binary() | st.lists(st.sampled_from(PIECES)).map(lambda pieces: "".join(pieces).encode()))
def test_arbitrary_file_returns_entries_or_raises_usage_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(content)
    with suppress(UsageError):
        assert all(
            word and pronunciations and all(pronunciations) for word, pronunciations in Lexicon.read(path, PHONES)
        )
