"""The stage `detect_speech`: whether a recording holds anything but silence and noise."""

from typing import Self

import numpy as np

from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.language import SILENCE
from pyframe.plugin.streams import PHONE_STREAM, Streams

#: Room noise at the standard loudness often passes for weak speech, so the threshold is as high as loses this
#: fraction of held-out words, within `_THRESHOLD_RANGE`.
_MISSED_WORD_FRACTION = 0.02
_THRESHOLD_RANGE = 0.5, 0.99
#: 60 ms: about the shortest vowel.
_WINDOW_TICKS = 6


def compute_speech_probability(log_posteriors: np.ndarray) -> float:
    """Return the highest mean probability of speech over 60 ms of `log_posteriors`, shape `(tick_count, phones)`."""
    speech_probability = -np.expm1(log_posteriors[:, SILENCE])
    return float(np.convolve(speech_probability, np.ones(_WINDOW_TICKS) / _WINDOW_TICKS).max())


class SpeechDetector:
    """What counts as speech.

    Attributes:
        threshold_: The lowest `compute_speech_probability`.
        classifier_stream_: A detector's probability of speech, which must reach 0.5 somewhere as well, or None.
    """

    threshold_: float
    classifier_stream_: str | None = None

    def fit(self, word_probabilities: np.ndarray, classifier_stream: str | None) -> Self:
        """Set the threshold.

        Args:
            word_probabilities: The `compute_speech_probability` of held-out single words.
            classifier_stream: The stream of a speech classifier. With one, the threshold is at its lowest.
        """
        self.classifier_stream_ = classifier_stream
        quantile = np.quantile(word_probabilities, _MISSED_WORD_FRACTION) if len(word_probabilities) else 0
        self.threshold_ = float(np.clip(0 if classifier_stream else quantile, *_THRESHOLD_RANGE))
        return self

    @property
    def input_streams(self) -> list[str]:
        """The streams that `detect_speech` reads."""
        return [PHONE_STREAM, *filter(None, [self.classifier_stream_])]


def detect_speech(
    detector: SpeechDetector, audio: PreprocessedAudio, streams: Streams, is_single_phone: bool = False
) -> bool:
    """Return whether `audio`, whose streams are `streams`, reaches the threshold of `detector`.

    With `is_single_phone`, the classifier is skipped, because it takes a held "sssss" for a fan.
    """
    if not audio.chunk_count or compute_speech_probability(streams[PHONE_STREAM]) < detector.threshold_:
        return False
    if is_single_phone or not detector.classifier_stream_:
        return True
    return bool(streams[detector.classifier_stream_][:, 0].max() >= np.log(0.5))
