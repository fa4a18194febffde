"""What the shipped model says was said instead. Errors are made by changing the prompt of real native speech."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import pyframe
from tests.assessment.recordings import EXAMPLES, read_native_corpus


@pytest.fixture(scope="module")
def aligned_natives(shipped, corpora):
    """Sentences with the pronunciation of each word that fitted best."""
    utterances = read_native_corpus(corpora)
    results = shipped.score_corpus(utterances)
    return [(u, [[p.phone for p in w.phones] for w in r.words], r) for u, r in zip(utterances, results, strict=True)]


def score_with_edit(model, utterance, words, word_index, phones):
    edited = [" ".join(word) for word in (*words[:word_index], phones, *words[word_index + 1 :])]
    return next(model.score_corpus([replace(utterance, text=" ".join("w" * len(words)), phones=tuple(edited))]))


def list_clear_words(aligned_natives):
    """The first word of each sentence that starts with a consonant and a vowel, and has only accepted phones."""
    for utterance, words, result in aligned_natives:
        for index, word in enumerate(result.words):
            phones = word.phones
            if len(phones) > 3 and not phones[0].vowel and phones[1].vowel and all(p.accepted for p in phones):
                yield utterance, words, index
                break


def test_dropped_cluster_consonant_is_an_omission_without_time(shipped, aligned_natives):
    outcomes = []
    for utterance, words, index in list_clear_words(aligned_natives):
        first, *rest = words[index]
        result = score_with_edit(shipped, utterance, words, index, [first, "L" if first == "R" else "R", *rest])
        phone = result.words[index].phones[1]
        outcomes.append((phone.error, phone.process) == ("omission", "cluster reduction"))
        assert all((p.start == p.end) == (p.error == "omission") for p in result.phones)
        assert all(a.end <= b.start for a, b in pairwise(result.phones))
    assert len(outcomes) > 20 and np.mean(outcomes) >= 0.85


def test_consonant_missing_from_the_prompt_is_an_insertion_at_its_time(shipped, aligned_natives):
    outcomes = []
    for utterance, words, index in list_clear_words(aligned_natives):
        spoken = next(r for u, _, r in aligned_natives if u is utterance).words[index].phones[0]
        insertions = score_with_edit(shipped, utterance, words, index, words[index][1:]).insertions
        outcomes.append(
            any(spoken.phone in i.heard and i.start < spoken.end and spoken.start < i.end for i in insertions)
        )
    assert len(outcomes) > 20 and np.mean(outcomes) >= 0.7


def test_wrong_phone_does_not_cause_rejections_of_its_neighbours(shipped, aligned_natives):
    is_rejected = []
    for utterance, words, index in list_clear_words(aligned_natives):
        first, vowel, *rest = words[index]
        result = score_with_edit(shipped, utterance, words, index, [first, "IY" if vowel[0] in "AO" else "AA", *rest])
        is_rejected.append([not phone.accepted for phone in result.words[index].phones[:3]])
    before, changed, after = np.mean(is_rejected, axis=0)
    assert changed >= 0.9 and (before + after) / 2 <= 0.1


def test_long_recording_runs_the_encoder_once_for_each_chunk(shipped, monkeypatch):
    encoder, chunks = shipped.frontend.features["features"], []
    extract = encoder.extract
    monkeypatch.setattr(encoder, "extract", lambda chunk: chunks.append(len(chunk)) or extract(chunk))
    samples = np.tile(pyframe.read_audio(EXAMPLES / "rabbit.wav"), 70)
    result = shipped.score(samples, "the red rabbit runs fast " * 70, 16000)
    assert len(chunks) > 6 and sum(chunks) <= len(samples) + 640
    assert result.status == "ok" and np.mean([phone.accepted for phone in result.phones]) > 0.97
