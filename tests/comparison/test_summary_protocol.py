"""The protocol `summaries`, on real speech."""

import pyframe
from pyframe.comparison.suites.prompt_edits import ScoringSystem
from pyframe.comparison.suites.summary_protocols import measure_summaries


def test_native_summary_follows_simulated_errors_and_has_no_process(shipped, corpora):
    utterances = pyframe.read_corpus(corpora / "timit-sample")[:10]
    settings = {"error_fractions": (0.4,), "processes": ("stopping", "final consonant deletion"), "codas": ("P", "M")}
    figures = {figure.metric: figure for figure in measure_summaries(ScoringSystem(shipped), utterances, **settings)}
    assert figures["consonants correct: points from 100%"].value < 5
    assert figures["40% of consonants changed: points from the truth"].value < 5
    assert figures["processes in most opportunities that are reported"][1:4:2] == (1, 2)
    assert figures["correct speakers with a process"].value == 0
