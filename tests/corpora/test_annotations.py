"""Word and sentence scores, transcribed phones and metadata. The L2-ARCTIC files are written here, to its README."""

import json
import pickle
from dataclasses import replace

import pytest

from pyframe.corpora import read_corpus
from tests.corpora.test_corpora import SUN, format_textgrid, write_files
from tests.corpora.test_intervals import read_entry
from tests.corpora.test_layouts import CUT
from tests.corpora.test_tables import format_jsonl

ENTRY = {
    "text": "a sun",
    "phones": ["AH", "S AH N"],
    "transcribed_phones": [["AH"], ["TH", None, ""]],
    "inserted_phones": [[4, "AH"]],
    "word_scores": [{"accuracy": 10, "stress": 10}, {"accuracy": 3.5, "stress": 5}],
    "sentence_scores": {"prosodic": 7, "total": 6},
    "Gender": "F",
    "L1": "Korean",
    "week": 3,
    "age": "adult",
}


def test_manifest_and_table_keep_annotations(tmp_path):
    utterance = read_entry(tmp_path, **ENTRY)
    assert (utterance.transcribed_phones, utterance.inserted_phones) == ((("AH",), ("TH", None, "")), ((4, "AH"),))
    assert utterance.word_scores == tuple(ENTRY["word_scores"])
    assert utterance.sentence_scores == {"prosody": 7, "total": 6}
    assert utterance.metadata == {"sex": "female", "first_language": "Korean", "week": "3", "age": "adult"}
    table = (
        "audio,text,phones,transcribed phones,inserted phones,word accuracy,word stress,sentence prosody,"
        "sentence total,sex,native language,week,age,empty\n"
        "a.wav,a sun,AH | S AH N,AH | TH ? -,4 AH,10 3.5,10 | 5,7,6,female,Korean,3,adult,"
    )
    (from_table,) = read_corpus(write_files(tmp_path, {"a.csv": table}) / "a.csv")
    assert {replace(from_table, origin=utterance.origin), pickle.loads(pickle.dumps(utterance))} == {utterance}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"word_scores": [{"total": 1}]}, "each of the 2 words"),
        ({"sentence_scores": {"total": 85}}, "not from 0 to 10"),
        ({"sentence_scores": {"fluent": 8}}, "unknown score 'fluent'"),
        ({"transcribed_phones": ["AH", "S AH"]}, "[1, 3] phones, but [1, 2] transcribed_phones"),
        ({"inserted_phones": [[5, "AH"]]}, "from 0 to 4"),
    ],
)
def test_invalid_annotation_is_an_entry_error(tmp_path, fields, cause):
    assert cause in read_entry(tmp_path, **ENTRY | fields).problem


@pytest.mark.parametrize(("phones", "completeness"), [("S T AA1 R Z", 1.0), (["S", "T", "AA1", "R", "Z"], 10.0)])
def test_speechocean_mispronunciations_give_transcribed_phones(tmp_path, phones, completeness):
    errors = [{"index": index, "pronounced-phone": label} for index, label in enumerate(["TH", "<DEL>", "<unk>"])]
    word = {"text": "STARS", "phones": phones, "phones-accuracy": [0, 0, 0.4, 1.8, 0], "mispronunciations": errors}
    scores = {"01": {"words": [word | {"total": 3}], "completeness": completeness, "prosodic": 6}}
    write_files(tmp_path, {"WAVE/a.WAV": SUN, "test/wav.scp": "01 WAVE/a.WAV", "scores.json": json.dumps(scores)})
    (utterance,) = read_corpus(tmp_path)
    assert utterance.transcribed_phones == (("TH", "", None, "R", None),) and utterance.word_scores == ({"total": 3},)
    assert utterance.sentence_scores == {"completeness": 10, "prosody": 6}
    assert {path.name for path in utterance.source_files} == {"wav.scp", "scores.json"}


