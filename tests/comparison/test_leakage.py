"""Copies of training recordings are found by their sound, and other readings of the same text are not."""

from dataclasses import replace

import av
import numpy as np
import pytest
import soundfile

import pyframe
from pyframe import UsageError, Utterance, read_audio
from pyframe.comparison import leakage
from pyframe.comparison.leakage import check_leakage, find_copies

RATE = 16000
ENCODINGS = {
    "wav": ("pcm_s16le", 44100, 0),
    "mp3": ("libmp3lame", 22050, 32000),
    "webm": ("libopus", 48000, 24000),
    "au": ("pcm_mulaw", 8000, 0),
}


@pytest.fixture(scope="module")
def timit(corpora):
    return pyframe.read_corpus(corpora / "timit-sample")


def write_copy(utterance, path):
    """Write it inverted, 12 dB quieter, less its first 50 ms and after 0.3 s of silence, under another speaker."""
    samples = np.pad(-0.25 * read_audio(utterance.audio)[800:], (4837, 0))
    codec, sampling_rate, bit_rate = ENCODINGS[path.suffix[1:]]
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = RATE
    with av.open(path, "w") as output:
        stream = output.add_stream(codec, rate=sampling_rate, layout="mono", bit_rate=bit_rate)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return Utterance(path.stem, path, utterance.text, speaker="somebody")


def find_id_pairs(train, test):
    return [(copy.id, original.id) for copy, original in find_copies(train, test)]


@pytest.mark.parametrize("suffix", ENCODINGS)
def test_a_transcoded_copy_is_matched_to_its_original(timit, tmp_path, suffix):
    copies = [write_copy(utterance, tmp_path / f"{utterance.id}.{suffix}") for utterance in timit[::10]]
    assert find_id_pairs(timit, copies) == [(utterance.id, utterance.id) for utterance in timit[::10]]


def test_a_copy_is_refused_or_warned_of(timit, tmp_path):
    test = [timit[-1], write_copy(timit[3], tmp_path / "renamed.mp3")]
    with pytest.raises(UsageError, match=rf"\(renamed has the sound of {timit[3].id}\).*--allow-overlap"):
        check_leakage(timit[:10], test, None, allowed=False)
    (warning,) = check_leakage(timit[:10], test, None, allowed=True)
    assert "renamed" in warning
    assert check_leakage(timit[:10], test[:1], None, allowed=False) == []


def test_other_speakers_readings_of_a_sentence_are_no_copies(timit):
    readings = [utterance for utterance in timit if "sa1" in utterance.id or "sa2" in utterance.id]
    assert len(readings) == 16
    for reading in readings:
        assert find_copies([other for other in readings if other is not reading], [reading]) == []


def test_one_speakers_repetitions_of_a_word_are_no_copies(corpora, tmp_path):
    clips = pyframe.read_corpus(corpora / "speech-commands" / "test.jsonl")
    train, test = clips[::2], clips[1::2]
    assert len({(u.speaker, u.text) for u in train} & {(u.speaker, u.text) for u in test}) > 20
    assert find_id_pairs(train, [*test, write_copy(train[0], tmp_path / "copy.mp3")]) == [("copy", train[0].id)]


def test_intervals_and_channels_are_honoured(timit, tmp_path):
    first, second, third = (read_audio(utterance.audio)[: 2 * RATE] for utterance in (timit[0], timit[10], timit[20]))
    soundfile.write(tmp_path / "long.wav", np.column_stack([np.r_[first, second], np.r_[third, 0 * third]]), RATE)
    train = [Utterance("train", tmp_path / "long.wav", end=2.1, channel=0)]
    test = [
        replace(train[0], id="next interval", start=1.9, end=None),
        replace(train[0], id="other channel", channel=1),
        replace(train[0], id="part", start=0.7, end=1.5),
        replace(timit[0], id="whole"),
    ]
    assert find_id_pairs(train, test) == [("part", "train"), ("whole", "train")]


def test_silent_tiny_and_unreadable_recordings_are_no_copies(tmp_path):
    soundfile.write(tmp_path / "silent.wav", np.zeros(RATE), RATE)
    soundfile.write(tmp_path / "tiny.wav", np.full(5, 0.5), RATE)
    (tmp_path / "text.wav").write_text("no audio")
    entries = [Utterance(name, tmp_path / f"{name}.wav") for name in ("silent", "tiny", "text", "missing")]
    assert find_copies(entries, entries) == []


def test_only_changed_files_are_decoded_again(timit, tmp_path, monkeypatch):
    entry = Utterance("entry", tmp_path / "entry.wav")
    entry.audio.write_bytes(timit[20].audio.read_bytes())
    assert find_copies(timit[:5], [entry]) == []
    decoded_ids, read_utterance = [], leakage.read_utterance
    monkeypatch.setattr(leakage, "read_utterance", lambda item: decoded_ids.append(item.id) or read_utterance(item))
    assert find_copies(timit[:5], [entry]) == []
    assert decoded_ids == []
    entry.audio.write_bytes(timit[2].audio.read_bytes())
    assert find_id_pairs(timit[:5], [entry]) == [("entry", timit[2].id)]
    assert set(decoded_ids) == {"entry", timit[2].id}
