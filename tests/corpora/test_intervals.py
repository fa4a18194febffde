"""The interval and channel that an entry selects, in every reader."""

import json
import wave

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.errors import UsageError
from pyframe.audio.reading import read_audio, read_utterance
from pyframe.corpora import read_corpus, read_recording
from pyframe.corpora.times import build_interval
from tests.corpora.test_corpora import SUN, format_textgrid, write_files


def read_entry(directory, **fields):
    audio = {} if "audio_filepath" in fields else {"audio": "a.wav"}
    (utterance,) = read_corpus(write_files(directory, {"a.jsonl": json.dumps(audio | fields)}) / "a.jsonl")
    return utterance


@pytest.mark.parametrize(
    "columns",
    [
        {"offset": 1.5, "duration": 61},
        {"start_time": 1.5, "end_time": 62.5},
        {"Start (ms)": 1500, "End (ms)": 62500},
        {"startMs": 1500, "durationMs": 61000},
        {"STARTTIME": "0:01.5", "ENDTIME": "00:01:02,500"},
        {"Begin Time - hh:mm:ss.ms": "00:00:01.500", "Begin Time - msec": 1500, "End Time - ss.msec": 62.5},
        {"onset": 1.5, "offset": 62.5},
        {"start_offset": 1.5, "end_offset": 62.5},
        {"from": "1.5 s", "to": "62500ms"},
        {"tmin": 1.5, "tmax": 62.5, "duration": 61, "length": 3},
        {"start [min]": 0.025, "stop [s]": 62.5},
        {"start_sample": 12000, "end_sample": 500000, "sample_rate": 8000},
        {"start": 1.5, "length": 61, "start_date": "2024-01-02", "onset": "str", "timestamp": 1700000000},
    ],
    ids=str,
)
def test_time_columns_select_the_same_interval(tmp_path, columns):
    table = ";".join(["audio", *columns]) + "\n" + ";".join(["a.wav", *map(str, columns.values())])
    for utterance in read_entry(tmp_path, **columns), *read_corpus(write_files(tmp_path, {"a.csv": table}) / "a.csv"):
        assert (utterance.problem, utterance.start, utterance.end) == (None, 1.5, 62.5)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"start_frame": 150}, "'start_frame' looks like a time"),
        ({"Start (ticks)": 150}, "looks like a time"),
        ({"start_sample": 150}, "samples need a 'sampling_rate'"),
        ({"word_end": 2}, "looks like a time"),
        ({"time": "0:03"}, "looks like a time"),
        ({"timestamp": [1.5, 3]}, "looks like a time"),
        ({"start": 1, "duration_frames": 30}, "looks like a time"),
        ({"start": 1, "offset": 5}, "contradict"),
        ({"start": 1, "end": 2, "duration": 9}, "contradicts"),
        ({"Start (mm:ss)": 1.30}, "format of its heading"),
        ({"start": 1e308}, "above the limit of 10,000,000 s"),
        ({"start_ms": "1.500"}, "thousands or decimals"),
        ({"start": True}, "not a number"),
        ({"channel": "ch2"}, "not a 0-based index"),
        ({"channel": -1}, "not a 0-based index"),
    ],
    ids=str,
)
def test_ambiguous_time_or_channel_is_an_entry_error(tmp_path, columns, cause):
    assert cause in read_entry(tmp_path, **columns).problem


def test_duration_without_start_is_an_interval_only_for_nemo(tmp_path):
    write_files(tmp_path, {"a.wav": SUN})
    samples = read_audio(SUN)
    rounded_up = round(len(samples) / 16000 + 0.005, 2)
    assert np.array_equal(read_utterance(read_entry(tmp_path, audio_filepath="a.wav", duration=rounded_up)), samples)
    assert read_entry(tmp_path, audio_filepath="a.wav", duration=0.5).end == 0.5
    assert read_entry(tmp_path, duration=1).end is None


@given(st.integers(0, 10**7), st.integers(1, 10**6))
def test_interval_is_independent_of_the_unit(start_ms, duration_ms):
    expected = start_ms / 1000, (start_ms + duration_ms) / 1000
    assert build_interval({"start_ms": start_ms, "duration_us": duration_ms * 1000}) == pytest.approx(
        expected, abs=1e-9
    )


