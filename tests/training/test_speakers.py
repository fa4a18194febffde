"""Splits by speaker."""

from dataclasses import replace
from pathlib import Path

import pyframe
from pyframe.training.speakers import hold_out_speakers, list_speakers, match_speakers

UTTERANCE = pyframe.Utterance("u", Path("u.wav"))


def test_held_out_speakers_are_disjoint_and_scoped_by_corpus():
    corpus = [replace(UTTERANCE, id=f"{n}", speaker=f"{n % 20}", corpus="AB"[n % 2]) for n in range(100)]
    is_held_out = hold_out_speakers(corpus, 0.2, 0)
    speakers = list_speakers(entry for entry, out in zip(corpus, is_held_out, strict=True) if out)
    assert [len(names) for names in speakers.values()] == [2, 2] and (
        match_speakers(corpus, speakers) == is_held_out
    ).all()
    name = speakers["A"][0]
    others = [replace(UTTERANCE, speaker=name, corpus=source) for source in ("A", "C", None)]
    assert match_speakers(others, speakers).tolist() == [True, False, True]
