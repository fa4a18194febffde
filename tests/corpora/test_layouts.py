"""Workbooks, and the layouts of Common Voice, AudioFolder, LJSpeech and lhotse."""

import datetime
import gzip
import json

import openpyxl
import pandas
import pytest

from pyframe._utils.errors import UsageError
from pyframe.comparison.outside import OutsideScores
from pyframe.corpora import is_corpus, read_corpus
from tests.corpora.test_corpora import SUN, read_ids, write_files
from tests.corpora.test_tables import format_jsonl


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return workbook


@pytest.mark.parametrize("suffix", ["xlsx", "ods"])
def test_workbook_with_a_title_equals_csv(tmp_path, suffix):
    rows = [["Week 3"], [], ["id", "Audio", "Text", "Start (ms)"], [7, "a.wav", "red, sun", 1500], ["08", "b.wav", 42]]
    rows = [row + [None] * (4 - len(row)) for row in rows]
    pandas.DataFrame(rows, dtype=object).to_excel(tmp_path / f"a.{suffix}", header=False, index=False, startcol=1)
    utterances = read_corpus(tmp_path / f"a.{suffix}")
    expected = [("7", tmp_path / "a.wav", "red, sun", 1.5, None), ("08", tmp_path / "b.wav", "42", 0, None)]
    assert [(entry.id, entry.audio, entry.text, entry.start, entry.problem) for entry in utterances] == expected
    assert utterances[0].origin.endswith("row 4") and utterances[0].source_files == (tmp_path / f"a.{suffix}",)


def test_workbook_sheets_and_cell_types_are_read(tmp_path):
    heading = ["audio", "text", "start", "end"]
    times = [datetime.time(0, 1, 2, 500000), datetime.timedelta(hours=1, seconds=3)]
    workbook = write_workbook(
        tmp_path / "a.xlsx",
        notes=[["recorded in May"]],
        anna=[heading, ["a.wav", "sun", *times], [None, "red", 1, 2]],
        hidden=[heading, ["old.wav", "sun"]],
        ben=[heading, ["b.wav", "#REF!"]],
    )
    workbook["anna"].merge_cells("A2:A3")
    workbook.save(tmp_path / "a.xlsx")
    timed, merged, invalid = read_corpus(tmp_path / "a.xlsx")
    assert (timed.start, timed.end, merged.audio.name, merged.problem) == (62.5, 3603, "a.wav", None)
    assert "sheet 'ben' row 2: 'text' is the spreadsheet error #REF!" in invalid.problem


def test_outside_scores_are_read_from_workbook(tmp_path):
    write_workbook(tmp_path / "a.xlsx", scores=[["Mine"], ["ID", "Score", "Accepted"], [7, -0.5, True], ["b", 2, 0]])
    assert OutsideScores.read("mine", tmp_path / "a.xlsx").scores_by_id == {"7": (-0.5, 1), "b": (2, 0)}


@pytest.mark.parametrize("heading", ["audio,text", "audio,text,", "audio,text,,notes", "audio,text,speaker"])
def test_unquoted_comma_never_truncates_the_text(tmp_path, heading):
    table = f"{heading}\nrabbit.wav,the red rabbit, runs fast\nsun.wav,sun,"
    invalid, valid = read_corpus(write_files(tmp_path, {"a.csv": table}) / "a.csv")
    assert "'runs fast'" in invalid.problem and "put quotes" in invalid.problem and valid.problem is None


def test_common_voice_layout_is_read(tmp_path):
    heading = "client_id\tpath\tsentence_id\tsentence\tup_votes\tage\tgender\tlocale\tsegment\n"
    rows = [
        f'c{index}\tcv_{index}.mp3\tf00\t"Sun, she said\t2\ttwenties\tfemale_feminine\ten\t\n' for index in range(3)
    ]
    files = {"validated.tsv": "".join(rows), "train.tsv": rows[0], "test.tsv": rows[1], "other.tsv": rows[2]}
    root = write_files(
        tmp_path / "en", {name: heading + text for name, text in files.items()} | {"clips/cv_0.mp3": SUN}
    )
    assert read_ids(root) == read_ids(tmp_path) == read_ids(root / "validated.tsv") == ["cv_0", "cv_1", "cv_2"]
    assert read_ids(f"{root}:test") == ["cv_1"]
    (utterance,) = read_corpus(root, training=True)
    assert (utterance.audio, utterance.speaker, utterance.text) == (root / "clips/cv_0.mp3", "c0", '"Sun, she said')


def test_audio_folder_reads_metadata_of_each_split(tmp_path):
    files = {"data/train/metadata.csv": "file_name,transcription\n0.wav,sun", "data/train/0.wav": SUN}
    files["data/validation/metadata.jsonl"] = format_jsonl({"file_name": "0.wav", "sentence": "red"})
    assert read_ids(write_files(tmp_path, files)) == ["train/0", "validation/0"]
    (utterance,) = read_corpus(tmp_path, training=True)
    assert utterance.text == "sun" and utterance.audio.exists() and read_corpus(f"{tmp_path}:test")[0].text == "red"