@pytest.mark.parametrize(("value", "expected"), [(1, 1), ("0", 0), ("Right", 1), ("A", 0), ("both", None), ("", None)])
def test_channel_column_gives_zero_based_index(tmp_path, value, expected):
    utterance = read_entry(tmp_path, channel=value)
    assert (utterance.problem, utterance.channel) == (None, expected)


def test_channels_that_may_count_from_one_are_refused(tmp_path):
    write_files(tmp_path, {f"{name}.csv": f"audio,{name}\na.wav,1\na.wav,2" for name in ("channel", "channel_index")})
    with pytest.raises(UsageError, match="count from 0 or from 1"):
        read_corpus(tmp_path / "channel.csv")
    assert [utterance.channel for utterance in read_corpus(tmp_path / "channel_index.csv")] == [1, 2]


def test_kaldi_channel_selects_the_samples(tmp_path):
    speech = (read_audio(SUN) * 32767).astype("<i2")
    with wave.open(str(tmp_path / "call.wav"), "wb") as file:
        file.setparams((2, 2, 16000, 0, "NONE", ""))
        file.writeframes(np.stack([speech[::-1], speech], axis=1).tobytes())
    end = len(speech) / 16000 + 0.45
    files = {
        "wav.scp": "call call.wav\ncall-B call.wav\nsplit-A x.wav\nsplit-B y.wav\npipe-B sph2pipe -c 2 z.sph |",
        "segments": f"1 call 0 {end} 1\n2 call-B 0 -1\n3 call 0 -1 0\n4 split-B 0 1\n5 pipe-B 0 1\n6 call 0 1 xy",
        "reco2file_and_channel": "call-B call B\nsplit-A split A\nsplit-B split B\npipe-B z B",
    }
    *utterances, invalid = read_corpus(write_files(tmp_path, files), allow_commands=True)
    assert [utterance.channel for utterance in utterances] == [1, 1, 0, None, None] and "channel" in invalid.problem
    assert {path.name for path in invalid.source_files} == set(files)
    for utterance, expected in zip(utterances, (speech, speech, speech[::-1]), strict=False):
        np.testing.assert_allclose(read_utterance(utterance), expected / 32768, atol=1e-4)


def test_sphinx_control_file_frames_give_intervals(tmp_path):
    files = {"etc/x_test.fileids": "anna/a 25 150 u1", "etc/x_test.transcription": "GO (u1)", "wav/anna/a.wav": SUN}
    (utterance,) = read_corpus(write_files(tmp_path, files))
    assert (utterance.id, utterance.start, utterance.end, utterance.audio.exists()) == ("u1", 0.25, 1.5, True)


LONG_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 1.5E+0
tiers? <exists>
size = 1
item []:
    item [1]:
        class = "IntervalTier"
        name = "words"
        xmin = 0
        xmax = 1.5
        intervals: size = 1 ! a manual edit added 1 interval
        intervals [1]:
            xmin = 1e-05
            xmax = 5e-1
            text = "item [2] ""red""\"
        intervals [2]:
            xmin = 0.5
            xmax = 1.5
            text = "the "sun" rose"
"""


def test_textgrid_numbers_and_quotes_are_parsed(tmp_path):
    def read_textgrid(text):
        return read_recording(write_files(tmp_path, {"a.TextGrid": text}) / "a.wav")

    assert read_textgrid(LONG_TEXTGRID).word_times == (('item [2] "red"', 1e-5, 0.5), ('the "sun" rose', 0.5, 1.5))
    assert read_textgrid(format_textgrid(words=[("sun", 1e-5, 1)])).word_times == (("sun", 1e-5, 1),)
    assert "runs from -0.2 to 0.5 s" in read_textgrid(LONG_TEXTGRID.replace("1e-05", "-0.2")).problem
    assert "1 of 2 tiers" in read_textgrid(LONG_TEXTGRID.replace("\nsize = 1", "\nsize = 2")).problem
