"""Seeds, folds, groups, grids, and features, detectors and raters side by side."""

import json
import shlex
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import mean_squared_error, roc_auc_score

import pyframe
from pyframe.cli.compare import _parse_values
from pyframe.comparison.groups import group_recordings
from pyframe.plugin import Detector, Rater, Ratings
from tests.comparison.examples import EXAMPLES, TEST, TRAIN, compare, index_rows, read_rows, write_manifest

GRID_PLUGIN_SOURCE = """
from pathlib import Path
from pyframe.plugin import Scorer

class Scaled(Scorer):
    def __init__(self, sign=1, unused="a"):
        self.sign, self.unused = sign, unused

    def fit(self, segments):
        with Path(__file__).with_suffix(".log").open("a") as log:
            log.write(f"{self.sign} ")
        return self

    def score(self, segments):
        return self.sign * segments.pooled("phones")[range(len(segments)), segments.phone]
"""


class NearestMean(Detector):
    def fit(self, data):
        frames, labels = np.concatenate(list(data.frames), dtype=np.float32), np.concatenate(data.labels)[:: data.hop]
        self.names_, self.std_ = list(data.phone_set.names), frames.std(axis=0) + 1e-3
        sums = np.array([frames[labels == phone].sum(axis=0) for phone in range(len(self.names_))])
        self.means_ = sums / (np.bincount(labels[labels >= 0], minlength=len(sums))[:, None] + 1e-3)
        return self

    def predict(self, frames):
        logits = -0.1 * (((frames[:, None] - self.means_) / self.std_) ** 2).sum(axis=2)
        return (logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)).astype(np.float32)


class DurationRater(Rater):
    def fit(self, utterances, ratings):
        return self

    def predict(self, utterance):
        return Ratings(2 * utterance.scores, utterance={"fluency": len(utterance.segments) / 4})


def test_several_seeds_give_the_mean_and_spread_of_single_runs():
    comparison = compare(seeds=[0, 3])
    aucs = [index_rows(compare(seed=seed))["swaps", "gop"]["AUC"] for seed in (0, 3)]
    row = index_rows(comparison)["swaps", "gop"]
    assert aucs[0] != aucs[1]
    assert [row["AUC"], row["AUC_sd"]] == pytest.approx([np.mean(aucs), np.std(aucs, ddof=1)], abs=2e-6)
    by_seed = comparison.tables["seeds"].to_records()
    assert [row["AUC"] for row in by_seed if (row["protocol"], row["scorer"]) == ("swaps", "gop")] == aucs


def test_cross_validation_tests_each_speaker_once_and_never_calibrates_on_them(tmp_path, run_cli):
    corpus, output_directory = write_manifest(tmp_path / "all.jsonl", EXAMPLES), tmp_path / "out"
    command = ["compare", corpus, "--folds", 2, "--model", "default", "--scorer", "gop", "-o", output_directory]
    assert run_cli(*command)[0] == 0
    segments = read_rows(output_directory / "segments.csv")
    assert len({row["id"] for row in segments}) == len(segments)
    assert {row["recording"] for row in segments if row["split"] == "test"} == {entry.id for entry in EXAMPLES}
    first, second = ({row["speaker"] for row in segments if row["id"].startswith(f"calibration-{i}/")} for i in (1, 2))
    assert len(first) == len(second) == 2 and not first & second
    # A speaker's scores are those of an ordinary comparison whose TRAIN is the other fold.
    train, test = ([entry for entry in EXAMPLES if entry.speaker in speakers] for speakers in (first, second))
    expected = [
        row["score_gop"] for row in compare(None, train, test).tables["segments"].to_records() if row["split"] == "test"
    ]
    assert [
        float(row["score_gop"]) for row in segments if row["split"] == "test" and row["speaker"] in second
    ] == expected
    trials = [row for row in segments if "swaps" in row["protocols"]]
    auc = roc_auc_score([row["label"] == "correct" for row in trials], [float(row["score_gop"]) for row in trials])
    assert float(read_rows(output_directory / "results.csv")[2]["AUC"]) == pytest.approx(auc, abs=1e-6)
    scores = {row["id"]: row["raw_gop"] for row in segments}
    (tmp_path / "raw.csv").write_text("id,score\n" + "".join(f"{key},{value}\n" for key, value in scores.items()))
    results = index_rows(compare(None, EXAMPLES, None, folds=2, scores={"outside": tmp_path / "raw.csv"}))
    assert results["swaps", "outside"]["AUC"] == results["swaps", "gop"]["AUC"]