def test_audio_folder_reads_metadata_at_root(tmp_path):
    metadata = "file_name,text\ndata/train/a.wav,sun\ndata/test/b.wav,"
    write_files(tmp_path, {"metadata.csv": metadata, "data/train/a.wav": SUN, "data/test/b.txt": "red"})
    assert [utterance.text for utterance in read_corpus(tmp_path)] == ["sun", "red"]
    assert (read_ids(tmp_path, training=True), read_ids(f"{tmp_path}:test")) == (["a"], ["b"])


def test_ljspeech_layout_is_read(tmp_path):
    metadata = 'LJ1|"In 1455, he|"In fourteen fifty-five, he\nLJ2|said."|\nLJ3|a|b|c\nLJ4|sun|sun\n'
    write_files(tmp_path, {"metadata.csv": metadata, "wavs/LJ1.wav": SUN})
    first, second, invalid, _ = utterances = read_corpus(tmp_path)
    assert (first.id, first.audio.exists(), first.text) == ("LJ1", True, '"In fourteen fifty-five, he')
    assert second.text == 'said."' and "line 3" in invalid.problem
    assert read_corpus(tmp_path / "metadata.csv") == utterances


@pytest.mark.parametrize("metadata", ['"LJ1"|"red, sun"', "Title;\nLJ1;red, sun", 'LJ1,"red, sun"', "LJ1\tred, sun"])
def test_ljspeech_spreadsheet_export_is_read(tmp_path, metadata):
    (utterance,) = read_corpus(write_files(tmp_path, {"metadata.csv": metadata, "wavs/LJ1.wav": SUN}))
    assert (utterance.id, utterance.text, utterance.problem) == ("LJ1", "red, sun", None)


def test_real_ljspeech_layout_is_read(corpora):
    for split in "train", "test":
        utterances = read_corpus(f"{corpora / 'german'}:{split}")
        assert {utterance.audio for utterance in utterances} == set((corpora / "german" / split / "wavs").iterdir())
        assert all(utterance.text and not utterance.problem for utterance in utterances)


RECORDING = {"id": "r", "sources": [{"type": "file", "channels": [0, 1], "source": "audio/r.wav"}], "duration": 60}
SUPERVISION = {"id": "s", "recording_id": "r", "start": 0.5, "duration": 2, "channel": 1, "text": "sun", "speaker": "a"}
CUT = {"id": "c", "start": 10, "duration": 9, "channel": 1, "supervisions": [SUPERVISION], "recording": RECORDING}


def test_lhotse_cuts_give_utterances(tmp_path):
    cuts = [
        CUT | {"type": "MonoCut"},
        CUT
        | {"supervisions": [SUPERVISION | {"id": "s1", "start": -1}, SUPERVISION | {"id": "s2", "channel": [0, 1]}]},
        {"id": "mixed", "type": "MixedCut", "tracks": []},
        CUT | {"id": "fast", "recording": RECORDING | {"transforms": [{"name": "Speed", "kwargs": {"factor": 1.1}}]}},
        CUT | {"id": "url", "recording": {"sources": [{"type": "url", "channels": [1], "source": "r.wav"}]}},
        CUT | {"id": "command", "recording": {"sources": [{"type": "command", "channels": [1], "source": "true"}]}},
        CUT | {"id": "invalid", "recording": 3},
    ]
    write_files(
        tmp_path, {"data/x_cuts_train.jsonl.gz": gzip.compress(format_jsonl(*cuts).encode()), "audio/r.wav": SUN}
    )
    path = tmp_path / "data/x_cuts_train.jsonl.gz"
    utterances = read_corpus(path)
    assert is_corpus(path) and read_corpus(f"{path.parent}:train") == utterances
    expected = [("c", 10.5, 12.5, 1), ("s1", 9, 11, 1), ("s2", 10.5, 12.5, None)]
    assert [(entry.id, entry.start, entry.end, entry.channel) for entry in utterances[:3]] == expected
    assert (utterances[0].text, utterances[0].speaker, utterances[0].audio.exists()) == ("sun", "a", True)
    causes = ["MixedCut", "'Speed'", "'url'", "--allow-commands", "invalid lhotse entry"]
    assert all(cause in utterance.problem for utterance, cause in zip(utterances[3:], causes, strict=True))


def test_lhotse_recordings_are_joined_with_supervisions(tmp_path):
    files = {"x_recordings_dev.jsonl": json.dumps(RECORDING), "x_supervisions_dev.jsonl": json.dumps(SUPERVISION)}
    write_files(tmp_path, files)
    for spec in f"{tmp_path}:test", *(tmp_path / name for name in files):
        (utterance,) = read_corpus(spec)
        assert (utterance.id, utterance.start, utterance.end, utterance.channel) == ("s", 0.5, 2.5, 1)
        assert {path.name for path in utterance.source_files} == set(files)
    (tmp_path / "x_recordings_dev.jsonl").unlink()
    with pytest.raises(UsageError, match="need the matching 'recordings' file"):
        read_corpus(tmp_path)
