import shutil
from contextlib import suppress
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.errors import InputError, UsageError
from pyframe.language import ENGLISH, SILENCE, PhoneSet

PHONES = PhoneSet.load(ENGLISH)


def test_phone_ids_are_silence_then_sorted_arpabet():
    assert PHONES.names[SILENCE] == "SIL"
    assert len(PHONES) == 40
    assert list(PHONES.names[1:]) == sorted(PHONES.names[1:])
    assert [name[0] in "AEIOU" for name in PHONES.names] == PHONES.is_vowel.tolist()


def test_attribute_vectors_are_unique():
    assert PHONES.attributes.shape == (40, 26)
    assert len({row.tobytes() for row in PHONES.attributes}) == 40


def test_every_vowel_has_one_height_and_every_consonant_one_manner():
    def count_attributes(*names):
        return PHONES.attributes[1:, [PHONES.attribute_names.index(name) for name in names]].sum(axis=1)

    assert (count_attributes("high", "mid", "low")[PHONES.is_vowel[1:]] == 1).all()
    assert (
        count_attributes("monophthongs", "diphthongs", "stops", "affricates", "fricatives", "nasals", "approximant")
        == 1
    ).all()


def test_every_spelling_of_a_phone_gives_the_same_id():
    for phone, (name, ipa) in list(enumerate(zip(PHONES.names, PHONES.ipa, strict=True)))[1:]:
        assert {PHONES.index(s) for s in (name, name.lower(), name + "1", name.lower() + "0", name + "2_B", ipa)} == {
            phone
        }


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ("wʌɡ", "W AH G"),
        ("/ˈt͡ʃɜːtʃ/", "CH ER CH"),
        ("[ˈnʌt.ʃɛl]", "N AH T SH EH L"),
        ("kʰ aj t", "K AY T"),
        ("ˈbɑtl̩", "B AA T AH L"),
        ("jɛs", "Y EH S"),
        ("y eh1 s", "Y EH S"),
        ("b aa t el", "B AA T AH L"),
    ],
)
def test_parse_accepts_names_and_ipa(written, names):
    assert PHONES.spell(PHONES.parse(written)) == names


@pytest.mark.parametrize(("written", "symbol"), [("R XX D", "XX"), ("r eh dd", "dd"), ("ʘa", "ʘa"), ("AH7", "AH7")])
def test_unknown_phone_error_names_the_symbol(written, symbol):
    with pytest.raises(InputError, match=f"unknown phone '{symbol}'"):
        PHONES.parse(written)


def test_fold_maps_corpus_labels_to_phones():
    folded = {"h#": "SIL", "": "SIL", "sp": "SIL", "tcl": "T", "ax-h": "AH", "en": "AH N", "q": "", "IY1_E": "IY"}
    assert {label: PHONES.spell(PHONES.fold(label)) for label in folded} == folded


def test_every_timit_label_folds(corpora):
    files = [path for path in (corpora / "timit-sample").rglob("*") if path.suffix.lower() == ".phn"]
    labels = {line.split()[2] for path in files for line in path.read_text().splitlines()}
    assert len(labels) > 50
    assert {label for label in labels if not PHONES.fold(label)} == {"q", "dx"}


def test_distinct_phones_have_one_to_three_differences():
    assert PHONES.differences(*PHONES.parse("S Z")) == ["voiced, should be voiceless"]
    assert PHONES.differences(*PHONES.parse("S T")) == ["a stop, should be a fricative"]
    assert PHONES.differences(*PHONES.parse("P M")) == ["a nasal, should be a stop"]
    assert PHONES.differences(*PHONES.parse("S S")) == []
    assert {len(PHONES.differences(*pair)) for pair in permutations(range(40), 2)} == {1, 2, 3}


def test_substitutions_have_their_process_names():
    named = {"K T": "fronting", "T K": "backing", "SH T": "stopping", "S Z": "voicing", "IY IH": "vowel change"}
    assert {pair: PHONES.process(*PHONES.parse(pair)) for pair in named} == named
    assert PHONES.process(*PHONES.parse("M S")) is None
    swaps = {(swap.intended, swap.said) for swap in PHONES.substitutions}
    assert len(swaps) == len(PHONES.substitutions)
    assert PHONES.parse("K T") in swaps
    assert PHONES.parse("T K") not in swaps


@pytest.mark.parametrize(
    ("said", "position", "starts_word", "partner", "audible"),
    [
        ("T AA P", 0, True, "K", True),
        ("K AE T", 2, False, "K", False),
        ("S K AY", 1, False, "G", False),
        ("B AH S S T AA P", 2, False, "Z", False),
        ("IH Z S OW", 2, True, "Z", False),
        ("S AE K", 2, False, "G", True),
        ("K IH S", 0, True, "G", True),
    ],
)
def test_swap_audibility_depends_on_context(said, position, starts_word, partner, audible):
    assert PHONES.audible_swap(PHONES.parse(said), position, starts_word, PHONES.index(partner)) is audible


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("phones.toml", "[phones]\nA = 'a'", "'vowels' is missing"),
        ("phones.toml", "[phones", "Expected"),
        ("attributes.toml", "[attributes]\nstops = 'P QQ'", "unknown phone 'QQ'"),
        ("attributes.toml", "[attributes]\nstops = 3", "wrong type"),
        ("substitutions.toml", "[swaps]\nstopping = 'F-P'", "intended>said"),
    ],
)
def test_invalid_table_error_names_the_file_and_cause(tmp_path, name, content, cause):
    shutil.copy(ENGLISH / "phones.toml", tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(UsageError, match=f"{name}.*{cause}"):
        PhoneSet.load(tmp_path)


@given(st.text() | st.text("AH01 ʌtʃˈː|/_.sil\u0361"))
def test_arbitrary_text_returns_pronunciations_or_raises_input_error(text):
    with suppress(InputError):
        pronunciations = PHONES.alternatives(text)
        assert all(
            pronunciation
            and SILENCE not in pronunciation
            and PHONES.parse(PHONES.spell(pronunciation)) == pronunciation
            for pronunciation in pronunciations
        )
