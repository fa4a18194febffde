"""The built-in plugins. They register as any other package's do, and use only `pyframe.plugin` and the estimators."""

from collections.abc import Mapping
from typing import Any

from pyframe.builtin.detectors.convolutional import AttributeDetector, PhoneDetector, SequenceDetector
from pyframe.builtin.detectors.prototypes import PrototypeDetector
from pyframe.builtin.detectors.shahin import AttributeBank, StackedPhones
from pyframe.builtin.detectors.speech import SpeechClassifier
from pyframe.builtin.features.pitch import PitchFeature
from pyframe.builtin.features.speaker import SpeakerEmbedding
from pyframe.builtin.features.spectra import Fbank, Mfcc
from pyframe.builtin.features.tuned import TunedEncoder
from pyframe.builtin.features.whisper import WhisperEncoder
from pyframe.builtin.raters.aspects import AspectRater
from pyframe.builtin.raters.ensemble import EnsembleRater
from pyframe.builtin.scorers.ctc_gop import CtcGopScorer
from pyframe.builtin.scorers.densities import GaussianMixtureScorer, SupportVectorScorer
from pyframe.builtin.scorers.discriminators import CounterExampleScorer, SegmentSamplingScorer
from pyframe.builtin.scorers.distance import DistanceScorer
from pyframe.builtin.scorers.fusion import FusionScorer
from pyframe.builtin.scorers.phone_loop import PhoneLoopScorer
from pyframe.builtin.scorers.posteriors import ContrastScorer, GopScorer
from pyframe.plugin import hookimpl


@hookimpl
def pyframe_features() -> Mapping[str, Any]:
    return {
        "fbank": Fbank,
        "mfcc": Mfcc,
        "pitch": PitchFeature,
        "encoder": WhisperEncoder,
        "tuned-encoder": TunedEncoder,
        "speaker": SpeakerEmbedding,
    }


@hookimpl
def pyframe_detectors() -> Mapping[str, Any]:
    return {
        "phones": PhoneDetector,
        "sequence": SequenceDetector,
        "attributes": AttributeDetector,
        "prototypes": PrototypeDetector,
        "speech": SpeechClassifier,
        "stacked-phones": StackedPhones,
        "attribute-bank": AttributeBank,
    }


@hookimpl
def pyframe_scorers() -> Mapping[str, Any]:
    return {
        "default": ContrastScorer,
        "fusion": FusionScorer,
        "gop": GopScorer,
        "ctc-gop": CtcGopScorer,
        "phone-loop": PhoneLoopScorer,
        "distance": DistanceScorer,
        "ocsvm": SupportVectorScorer,
        "gmm": GaussianMixtureScorer,
        "counter-example": CounterExampleScorer,
        "segment-sampling": SegmentSamplingScorer,
    }


@hookimpl
def pyframe_raters() -> Mapping[str, Any]:
    return {"rating": EnsembleRater, "aspects": AspectRater}
