"""Manifests, CSV and TSV."""

import csv
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.errors import InputError, UsageError
from pyframe.corpora import MAX_ENTRY_COUNT, is_corpus, read_corpus


@pytest.fixture(scope="module")
def read_file(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tables")

    def read_file(name, content, encoding="utf-8"):
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return read_corpus(directory / name)

    read_file.directory = directory
    return read_file


def format_jsonl(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def test_every_manifest_field_is_parsed(read_file):
    entry = {"id": "007", "audio": "my clips/é.wav", "text": "red sun", "phones": ["R EH1 D", ["S", "AH", "N"]]}
    entry |= {"marks": [[2, 1.5, 0], "2 2 1"], "speaker": 3, "age": 6, "start": 1, "end": "2.5", "other": {}}
    (utterance,) = read_file("a.jsonl", format_jsonl(entry))
    assert (utterance.id, utterance.audio, utterance.text, utterance.speaker) == (
        "007",
        read_file.directory / "my clips/é.wav",
        "red sun",
        "3",
    )
    assert (utterance.phones, utterance.marks) == (("R EH1 D", "S AH N"), ((2, 1.5, 0), (2, 2, 1)))
    assert (utterance.age, utterance.start, utterance.end, utterance.problem) == (6, 1, 2.5, None)


def test_table_and_manifest_are_equivalent(read_file):
    entry = {"audio": "a.wav", "text": "a sun", "phones": ["AH", "S AH N"], "marks": [[2], [2, 1.5, 0]]}
    (expected,) = read_file("a.jsonl", format_jsonl(entry | {"age": 4.5, "start": 0.5, "end": 62.5}))
    for table in (
        'audio;text;phones;marks;age;Start (s);end\na.wav;a sun;AH | S AH N;2 | 2 1,5 0;"4;6";0,5;1:02,5',
        "audio\ttext\tphones\tmarks\tage\tstart\tend\na.wav\ta sun\t['AH', 'S AH N']\t[[2],[2,1.5,0]]\t4.5\t.5\t62.5",
    ):
        assert replace(read_file("a.csv", table)[0], origin=expected.origin) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"audio": "b.wav", "text": "cut', "not JSON"),
        ("[1, 2]", "not a JSON object"),
        ('{"text": "sun"}', "no 'audio'"),
        ('{"audio": "b.wav", "text": ["sun"]}', "'text' must be text"),
        ('{"audio": "b.wav", "phones": [1]}', "'phones' must be"),
        ('{"audio": "b.wav", "marks": [[2]]}', "needs 'phones'"),
        ('{"audio": "b.wav", "phones": ["S AH N"], "marks": [[2, 2]]}', "[3] phones, but [2] marks"),
        ('{"audio": "b.wav", "phones": ["S"], "marks": [[5]]}', "not from 0 to 2"),
        ('{"audio": "b.wav", "start": 2, "end": 1}', "not after the start"),
        ('{"audio": "b.wav", "start": NaN}', "not a number"),
        ('{"audio": "b.wav", "end": "1,250"}', "ambiguous"),
    ],
)
def test_invalid_line_affects_only_its_entry(read_file, line, cause):
    first, invalid, last = read_file("a.jsonl", f'{{"audio": "a.wav"}}\n\n{line}\n{{"audio": "c.wav"}}')
    assert first.problem is None and last.problem is None and first.text is None
    assert "a.jsonl line 3" in invalid.problem and cause in invalid.problem


def test_phones_of_single_word_need_no_separator(read_file):
    table = "audio,text,phones,end\na.wav,the,DH AH | DH IY,NA\nb.wav,sun,\"['S', 'AH', 'N']\",\nc.wav,red,NA,"
    rows = [(utterance.phones, utterance.problem) for utterance in read_file("a.csv", table)]
    assert rows == [(("DH AH | DH IY",), None), (("S AH N",), None), (None, None)]


def test_indented_json_is_parsed(read_file):
    entries = [{"audio": "a.wav", "text": "sun"}, {"audio": "b.wav", "text": "red"}]
    assert [utterance.text for utterance in read_file("a.json", json.dumps(entries, indent=2))] == ["sun", "red"]
    assert [utterance.text for utterance in read_file("a.jsonl", json.dumps(entries[0], indent=2))] == ["sun"]


def test_generated_ids_are_distinct(read_file):
    table = "audio,text\nanna/sun.wav,sun\nben/sun.wav,sun\nred.wav,red"
    assert [utterance.id for utterance in read_file("a.csv", table)] == ["sun", "sun#2", "red"]


CLEAN = 'id,audio,text\n007,a b.wav,"Well, it’s a café"\n08,c.wav,=1+1\n'


@pytest.mark.parametrize(
    ("table", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN, "cp1252"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        ("Week 3,,\naudio,\n,,\n" + CLEAN.replace("\n", ",,\n,,\n"), "utf-8"),
        ("sep=;\n ID ; Audio ;TEXT\n007;a b.wav;Well, it’s a café\n08;c.wav;=1+1", "utf-8"),
        ("notes\ttext\tid\taudio\n\tWell, it’s a café\t007\ta b.wav\nx\t=1+1\t08\tc.wav", "utf-16"),
        ('id, audio, text\n007, a b.wav, "Well, it’s a café"\nid, audio, text\n08, c.wav, =1+1', "utf-8"),
    ],
)
def test_spreadsheet_exports_are_parsed(read_file, table, encoding):
    rows = [
        (utterance.id, utterance.audio.name, utterance.text, utterance.problem)
        for utterance in read_file("a.CSV", table, encoding)
    ]
    assert rows == [("007", "a b.wav", "Well, it’s a café", None), ("08", "c.wav", "=1+1", None)]


