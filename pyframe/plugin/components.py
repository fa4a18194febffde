"""Identifiers of the components of a model."""

from enum import StrEnum
from typing import NamedTuple

from pyframe.plugin.streams import MAIN_FEATURE_STREAM


class Role(StrEnum):
    """What a component does. The value names its recipe table, and its file or directory in a model."""

    FEATURE = "features"
    DETECTOR = "detectors"
    SCORER = "scorers"
    RATER = "raters"
    ANTI_PHONEME = "anti_phonemes"
    SCORE_CALIBRATION = "calibrations"
    RATING_CALIBRATION = "rating_calibrations"
    ANTI_PHONEME_CALIBRATION = "anti_phoneme_calibrations"
    SPEECH_DETECTOR = "speech_detector"
    VERIFIER = "verifier"
    STRESS_MODEL = "stress_model"
    DIARIZER = "diarizer"
    RECOGNIZER = "recognizer"
    WORD_CONFIDENCE = "word_confidence"


#: The kind of plugin that fills each role. The other roles are the framework's own.
PLUGIN_KINDS = {
    Role.FEATURE: "feature",
    Role.DETECTOR: "detector",
    Role.SCORER: "scorer",
    Role.RATER: "rater",
    Role.ANTI_PHONEME: "scorer",
}


class ComponentId(NamedTuple):
    """One component: its `role`, and its `name` where a model may have several of that role."""

    role: Role
    name: str = ""

    @property
    def path(self) -> str:
        """Its key in `model.json`, and its file's path without the suffix, such as `scorers/gop`."""
        if self == MAIN_FEATURE:
            return "feature"
        return f"{self.role}/{self.name}" if self.name else str(self.role)


#: The component of a recipe's `[feature]` table.
MAIN_FEATURE = ComponentId(Role.FEATURE, MAIN_FEATURE_STREAM)