def test_real_corpora_keep_scores_and_metadata(corpora):
    utterances = read_corpus(corpora / "speechocean762", training=True)
    assert sum(len(utterance.word_scores) for utterance in utterances) == 15849
    first = utterances[0]
    assert first.word_scores[3] == {"accuracy": 6, "stress": 10, "total": 6}
    assert first.sentence_scores == {"accuracy": 8, "fluency": 9, "prosody": 9, "total": 8}
    assert first.metadata == {"sex": "male", "first_language": "Mandarin"}
    assert read_corpus(corpora / "timit-sample")[0].metadata == {"sex": "female", "dialect": "dr1"}


def test_l2arctic_annotations_are_parsed(tmp_path):
    labels = ["sil", "DH,D,s", "AH0", "sp", "sil, AH, a", "R,R*,s", "EH1,err,s", "D_", "Z,sil,d"]
    phones = [(label, index, index + 1) for index, label in enumerate(labels)]
    files = {f"NJS/wav/arctic_a000{number}.wav": SUN for number in (1, 2, 3)}
    files["NJS/annotation/arctic_a0001.TextGrid"] = format_textgrid(
        words=[("the", 1, 3), ("reds", 4, 8)], phones=phones
    )
    files["NJS/annotation/arctic_a0003.TextGrid"] = format_textgrid(words=[("a", 0, 1)], phones=[("AH,x", 0, 1)])
    files["NJS/transcript/arctic_a0002.txt"] = "The sun."
    annotated, plain, invalid = read_corpus(write_files(tmp_path, files))
    assert (annotated.id, annotated.text, annotated.phones) == ("NJS_arctic_a0001", "the reds", ("DH AH0", "R EH1 D Z"))
    assert annotated.marks == ((0, 2), (0, 0, 2, 0)) and annotated.inserted_phones == ((2, "AH"),)
    assert annotated.transcribed_phones == (("D", "AH0"), ("R*", None, "D", ""))
    assert (plain.text, plain.marks, plain.speaker, plain.corpus) == ("The sun.", None, "NJS", "L2-ARCTIC")
    assert plain.metadata == {"sex": "female", "first_language": "Spanish"} and "'AH,x'" in invalid.problem
    assert read_corpus(tmp_path / "NJS")[0] == annotated


INVALID_VALUES = [
    None,
    True,
    -1,
    0.0,
    1e308,
    10**400,
    float("nan"),
    "",
    "\0",
    "\ud800",
    "a|b",
    [],
    [[]],
    [None],
    {},
    {"a": []},
]


def generate_mutations(value):
    """Yield copies of the JSON `value` in which one nested value is replaced by each of `INVALID_VALUES`."""
    yield from INVALID_VALUES
    if isinstance(value, dict):
        yield from (value | {key: mutation} for key in value for mutation in generate_mutations(value[key]))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], mutation, *value[index + 1 :]] for mutation in generate_mutations(item))


@pytest.mark.parametrize("entry", [ENTRY | {"audio": "a.wav", "offset": 1, "channel": 0, "metadata": {"a": 1}}, CUT])
def test_no_value_raises_out_of_a_manifest(tmp_path, entry):
    entries = [entry, *generate_mutations(entry)]
    utterances = read_corpus(write_files(tmp_path, {"a.jsonl": format_jsonl(*entries)}) / "a.jsonl")
    assert len(set(utterances)) == len(entries) and utterances[0].problem is None
    assert all(f"{utterance.id}{utterance.text}{utterance.problem}".encode() for utterance in utterances)


def test_no_value_raises_out_of_speechocean_scores(tmp_path):
    errors = [{"index": 0, "pronounced-phone": "EY"}]
    word = {"text": "A", "phones": ["AH"], "phones-accuracy": [0], "total": 1, "mispronunciations": errors}
    scores = dict(enumerate(generate_mutations({"words": [word], "completeness": 1})))
    files = {
        "wav.scp": "".join(f"{index} a.wav\n" for index in scores),
        "scores.json": json.dumps(scores),
        "WAVE/a": "",
    }
    assert len(set(read_corpus(write_files(tmp_path, files)))) == len(scores)
