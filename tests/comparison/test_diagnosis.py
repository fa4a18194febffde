"""Detection and diagnosis, against cases worked by hand and against jiwer. The annotations are written here."""

from dataclasses import replace
from pathlib import Path

import jiwer
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyframe
from pyframe.comparison.diagnosis import COUNT_NAMES, DELETED, count_transcribed
from pyframe.language import ENGLISH, Language
from tests.comparison.examples import MANIFEST, compare, index_rows

PHONE_SET = Language.load(ENGLISH).phones
PHONE_IDS = {name: index for index, name in enumerate(PHONE_SET.names)} | {"": DELETED}


def count_outcomes(rows, inserted=(), detected=()):
    """Each row is the expected phone, the transcribed one, and the recognized one or None if it was accepted."""
    expected, transcribed, recognized = zip(*rows, strict=True)
    utterance = pyframe.Utterance(
        "u", Path(), "w", (" ".join(expected),), transcribed_phones=(transcribed,), inserted_phones=inserted
    )
    counts = count_transcribed(
        utterance,
        np.array([PHONE_IDS[phone] for phone in expected]),
        np.array([phone is not None for phone in recognized]),
        np.array([PHONE_IDS[row[0] if row[2] is None else row[2]] for row in rows]),
        {index: [PHONE_IDS[phone]] for index, phone in detected},
        PHONE_SET,
    )
    return dict(zip(COUNT_NAMES, counts.tolist(), strict=True))


def test_counts_match_a_case_worked_by_hand():
    rows = [
        ("S", "S", None),  # true acceptance
        ("T", "T", "D"),  # false rejection
        ("TH", "F", None),  # false acceptance
        ("R", "W", "W"),  # correct diagnosis
        ("AA", "AO", "AH"),  # diagnosis error
        ("K", "", ""),  # correct diagnosis of a deletion
        ("IY", "IY*", "IY"),  # correct diagnosis of an accented phone
        ("Z", None, "S"),  # true rejection, which cannot be diagnosed
    ]
    # One insertion is detected, one is missed, and one is detected where there is none.
    counts = count_outcomes(rows, inserted=((0, "EH"), (8, "UW")), detected=((0, "EH"), (4, "L")))
    # Said: EH S T F W AO IY ? UW. Recognized: EH S D TH W L AH IY S.
    assert list(counts.values()) == [1, 2, 2, 6, 5, 1, 6, 9]


@given(st.lists(st.tuples(*(st.sampled_from(["S", "T", "IY", *more]) for more in ([], [""], ["", None]))), max_size=12))
def test_phone_error_rate_matches_jiwer(rows):
    rows = [("AA", "AA", None), *rows]
    reference = " ".join(row[1] for row in rows if row[1])
    hypothesis = " ".join(phone for row in rows if (phone := row[0] if row[2] is None else row[2]))
    counts = count_outcomes(rows)
    assert counts["phone_errors"] / counts["phones"] == pytest.approx(jiwer.wer(reference, hypothesis))


def test_swap_diagnoses_follow_the_exported_verdicts():
    comparison = compare()
    trials = [row for row in comparison.tables["segments"].to_records() if "swaps" in row["protocols"]]
    row = index_rows(comparison, "diagnosis")["swaps", "gop"]
    for name, label, accepted in [("true_rejections", "wrong", 0), ("false_rejections", "correct", 0)]:
        assert row[name] == sum((trial["label"], trial["accepted_gop"]) == (label, accepted) for trial in trials)
    assert row["DER"] == pytest.approx(row["diagnosis_errors"] / row["true_rejections"], abs=1e-6) and row["DER"] < 0.25
    certain_errors = row["false_acceptances"] + row["diagnosis_errors"]
    assert certain_errors <= row["phone_errors"] <= certain_errors + row["false_rejections"]
    assert row["phones"] == len(trials)


def test_an_l2_arctic_annotation_is_diagnosed_as_score_diagnoses_it(tmp_path, shipped):
    clip = MANIFEST.parent.parent / "wabbit.wav"
    words = {"the": "DH AH", "red": "R EH D", "rabbit": "R,W,s AE B AH T", "runs": "R AH N Z", "fast": "F AE S T"}
    phones = [
        (i + j / len(p.split()), i + (j + 1) / len(p.split()), label)
        for i, p in enumerate(words.values())
        for j, label in enumerate(p.split())
    ]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, 1, "<exists>", 2]
    for name, intervals in ("words", [(i, i + 1, word) for i, word in enumerate(words)]), ("phones", phones):
        lines += ['"IntervalTier"', f'"{name}"', 0, 1, len(intervals)]
        lines += [value for start, end, label in intervals for value in (start / 5, end / 5, f'"{label}"')]
    for name in ("wav", "annotation"):
        (tmp_path / "NJS" / name).mkdir(parents=True)
    (tmp_path / "NJS/wav/arctic_a0001.wav").write_bytes(clip.read_bytes())
    (tmp_path / "NJS/annotation/arctic_a0001.TextGrid").write_text("\n".join(map(str, lines)) + "\n")
    (entry,) = pyframe.read_corpus(tmp_path)
    comparison = compare(test=[replace(entry, phone_times=None), replace(entry, id="timed")], group_by="L1")
    row = index_rows(comparison, "diagnosis")["transcriptions", "gop"]
    assert (row["wrong"], row["phones"], row["recall"], row["DER"]) == (2, 36, 1, 0)
    assert shipped.score(clip, entry.text).words[2].phones[0].heard == "W"
    assert {row["group"] for row in comparison.tables["diagnosis-by-group"].to_records()} == {"Spanish"}
