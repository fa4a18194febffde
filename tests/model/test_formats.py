"""Pins what every saved component of each released format computes, on fixed inputs, against that format's release.

No input depends on alignment, on speech detection or on another component, so changes to those stages never need to
change `models/*.json`. Format 1 is commit 7c7c5ba, and format 2 is c050f08, whose shipped model is pinned too. Each
release computed its own pins, with the version of this script that commit 6454667 has as `tests/test_model_formats.py`.
The pins keep the paths of their format. To pin the current format:

    python -m tests.model.test_formats MODEL_DIRECTORY
"""

import io
import json
import subprocess
import sys
import tarfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import soundfile

import pyframe
from pyframe.estimators.mlp import predict_ensemble
from pyframe.plugin import MAX_PHONE_RATING
from pyframe.plugin.components import MAIN_FEATURE, ComponentId, Role
from pyframe.plugin.segments import Segments
from pyframe.recognition.acoustics import AcousticModel, Weights

ROOT = Path(__file__).parents[2]
MODELS = ROOT / "tests" / "models"
RABBIT = ROOT / "examples" / "rabbit.wav", "the red rabbit runs fast"
TICK_COUNT, SAMPLE_COUNT = 240, 16
WEIGHT_NAMES = ["lm_weight", "insertion_penalty", "anti_phoneme", "phone_bonus", "segment", "prior", "duration"]
WEIGHT_NAMES += ["frames", "pause", "sequence"]


def make_pattern(row_count, column_count):
    """Values in [-1, 1] that, unlike a random generator's, do not depend on NumPy's version."""
    rows, columns = np.ogrid[1 : row_count + 1, 1 : column_count + 1]
    return np.sin(0.11 * rows * np.sqrt(columns) + columns**2).astype(np.float32)


def make_segments(phone_set, widths):
    """One segment of each phone. Its phone has the highest posterior in two segments of three."""
    phone = np.arange(1, len(phone_set))
    start = 6 * np.arange(len(phone))
    streams = {name: 3 * make_pattern(TICK_COUNT, width) for name, width in widths.items()}
    if "attributes" in streams:
        streams["attributes"] /= 6  # further from the training data, an RBF kernel is 0 and pins nothing
    for index in np.flatnonzero(phone % 3):
        streams["phones"][start[index] : start[index] + 6, phone[index]] += 9
    for name in widths.keys() - {"features"}:
        logits = streams[name]
        total = np.logaddexp(0, logits) if name == "attributes" else np.logaddexp.reduce(logits, axis=1)[:, None]
        streams[name] = logits - total
    zeros = np.zeros_like(phone)
    return Segments(streams, phone_set, start, start + 2 + phone % 9, phone, zeros, zeros)


def make_network_inputs(ensemble):
    return ensemble["mean"] + ensemble["std"] * make_pattern(40, len(ensemble["mean"]))


def list_weights(saved):
    weights = asdict(Weights(**saved))
    return [weights[name] for name in WEIGHT_NAMES]


def compute_outputs(model):
    """Each component's outputs, under its path in format 2 and a suffix."""
    checkpoint, recipe, phone_set = model.checkpoint, model.checkpoint.recipe, model.language.phones

    def load_plugin(role, name):
        return checkpoint.load_plugin(ComponentId(role, name), model.registry)

    audio = soundfile.read(RABBIT[0], dtype="float32")[0][:25600]
    features = load_plugin(*MAIN_FEATURE).extract(audio)
    outputs, widths = {"feature": features}, {"features": features.shape[1]}
    for name in recipe.detectors:
        posteriors = load_plugin(Role.DETECTOR, name).predict(make_pattern(40, features.shape[1]))
        outputs[f"detectors/{name}"], widths[name] = posteriors, posteriors.shape[1]
    segments = make_segments(phone_set, widths)
    for name in recipe.scorers:
        _, scorer, calibration = checkpoint.load_scorer(name, model.registry)
        outputs[f"scorers/{name}"] = scorer.score(segments)
        outputs[f"calibrations/{name}"] = calibration.transform(np.linspace(-30, 10, len(segments)), segments.phone)
    candidates = segments.remove_prompt()
    for name in recipe.anti_phonemes:
        anti_phoneme = model.recognizer.get_anti_phoneme(name)
        outputs[f"anti_phonemes/{name}"] = anti_phoneme.scorer.score(candidates)
        outputs[f"phone_odds/{name}"] = anti_phoneme.calibrator.transform(np.sinh(np.linspace(-6, 4, 40)))
        outputs[f"phone_odds/{name} weights"] = list_weights(anti_phoneme.calibrator.weights_)
    acoustic_model = checkpoint.restore(ComponentId(Role.RECOGNIZER), AcousticModel(recipe.recognizer))
    outputs["recognizer"] = acoustic_model.classify_segments(candidates)
    outputs["recognizer weights"] = list_weights(acoustic_model.weights_)
    outputs["recognizer durations"] = [acoustic_model.duration_mean_, acoustic_model.duration_std_]
    outputs["recognizer priors"] = acoustic_model.log_prior_
    ensemble = model.assessor.verifier.ensemble_
    outputs["matcher"] = predict_ensemble(ensemble, make_network_inputs(ensemble))[:, 0]
    outputs["matcher threshold"] = [model.assessor.speech_detector.threshold_]
    if model.raters:
        _, rater, calibration, _ = model.configure_scoring().rater
        deficits = predict_ensemble(rater.ensemble_, make_network_inputs(rater.ensemble_))[:, 0]
        outputs["rater"] = np.clip(MAX_PHONE_RATING + deficits, 0, MAX_PHONE_RATING)
        outputs["rater unclipped"] = deficits
        outputs["rater threshold"] = [calibration.sure_threshold_]
    return outputs


