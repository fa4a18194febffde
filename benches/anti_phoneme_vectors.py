"""The recipe gosztolya2009 on AN4, with segment sampling and counter-examples on three more kinds of segment vector.

They are boundary vectors of the MFCCs, and the two that do best in assessment: the square roots of the pooled phone
posteriors, and the `distance` scorer's encoder features, whitened within the phones. It uses one seed and fewer
tuning trials than the recipe.
"""

import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tomli_w
from common import build_parser

import pyframe
from pyframe.builtin.scorers.discriminators import CounterExampleScorer, SegmentSamplingScorer
from pyframe.comparison import recognition_contest
from pyframe.estimators.prototypes import fit_projection
from pyframe.plugin.recipe import RECIPE_DIRECTORY

#: As in the `distance` scorer.
DIMENSION_COUNT, SHRINKAGE = 64, 4.0
#: `compare` sweeps the first counter-example model, so that one gets the first of its default pairs only.
MODELS = {
    "segment-sampling-mfcc-boundaries": {"plugin": "segment-sampling", "stream": "features", "epochs": 6},
    "counter-example-mfcc-boundaries": {"plugin": "counter-example", "dist": [12.0], "curv": [0.1]},
    "segment-sampling-posteriors": {"plugin": "PosteriorSampling", "epochs": 6},
    "counter-example-posteriors": {
        "plugin": "counter-example",
        "stream": "phones",
        "vectors": "posteriors",
        "dimensions": 40,
    },
    "segment-sampling-whitened": {
        "plugin": "WhitenedSampling",
        "stream": "encoder",
        "vectors": "segments",
        "epochs": 6,
    },
    "counter-example-whitened": {"plugin": "WhitenedCounterExamples", "stream": "encoder", "dimensions": 64},
}


def fit_whitening(segments):
    """An anti-phoneme model gets no labels, so the classes are the phone detector's."""
    sample = segments[:: len(segments) // 6000 + 1]
    return fit_projection(sample.pooled("encoder"), sample.pooled("phones").argmax(axis=1), DIMENSION_COUNT, SHRINKAGE)


def extract_whitened_vectors(segments, origin, projection):
    vectors = segments.compact_stream("encoder", lambda rows: (rows - origin) @ projection.T).pooled("encoder")
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@dataclass(kw_only=True)
class PosteriorSampling(SegmentSamplingScorer):
    def _extract_vectors(self, segments):
        return CounterExampleScorer(vectors="posteriors").extract_vectors(segments)[0]


@dataclass(kw_only=True)
class WhitenedSampling(SegmentSamplingScorer):
    def fit(self, segments):
        self.whitening_ = fit_whitening(segments)
        return super().fit(segments)

    def _extract_vectors(self, segments):
        return extract_whitened_vectors(segments, *self.whitening_)


@dataclass(kw_only=True)
class WhitenedCounterExamples(CounterExampleScorer):
    def fit_vectors(self, segments):
        self.whitening_ = fit_whitening(segments)

    def extract_vectors(self, segments):
        return extract_whitened_vectors(segments, *self.whitening_), np.arange(len(segments))


if __name__ == "__main__":
    options = build_parser(__doc__)
    options.add_argument("--output", "-o", type=Path, help="a directory for the comparison's tables")
    arguments = options.parse_args()
    recipe = tomllib.loads((RECIPE_DIRECTORY / "gosztolya2009.toml").read_text("utf-8"))
    recipe["features"] = {"encoder": {"plugin": "encoder", "model": "openai/whisper-base", "layers": [4, 6]}}
    recipe["anti_phonemes"], recipe["recognizer"]["trials"] = MODELS, 4 if arguments.quick else 16
    recognition_contest.SEED_COUNT = 1
    train, test = (
        pyframe.read_corpus(f"{arguments.corpora / 'an4'}:{split}")[:: 10 if arguments.quick else 1]
        for split in ("train", "test")
    )
    plugins = {plugin.__name__: plugin for plugin in (PosteriorSampling, WhitenedSampling, WhitenedCounterExamples)}
    with tempfile.TemporaryDirectory() as directory:
        (recipe_path := Path(directory) / "recipe.toml").write_text(tomli_w.dumps(recipe), "utf-8")
        print(pyframe.compare(train, test, arguments.output, task="recognize", recipe=recipe_path, plugins=plugins))
