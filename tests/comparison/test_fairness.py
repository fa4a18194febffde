"""The ways in which a comparison could give a wrong conclusion."""

import csv
import os
import subprocess
import sys

import numpy as np
import pytest

from pyframe._utils.errors import UsageError
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin import Scorer
from pyframe.plugin.registry import Registry
from pyframe.training.model_settings import read_recipe_for_model
from tests.comparison.examples import TEST, TRAIN, compare, index_rows, read_rows, write_manifest

METRICS = ("FA", "FR", "F1", "EER", "AUC", "raw_EER", "raw_AUC")
PLUGIN_SOURCE = """
from pyframe.plugin import Scorer
from edited_intermediate import SIGN

class Signed(Scorer):
    def score(self, segments):
        return SIGN * segments.pooled("phones")[range(len(segments)), segments.phone]
"""


class Zeros(Scorer):
    def score(self, segments):
        return np.zeros(len(segments))


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    directory = tmp_path_factory.mktemp("exported")
    return compare(directory, scorers=["gop", "gmm"]), read_rows(directory / "segments.csv")


def write_scores(path, pairs):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("id", "score"), *pairs])
    return path


def test_the_floor_equals_a_scorer_of_zeros_even_under_its_name():
    results = index_rows(compare(scorers={"floor": Zeros()}))
    for protocol in ("others", "swaps"):
        floor, zeros = results[protocol, "(floor)"], results[protocol, "floor"]
        assert [floor[name] for name in METRICS] == [zeros[name] for name in METRICS]
        assert floor["raw_AUC"] == 0.5 and floor["supervision"] == "knows nothing"


def test_calibration_trials_are_training_speech(exported):
    speakers = {
        split: {row["speaker"] for row in exported[1] if row["split"] == split} for split in ("test", "calibration")
    }
    assert speakers == {"test": {e.speaker for e in TEST}, "calibration": {e.speaker for e in TRAIN}}
    calibration_rows = [row for row in exported[1] if row["split"] == "calibration"]
    assert {row["label"] for row in calibration_rows} == {"correct", "wrong"}
    assert all(row["raw_gop"] and bool(row["raw_gmm"]) == (row["fitting_speaker"] == "0") for row in calibration_rows)


@pytest.mark.parametrize("scorer", ["gop", "gmm"])
def test_raw_scores_passed_back_get_the_figures_of_their_scorer(exported, tmp_path, scorer):
    path = write_scores(tmp_path / "raw.csv", [(row["id"], row[f"raw_{scorer}"]) for row in exported[1]])
    comparison = compare(scorers=[scorer], scores={"outside": path})
    results = index_rows(comparison)
    assert not comparison.warnings
    for protocol in ("others", "swaps"):
        assert results[protocol, "outside"]["calibrated"]
        expected = [results[protocol, scorer][name] for name in METRICS]
        assert [results[protocol, "outside"][name] for name in METRICS] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("calibration_count", [0, 50])
def test_a_file_without_all_calibration_trials_is_compared_on_its_own_numbers(exported, tmp_path, calibration_count):
    row_count = sum(row["split"] == "test" for row in exported[1]) + calibration_count
    path = write_scores(tmp_path / "raw.csv", [(row["id"], row["raw_gop"]) for row in exported[1][:row_count]])
    comparison = compare(scores={"outside": path})
    outside, built_in = (index_rows(comparison)["swaps", name] for name in ("outside", "gop"))
    assert outside["AUC"] == outside["raw_AUC"] == built_in["raw_AUC"]
    assert outside["FA"] is None and not outside["calibrated"]
    assert "compared on its own numbers" in str(comparison)


def test_calibration_is_independent_of_the_test_scores(exported, tmp_path):
    def calibrate_first_trial(offset):
        first, *others = exported[1]
        pairs = [(row["id"], float(row["raw_gop"]) + offset * (row["split"] == "test")) for row in others]
        path = write_scores(tmp_path / "raw.csv", [(first["id"], first["raw_gop"]), *pairs])
        return compare(scores={"outside": path}).tables["segments"].to_columns()["score_outside"][:2]

    (first, second), (shifted_first, shifted_second) = calibrate_first_trial(0), calibrate_first_trial(-5)
    assert first == shifted_first and shifted_second < second


