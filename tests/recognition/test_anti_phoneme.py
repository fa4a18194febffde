"""The calibrated probability that a span is one whole phone."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import pyframe
from pyframe import UsageError
from pyframe.audio.reading import read_audio
from pyframe.recognition.anti_phoneme import IsotonicCalibrator
from tests.recognition.inputs import RABBIT, SENTENCE


def test_phone_log_probability_ranks_annotated_phones_above_pairs(shipped, corpora):
    whole, pairs = [], []
    for utterance in pyframe.read_corpus(corpora / "timit-sample")[::16]:
        start, end = np.array([phone[1:] for phone in utterance.phone_times]).T
        actual = shipped.phone_log_probability(utterance.audio, np.r_[start, start[:-1]], np.r_[end, end[1:]])
        whole, pairs = [*whole, *actual[: len(start)]], [*pairs, *actual[len(start) :]]
    assert roc_auc_score([1] * len(whole) + [0] * len(pairs), whole + pairs) > 0.65


def test_phone_log_probability_is_independent_of_batch(shipped):
    audio = np.pad(read_audio(RABBIT), 32000)
    phones = list(shipped.align(audio, SENTENCE, 16000).phones)
    start, end = np.array([(0.5, 0.6), (2.2, 3.2), *((phone.start, phone.end) for phone in phones)]).T
    actual = shipped.phone_log_probability(audio, start, end, 16000)
    assert actual[:2].max() < np.log(0.05) and np.log(0.5) < np.median(actual[2:]) < 0
    np.testing.assert_allclose(
        shipped.phone_log_probability(audio, start[:4:-1], end[:4:-1], 16000), actual[:4:-1], 1e-3
    )
    assert (shipped.phone_log_probability(audio, start, end, 16000, prior=0.1) < actual).all()
    assert shipped.phone_log_probability(audio, [], [], 16000).shape == (0,)
    for spans in ([1], [1]), ([-1], [1]), ([1], [99]), ([np.nan], [1]), ([1, 2], [3]), (["a"], [1]):
        with pytest.raises(UsageError):
            shipped.phone_log_probability(audio, *spans, 16000)


def test_calibrator_recovers_known_log_odds():
    rng, raw_scores = np.random.default_rng(0), np.linspace(-1.5, 1.5, 13)
    calibrator = IsotonicCalibrator().fit(rng.normal(1, 1, 20_000), rng.normal(-1, 1, 50_000))
    np.testing.assert_allclose(calibrator.transform(raw_scores), 2 * raw_scores, atol=0.25)
    assert (np.diff(calibrator.transform(np.linspace(-50, 50, 999))) > 0).all()
    assert IsotonicCalibrator().fit(np.ones(3), np.ones(9)).transform(np.ones(1)) == pytest.approx(0)


@pytest.mark.parametrize("name", ["none", "gop", "missing"])
def test_phone_log_probability_error_lists_only_usable_models(shipped, name):
    with pytest.raises(UsageError) as caught:
        shipped.phone_log_probability(RABBIT, [0.3], [0.4], anti_phoneme=name)
    listed = str(caught.value).rpartition(": ")[2].split(", ")
    assert sorted(listed) == ["counter-example", "gmm", "ocsvm", "segment-sampling"]
