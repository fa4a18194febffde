"""From audio to streams, and whether they hold speech."""

from pyframe.frontend.speech_detection import SpeechDetector, compute_speech_probability, detect_speech
from pyframe.frontend.streams import Frontend, compute_streams, extract_frames

__all__ = [
    "Frontend",
    "SpeechDetector",
    "compute_speech_probability",
    "compute_streams",
    "detect_speech",
    "extract_frames",
]