def test_figures_by_group_are_those_of_its_recordings():
    sites = ["a_b"] * 7 + ["c&d|e"] * 4 + [""]
    test = [replace(entry, metadata={"site": site} if site else {}) for entry, site in zip(TEST, sites, strict=True)]
    comparison = compare(test=test, group_by=["site"])
    rows = comparison.tables["results-by-group"].to_records()
    rows = [row for row in rows if (row["protocol"], row["scorer"]) == ("swaps", "gop")]
    assert [(row["group"], row["speakers"]) for row in rows] == [("a_b", 7), ("c&d|e", 4), ("unknown", 1)]
    assert [row["AUC_low"] is not None for row in rows] == [True, False, False]
    ids = {entry.id for entry in test[7:11]}
    trials = [
        t for t in comparison.tables["segments"].to_records() if t["recording"] in ids and "swaps" in t["protocols"]
    ]
    expected = roc_auc_score([t["label"] == "correct" for t in trials], [t["score_gop"] for t in trials])
    assert rows[1]["AUC"] == pytest.approx(expected, abs=1e-6)


def test_age_bands_include_their_lower_bound():
    entries = [replace(TEST[0], age=age) for age in (7.9, 8, 12, None)]
    groups = {name: mask.nonzero()[0].tolist() for name, mask in group_recordings(entries, "age:12,8").items()}
    assert groups == {"under 8": [0], "8 to under 12": [1], "12 and over": [2], "unknown": [3]}
    assert list(group_recordings(entries, "age")) == ["6 to under 13", "unknown"]


def test_a_grid_fits_each_variant_once_and_its_command_repeats_it(tmp_path, run_cli):
    plugin, output_directory = tmp_path / "scaled.py", tmp_path / "out"
    plugin.write_text(f"{GRID_PLUGIN_SOURCE}# {tmp_path} {tmp_path.stat().st_mtime_ns}")
    corpora = write_manifest(tmp_path / "train.jsonl", TRAIN), write_manifest(tmp_path / "test.jsonl", TEST)
    options = ["--model", "default", "--plugin", plugin, "--scorer", "gop", "--scorer", "Scaled", "--seeds", "0,"]
    options += ["--grid", "scorers.Scaled.sign=1,-1", "--grid", "scorers.Scaled.unused=a,b c", "--group-by", "speaker"]
    status, printed, _ = run_cli("compare", *corpora, *options, "-o", output_directory)
    assert status == 0 and "Scaled (sign=1, unused=a) and Scaled (sign=1, unused=b c) give identical scores" in printed
    record = json.loads((output_directory / "comparison.json").read_text())
    rows = [row for row in record["results"] if row["protocol"] == "others"]
    assert [row["scorers.Scaled.sign"] for row in rows] == [None, "1", "1", "-1", "-1", None]
    assert rows[1]["raw_AUC"] == pytest.approx(1 - rows[3]["raw_AUC"], abs=1e-5)
    run_cli(*shlex.split(record["command"])[1:])
    assert json.loads((output_directory / "comparison.json").read_text()) == record
    assert plugin.with_suffix(".log").read_text() == "1 1 -1 -1 "


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,3", [1, 3]),
        ("[1,2],[3]", [[1, 2], [3]]),
        ("phones, 0.5,True", ["phones", 0.5, True]),
        ('"a,b",false', ["a,b", False]),
    ],
)
def test_grid_values_are_toml_or_bare_text(text, expected):
    assert _parse_values(text) == expected


def test_features_and_detectors_side_by_side_equal_separate_runs(tmp_path):
    def write_recipe(feature):
        (path := tmp_path / f"{feature}.toml").write_text(
            f'[feature]\nplugin = "{feature}"\n[detectors.phones]\n[scorers.gop]'
        )
        return path

    settings = {"model": None, "detectors": {"means": NearestMean()}}
    comparison = compare(recipe=write_recipe("mfcc"), features=["mfcc", "fbank"], **settings)
    results = index_rows(comparison)
    names = [
        f"{name} (feature={feature}, detector=means)" for name in ("gop", "floor") for feature in ("mfcc", "fbank")
    ]
    assert [name for protocol, name in results if protocol == "swaps"] == names
    separate = index_rows(compare(recipe=write_recipe("fbank"), **settings))["swaps", "gop (detector=means)"]
    assert separate["AUC"] == results["swaps", names[1]]["AUC"] != results["swaps", names[0]]["AUC"]
    assert f"raw_{names[1]}" in comparison.tables["segments-2"].columns


def test_a_raters_own_aspects_replace_the_mean_of_its_phones(corpora):
    learners = pyframe.read_corpus(f"{corpora}/speechocean762:test")
    train, test = learners[:160:4], [entry for entry in learners[200:] if entry.sentence_scores][::10]
    comparison = compare(None, train, test, raters={"duration": DurationRater()})
    rows = {(row["aspect"], row["scorer"]): row for row in comparison.tables["sentences"].to_records()}
    sources = [
        rows[key]["predicted_by"] for key in [("fluency", "duration"), ("total", "duration"), ("fluency", "gop")]
    ]
    assert sources == ["rater", "mean of phones", "mean of phones"]
    human_scores = [entry.sentence_scores["fluency"] for entry in test]
    predictions = [min(sum(map(len, entry.marks)) / 4, 10) for entry in test]
    assert rows["fluency", "duration"]["PCC"] == pytest.approx(pearsonr(human_scores, predictions)[0], abs=1e-6)
    assert rows["fluency", "duration"]["MSE"] == pytest.approx(mean_squared_error(human_scores, predictions), abs=1e-6)
