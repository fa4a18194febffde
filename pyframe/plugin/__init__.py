"""Everything that a plugin needs from pyframe. The built-in plugins use nothing else, apart from the estimators."""

from pyframe._utils.cache import cache_folder, cached_bytes, cached_file, digest, hash_file
from pyframe._utils.clock import RATE, SAMPLES_PER_TICK
from pyframe._utils.errors import ModelError, UsageError
from pyframe._utils.progress import track
from pyframe._utils.spans import find_runs
from pyframe.language import SILENCE, PhoneSet
from pyframe.plugin.context import Context
from pyframe.plugin.hooks import hookimpl
from pyframe.plugin.interfaces import (
    UNLABELLED,
    AlignedFrames,
    Alternatives,
    Detector,
    Feature,
    Rater,
    ScoredUtterance,
    Scorer,
)
from pyframe.plugin.one_class import EstimatorScorer, OneClassScorer
from pyframe.plugin.segments import Segments
from pyframe.plugin.speaker_feature import SpeakerFeature
from pyframe.plugin.trainable_feature import AlignedAudio, TrainableFeature
from pyframe.records.alignment import MIN_OTHER_SPEECH_TICKS, PhoneAlignment
from pyframe.records.prosody import PITCH_STREAM, Phrasing, StressEstimate
from pyframe.records.ratings import MAX_ASPECT_SCORE, MAX_PHONE_RATING, Ratings

__all__ = [
    "MAX_ASPECT_SCORE",
    "MAX_PHONE_RATING",
    "MIN_OTHER_SPEECH_TICKS",
    "PITCH_STREAM",
    "RATE",
    "SAMPLES_PER_TICK",
    "SILENCE",
    "UNLABELLED",
    "AlignedAudio",
    "AlignedFrames",
    "Alternatives",
    "Context",
    "Detector",
    "EstimatorScorer",
    "Feature",
    "ModelError",
    "OneClassScorer",
    "PhoneAlignment",
    "PhoneSet",
    "Phrasing",
    "Rater",
    "Ratings",
    "ScoredUtterance",
    "Scorer",
    "Segments",
    "SpeakerFeature",
    "StressEstimate",
    "TrainableFeature",
    "UsageError",
    "cache_folder",
    "cached_bytes",
    "cached_file",
    "digest",
    "find_runs",
    "hash_file",
    "hookimpl",
    "track",
]
