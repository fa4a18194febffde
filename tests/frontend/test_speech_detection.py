"""The shipped model's speech detector on synthetic noise and on real room noise."""

import numpy as np
import pytest

from tests.assessment.recordings import (
    RABBIT,
    RATE,
    TEXT,
    make_white_noise,
    read_native_corpus,
    read_samples,
    slice_seconds,
)


@pytest.mark.parametrize(
    "audio",
    [
        np.zeros(RATE),
        np.full(RATE, 0.3),
        np.ones(3),
        make_white_noise(RABBIT, 0.1),
        np.cumsum(make_white_noise(RABBIT, 1e-3)),
        np.sin(np.arange(RATE) / 50),
    ],
    ids=["zeros", "constant", "three samples", "hiss", "rumble", "hum"],
)
def test_silence_and_noise_have_status_no_speech(shipped, audio):
    for result in (shipped.score(audio, "sun", RATE), shipped.align(audio, TEXT, RATE)):
        assert (result.status, result.words, result.score) == ("no_speech", [], None)


def test_room_noise_is_rarely_detected_as_speech(shipped, corpora):
    natives = read_native_corpus(corpora)
    lead_ins = [slice_seconds(read_samples(entry), 0, entry.word_times[0].start - 0.03) for entry in natives]
    assert np.mean([shipped.score(audio, "two", RATE).status == "no_speech" for audio in lead_ins]) > 0.8