@pytest.mark.parametrize("in_process", [True, False])
def test_editing_a_helper_module_invalidates_the_cached_result(tmp_path, monkeypatch, in_process):
    plugin, helper = tmp_path / "signed.py", tmp_path / "edited_helper.py"
    plugin.write_text(f"{PLUGIN_SOURCE}# {tmp_path} {tmp_path.stat().st_mtime_ns}")
    (tmp_path / "edited_intermediate.py").write_text("from edited_helper import SIGN")
    monkeypatch.syspath_prepend(tmp_path)
    corpora = write_manifest(tmp_path / "train.jsonl", TRAIN), write_manifest(tmp_path / "test.jsonl", TEST)

    def measure_raw_auc(sign):
        helper.write_text(f"SIGN = {sign:+}")  # of equal length and time in seconds, which byte code cannot tell apart
        os.utime(helper, ns=(0, int(plugin.stat().st_mtime + 60) * 10**9 + sign + 1000))
        if in_process:
            return index_rows(compare(scorers=["Signed"], plugins=[plugin]))["others", "Signed"]["raw_AUC"]
        options = ["--model", "default", "--plugin", plugin, "--scorer", "Signed", "-o", tmp_path / "out"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        subprocess.run([sys.executable, "-m", "pyframe", "compare", *corpora, *options], env=environment, check=True)
        return float(read_rows(tmp_path / "out" / "results.csv")[0]["raw_AUC"])

    auc = measure_raw_auc(1)
    assert auc > 0.9 and measure_raw_auc(-1) == pytest.approx(1 - auc, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[feature]\nplugin = "mfcc"', r"\[feature\] plugin = 'mfcc' differs from the model's 'encoder'"),
        ('[feature]\nplugin = "encoder"\nlayers = [1]', r"\[feature\] layers = \[1\]"),
        ("[detectors.phones]\nwidth = 8\n[recognizer]", r"\[detectors.phones\] width = 8"),
        (
            '[detectors.phones]\n[detectors.more]\nplugin = "phones"\n[recognizer]',
            "'more', which the model default lacks",
        ),
        ("[training]\nvariations = 0", r"\[training\] variations = 0"),
        ("[training]\nheld_out = 0.5", r"\[training\] held_out = 0.5"),
    ],
)
def test_a_setting_that_the_model_overrides_is_an_error(tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(UsageError, match=f"{message}.*no effect"):
        compare(recipe=tmp_path / "recipe.toml")


def test_another_language_beside_a_model_is_an_error(tmp_path):
    checkpoint = ModelCheckpoint.read("default")
    checkpoint.write(tmp_path / "model")
    (tmp_path / "recipe.toml").write_text('language = "model/language"')
    assert read_recipe_for_model(tmp_path / "recipe.toml", checkpoint, Registry()).language
    substitutions = tmp_path / "model" / "language" / "substitutions.toml"
    substitutions.write_text("")
    with pytest.raises(UsageError, match=r"language = .* differs from the model's"):
        read_recipe_for_model(tmp_path / "recipe.toml", checkpoint, Registry())


def test_settings_that_agree_with_the_model_or_affect_fitting_are_accepted(tmp_path):
    checkpoint = ModelCheckpoint.read("default")
    text = '[feature]\nplugin = "encoder"\n[detectors.phones]\n[recognizer]\n[scorers.gop]\n[training]\nbudget = 3'
    (tmp_path / "recipe.toml").write_text(text)
    recipe = read_recipe_for_model(tmp_path / "recipe.toml", checkpoint, Registry())
    assert recipe.training.budget == 3 and recipe.training.variations == checkpoint.recipe.training.variations
    assert (recipe.features, recipe.detectors) == (checkpoint.recipe.features, checkpoint.recipe.detectors)
