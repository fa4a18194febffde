"""The task `recognize` of `compare`."""

import csv
from pathlib import Path

import jiwer
import pytest

import pyframe
from pyframe import UsageError
from tests.recognition.inputs import MANIFEST, write_file

SEGMENTS_ALONE = """
[recognizer]
frames = false
hidden = 40
trials = 4
[anti_phonemes.segment-sampling]
epochs = 2
[anti_phonemes.counter-example]
top_k = 2
dist = [1.0, 3.0]
curv = [0.0]
"""


def test_comparison_word_errors_match_jiwer(corpora, tmp_path):
    train, test = (
        pyframe.read_corpus(f"{corpora / 'an4'}:{split}")[::step] for split, step in (("train", 20), ("test", 8))
    )
    recipe = write_file(tmp_path / "small.toml", SEGMENTS_ALONE)
    scorers = ["segment-sampling", "counter-example"]
    settings = {"task": "recognize", "model": "default", "recipe": recipe, "scorers": scorers}
    comparison = pyframe.compare(train, test, tmp_path / "out", **settings)
    results = {row["anti-phoneme"]: row for row in comparison.tables["results"].to_records()}
    with (tmp_path / "out" / "transcripts.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    errors = {}
    for name in ("none", *scorers):
        system_rows = [row for row in rows if row["anti-phoneme"] == name]
        errors[name] = jiwer.wer([row["reference"] for row in system_rows], [row["heard"] for row in system_rows])
        assert len(system_rows) == 3 * len(test)
        assert results[name]["accuracy"] == pytest.approx(1 - errors[name], abs=1e-5)
    assert errors["segment-sampling"] < 0.6
    reduction = 1 - errors["segment-sampling"] / errors["none"]
    assert results["segment-sampling"]["RER"] == pytest.approx(reduction, abs=1e-5)
    assert (tmp_path / "out" / "sweep.svg").exists() and len(comparison.tables["sweep"]) == 2


def test_comparison_names_the_detector_that_an_older_model_lacks():
    older, corpus = Path(__file__).parents[1] / "models" / "format-1", pyframe.read_corpus(MANIFEST)
    with pytest.raises(UsageError, match=r"reads the detector 'sequence', which .*format-1 lacks"):
        pyframe.compare(corpus[:4], corpus[4:], task="recognize", model=older, recipe="default")