def test_stray_quotes_and_commas_lose_no_text(read_file):
    texts = ['"Stop," she said', '"never closed', '"', "sun"]
    table = "audio\ttext\n" + "".join(f"{number}.wav\t{text}\n" for number, text in enumerate(texts))
    assert [utterance.text for utterance in read_file("a.tsv", table)] == texts
    first, second = read_file("a.csv", "audio,text\na.wav,red, rabbit\nb.wav,sun")
    assert "put quotes" in first.problem and first.id == "a" and second.text == "sun"


def test_paths_from_another_platform_are_resolved(read_file):
    (read_file.directory / "clips").mkdir()
    (read_file.directory / "clips" / "cafe\u0301.wav").touch()
    assert read_file("a.csv", "audio\nclips\\café.wav")[0].audio.exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "a.wav,sun\nb.wav,red", "no 'audio' column"),
        ("a.csv", "audio,text,Text\na.wav,sun,red", "twice"),
        ("a.csv", 'audio,text\na.wav,"sun\nb.wav,red\n', "line 2: a quote is never closed"),
        ("a.csv", 'audio,text\na.wav,"sun\nb.wav,red"\n', "line 2: a quote is never closed"),
        ("a.csv", "id,audio\n1,a.wav\n1,b.wav", "'1' is repeated: .*line 2 and .*line 3"),
        ("a.csv", "audio,text\n", "no recordings"),
        ("a.csv", b"PK\3\4\0\0", "not a text file"),
        ("a.csv", "audio\n" + "a\n" * (MAX_ENTRY_COUNT + 200), "limit of 1,000,000"),
        ("a.jsonl", "", "no recordings"),
        ("a.jsonl", "audio,text\na.wav,sun", "line 1: not JSON"),
        ("a.xlsx", "", "save the sheet as CSV"),
    ],
    ids=range(11),
)
def test_invalid_table_is_a_usage_error(read_file, name, content, cause):
    assert is_corpus(name)
    with pytest.raises(UsageError, match=cause):
        read_file(name, content)


TEXTS = st.text(st.sampled_from("ab é,;|\t\"\n'="), min_size=1).filter(lambda text: text == text.strip())


@given(st.lists(TEXTS, min_size=1), st.sampled_from(",;\t"))
def test_csv_module_output_round_trips(read_file, texts, delimiter):
    with (read_file.directory / "b.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("audio", "text"), *(("a.wav", text) for text in texts)])
    assert [utterance.text for utterance in read_corpus(read_file.directory / "b.csv")] == texts


FIELDS = ["id", "audio", "text", "phones", "marks", "speaker", "age", "start", "end"]
VALUES = st.recursive(st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=5)
FRAGMENTS = st.sampled_from([*FIELDS, *',,,;\t"\n\n\r|[]\0\\~:', "1", "-2.5", "a.wav", "AH", "\ufeff", "é"])


@given(
    st.lists(st.fixed_dictionaries({}, optional=dict.fromkeys(FIELDS, VALUES))).map(
        lambda x: ("f.jsonl", format_jsonl(*x))
    )
    | st.lists(FRAGMENTS, max_size=60).map(lambda fragments: ("f.csv", ",".join(FIELDS) + "\n" + "".join(fragments)))
    | st.tuples(st.sampled_from(["f.csv", "f.jsonl"]), st.binary() | st.lists(FRAGMENTS).map("".join))
)
def test_any_content_gives_entries_or_a_usage_error(read_file, file):
    try:
        utterances = read_file(*file)
    except UsageError:
        return
    assert len({utterance.id for utterance in utterances}) == len(utterances) > 0
    assert all(
        utterance.id and utterance.start >= 0 and (utterance.end is None or utterance.end > utterance.start)
        for utterance in utterances
    )


def test_characters_that_cannot_be_decoded_are_not_replaced(tmp_path):
    (tmp_path / "table.csv").write_bytes("audio,text\na.wav,café".encode() + b"\x81\n")
    with pytest.raises(UsageError, match=r"table\.csv: some of its characters cannot be read"):
        read_corpus(tmp_path / "table.csv")


@pytest.mark.parametrize("start", ["1,200.5", "1.200,5", "1\xa0200,5", "１２００.５"])
def test_unambiguous_number_formats_are_parsed(read_file, start):
    assert read_file("a.csv", f"```csv\naudio;start\na.wav;{start}\n```")[-1].start == 1200.5


def test_speaker_is_independent_of_unicode_normalization(read_file):
    first, second = read_file("a.csv", "audio,speaker\na.wav,Zo\xeb\nb.wav,Zoe\u0308")
    assert first.speaker == second.speaker


@pytest.mark.parametrize(
    ("rows", "word"),
    [("a.wav,the rabbit’s sun".encode("mac_roman"), "rabbitÕs"), ("a.wav,café\n".encode() + b"b.wav,caf\xe9", "cafÃ©")],
)
def test_misdecoded_word_is_named(read_file, shipped, rows, word):
    with pytest.raises(InputError, match=f"line 2: .*{word}"):
        shipped.language.parse_utterance(read_file("a.csv", b"audio,text\n" + rows)[0])