def summarize_model(directory):
    """Evenly spaced samples of each output, its shape and its mean, and some pronunciations."""
    model = pyframe.load(directory)
    summary = {}
    for name, output in compute_outputs(model).items():
        values = np.asarray(output, float)
        samples = values.ravel()[np.unique(np.linspace(0, values.size - 1, SAMPLE_COUNT).astype(int))]
        summary[name] = {"shape": list(values.shape), "values": [float(f"{x:.6g}") for x in (values.mean(), *samples)]}
    language, spell = model.checkpoint.language, model.language.phones.spell
    summary["lexicon"] = {word: list(map(spell, language._lexicon.get(word))) for word in RABBIT[1].split()}
    summary["g2p"] = {word: spell(language._guesser.guess(word)) for word in ("frabbit", "strun", "heffit")}
    return summary


def extract_shipped_model(commit, directory):
    archive = subprocess.run(["git", "archive", f"{commit}:pyframe/default_model"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks commit {commit}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(directory)
    return directory


@pytest.fixture(scope="module", params=["format-1", "format-2", "format-2-shipped"])
def released_model(request, tmp_path_factory):
    directory = MODELS / request.param
    if request.param == "format-2-shipped":
        directory = extract_shipped_model("c050f08", tmp_path_factory.mktemp("shipped"))
    return directory, json.loads((MODELS / f"{request.param}.json").read_text())


def assert_same_outputs(directory, expected):
    actual = summarize_model(directory)
    assert actual.keys() == expected.keys()
    assert [actual[name] for name in ("lexicon", "g2p")] == [expected[name] for name in ("lexicon", "g2p")]
    for name in expected.keys() - {"lexicon", "g2p"}:
        # In an int8 graph, a last-bit difference between processors can move an input by a quantisation step.
        is_int8 = name.startswith("detectors/") or (name == "feature" and expected[name]["shape"][1] == 1024)
        tolerance = 0.1 if is_int8 else 1e-3 if name == "feature" else 1e-4
        assert actual[name]["shape"] == expected[name]["shape"], name
        np.testing.assert_allclose(actual[name]["values"], expected[name]["values"], 1e-4, tolerance, err_msg=name)


def test_every_component_matches_the_pins_of_its_release(released_model):
    directory, expected = released_model
    assert {path.relative_to(directory).with_suffix("").as_posix() for path in directory.rglob("*.safetensors")} == {
        name.split()[0].replace("g2p", "language/guesser") for name in expected if name != "lexicon"
    }
    assert_same_outputs(directory, expected)


def test_components_are_unchanged_by_saving_in_the_current_format(released_model, tmp_path):
    directory, expected = released_model
    pyframe.load(directory).checkpoint.write(tmp_path / "model")
    assert_same_outputs(tmp_path / "model", expected)


def test_every_scorer_and_the_recognizer_run_in_the_current_pipeline(released_model):
    model = pyframe.load(released_model[0])
    for scorer in model.scorers:
        assert [word.text for word in model.score(*RABBIT, scorer=scorer).words] == RABBIT[1].split()
    assert model.recognize(RABBIT[0], RABBIT[1].split()).text.endswith("runs fast")


def test_first_shipped_model_of_format_3_scores_as_in_its_own_commit(tmp_path):
    """Its default scorer reads a whole prompt, so these pins are of the pipeline, on a clear recording."""
    model = pyframe.load(extract_shipped_model("11b5cac", tmp_path))
    expected = json.loads((MODELS / "format-3-shipped.json").read_text())
    for scorer in model.scorers:
        result = model.score(RABBIT[0].with_name("wabbit.wav"), RABBIT[1], scorer=scorer)
        assert [phone.score for phone in result.phones] == pytest.approx(expected[scorer], abs=0.05), scorer
    assert [phone.rating for phone in result.phones] == pytest.approx(expected["rating"], abs=0.1)
    assert result.aspect_scores is None and model.recognize(RABBIT[0], RABBIT[1].split()).text == RABBIT[1]


if __name__ == "__main__":
    lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in summarize_model(sys.argv[1]).items())
    print("{\n" + ",\n".join(lines) + "\n}")
