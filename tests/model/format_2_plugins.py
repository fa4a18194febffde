"""Third-party scorers and inputs that use only the public API, so that commit c050f08 can run them too.

With that commit on `PYTHONPATH`, this script writes `models/format-2-plugins/`:

    python tests/model/format_2_plugins.py
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import pyframe
from pyframe.plugin import EstimatorScorer, OneClassScorer, Segments

MODELS = Path(__file__).parents[1] / "models"
FIXTURES = MODELS / "format-2-plugins"
#: The settings of each anti-phoneme model, under the names of c050f08. They keep the files small.
ANTI_PHONEME_SETTINGS = {
    "segment-sampling": {"hidden": 3, "epochs": 1, "slack": 0, "strays": 1},
    "counter-example": {"hidden": 3, "epochs": 1, "dimensions": 2, "dist": [1.5], "most_vectors": 60, "strongest": 2},
    "gmm": {"components": [2]},
    "ocsvm": {"most_vectors": 40},
    "nearest": {},
    "pca": {},
}


class NearestScorer(OneClassScorer):
    """Its model has a key that format 3 renamed in pyframe's own states, and that must be kept here."""

    def fit_model(self, vectors):
        return {"examples": vectors[:2].astype(np.float32), "deviation": float(vectors.std()) + 1}

    def score_model(self, model, vectors):
        return -cdist(vectors, model["examples"]).min(axis=1) / model["deviation"]


def create_plugins():
    return {"nearest": NearestScorer(stream="phones"), "pca": EstimatorScorer(PCA(1), stream="phones")}


def make_recording(index):
    """Synthetic frames of width 3 that are nearly constant within each of 30 segments, and the segment boundaries."""
    lengths = 5 + (np.arange(30) * 7 + index) % 6
    frames = np.repeat(3 * np.eye(3)[(np.arange(30) + index) % 3], lengths, axis=0)
    return frames + 0.3 * np.sin(np.arange(frames.size) ** 2 + index).reshape(frames.shape), np.cumsum([0, *lengths])


def score_spans(model):
    """The log probabilities of four whole segments, then of four pairs of segments."""
    frames, boundaries = make_recording(99)
    return model.log_probability(frames, np.tile(boundaries[:4], 2), np.r_[boundaries[1:5], boundaries[2:6]]).tolist()


def score_pattern(scorer, phone_set):
    """The raw scores of one segment of each phone, over fixed log posteriors."""
    phone = np.arange(1, len(phone_set))
    logits = 3 * np.sin(np.outer(np.arange(1, 4 * len(phone_set)), np.sqrt(np.arange(len(phone_set)) + 1)))
    streams = {"phones": np.float32(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))}
    zeros = np.zeros_like(phone)
    return scorer.score(Segments(streams, phone_set, 3 * phone, 3 * phone + 4, phone * scorer.per_phone, zeros, zeros))


def write_anti_phoneme_models():
    expected, recordings = {}, list(zip(*map(make_recording, range(8)), strict=True))
    for name, settings in ANTI_PHONEME_SETTINGS.items():
        model = pyframe.fit_anti_phoneme(*recordings, name, plugins=create_plugins(), **settings)
        model.save(FIXTURES / f"{name}.safetensors")
        expected[name] = score_spans(model)
    return expected


def write_model_additions():
    """Add the third-party scorers to `models/format-2`, and keep only the files that it does not have."""
    base, audio = MODELS / "format-2", MODELS.parents[1] / "examples" / "rabbit.wav"
    # Five copies give /r/ a model of its own. The other phones share one.
    corpus = [pyframe.Utterance(f"copy-{index}", audio, "the red rabbit runs fast") for index in range(5)]
    with tempfile.TemporaryDirectory() as directory:
        model = pyframe.train(corpus, directory, model=base, scorers=create_plugins())
        for file in filter(Path.is_file, Path(directory).rglob("*")):
            name = file.relative_to(directory)
            if name == Path("model.json") or not (base / name).exists():
                (FIXTURES / "model" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(file, FIXTURES / "model" / name)
    return {
        f"{role}/{name}": score_pattern(model.stored.plugin(f"{role}/{name}", model.registry), model.language.phones)
        for role in ("scorers", "anti_phonemes")
        for name in create_plugins()
    }


if __name__ == "__main__":
    FIXTURES.mkdir(exist_ok=True)
    lines = (
        f" {json.dumps(name)}: {json.dumps([float(f'{value:.6g}') for value in values])}"
        for name, values in (write_anti_phoneme_models() | write_model_additions()).items()
    )
    (FIXTURES / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
