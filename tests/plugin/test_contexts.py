"""Scorers that read their context, on real speech."""

import numpy as np
import pytest
import torch

import pyframe
from pyframe.builtin.scorers import ctc_edits, ctc_gop
from pyframe.comparison.trials import Trials
from pyframe.plugin import Context, PhoneAlignment, Scorer, Segments
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import Registry
from pyframe.plugin.scoring import score_segments
from pyframe.plugin.streams import Streams
from pyframe.records.alignment import MIN_OTHER_SPEECH_TICKS
from pyframe.training.aligned_corpus import align_corpus
from pyframe.training.scorers import ScorerTrainer


class ProbeScorer(Scorer):
    """Asserts that each segment agrees with its context, and counts the segments."""

    needs_context = True

    def __init__(self):
        self.batch_sizes = []

    def score(self, segments):
        for context, indices, phone_index in segments.group_by_context():
            np.testing.assert_array_equal(context.phone[phone_index], segments.phone[indices])
            own = Segments.from_context(context)[phone_index]
            np.testing.assert_array_equal(own.frames("phones"), segments[indices].frames("phones"))
            for index, word in enumerate(context.words):
                assert tuple(context.phone[context.word_index == index]) in word.pronunciations
            assert len(context.stress) == len(context.syllable_index) == len(context.phone)
        self.batch_sizes.append(len(segments))
        return segments.pooled("phones")[np.arange(len(segments)), segments.phone]


@pytest.fixture(scope="module")
def learners(corpora, shipped):
    utterances = pyframe.read_corpus(f"{corpora}/speechocean762:test")[::20][:8]
    return align_corpus(shipped.checkpoint, utterances, shipped.registry, "cpu")


def test_calibration_trials_match_their_contexts(learners):
    trainer = ScorerTrainer(learners, seed=0)
    trainer.fit(probe := ProbeScorer())
    assert sum(probe.batch_sizes) == len(trainer.trials.segments) > trainer.trials.is_correct.sum() > 0


def test_prompted_comparison_trials_match_their_contexts(learners):
    trials = Trials(learners, seed=0)
    assert set(trials.protocols) == {"others", "swaps", "marks"}
    score_segments(probe := ProbeScorer(), trials.table.segments)
    assert sum(probe.batch_sizes) == len(trials.table.id)


def test_timed_comparison_trials_match_their_contexts(corpora, shipped):
    utterances = pyframe.read_corpus(corpora / "timit-sample")[:3]
    trials = Trials(align_corpus(shipped.checkpoint, utterances, shipped.registry, "cpu"), seed=0)
    assert all("/t" in name for name in trials.table.id[trials.protocols["others"]])
    score_segments(probe := ProbeScorer(), trials.table.segments)
    assert sum(probe.batch_sizes) == len(trials.table.id)


def compute_reference_gop(context, temperature):
    """Run torch's CTC loss once for each substitution and deletion."""
    steps, labels = torch.tensor(context.streams["sequence"][::2], dtype=torch.float64), context.phone.tolist()
    scores = []
    for index, expected in enumerate(labels):
        variants = [[*labels[:index], *[other][:other], *labels[index + 1 :]] for other in range(steps.shape[1])]
        losses = torch.nn.functional.ctc_loss(
            steps[:, None].expand(-1, len(variants), -1),
            torch.tensor([label for variant in variants for label in variant]),
            [len(steps)] * len(variants),
            [len(variant) for variant in variants],
            reduction="none",
        )
        scores.append((-losses / temperature).log_softmax(0)[expected].item())
    return np.maximum(scores, ctc_gop._MIN_LOG_POSTERIOR)


def select_fluent_contexts(corpus):
    """Return the contexts of which `ctc-gop` drops nothing as a skipped word or as other speech."""
    return [
        context
        for context in corpus.contexts
        if not context.alignment.is_word_skipped.any()
        and context.alignment.insertion_mask.sum() < MIN_OTHER_SPEECH_TICKS
    ]


def test_ctc_gop_matches_torch_ctc_loss(learners):
    scorer = ctc_gop.CtcGopScorer()
    first, second, *_ = select_fluent_contexts(learners)
    for context in (first, second):
        expected = compute_reference_gop(context, scorer.temperature)
        np.testing.assert_allclose(scorer.score(Segments.from_context(context)), expected, atol=1e-5)


def concatenate_contexts(contexts):
    """Join recordings and their prompts into one, keeping an even number of ticks of each."""
    parts, streams, tick_offset, word_offset = [], [], 0, 0
    for context in contexts:
        alignment, tick_count = context.alignment, len(context.alignment.pause_mask) // 2 * 2
        spans = alignment.start, alignment.end, alignment.scored_start, alignment.scored_end
        masks = alignment.insertion_mask[:tick_count], alignment.pause_mask[:tick_count]
        parts.append((context.phone, context.word_index + word_offset, *(s + tick_offset for s in spans), *masks))
        streams.append(context.streams["sequence"][:tick_count])
        tick_offset, word_offset = tick_offset + tick_count, word_offset + len(context.words)
    return Context(
        Streams({"sequence": "log_posteriors"}, lambda _: np.concatenate(streams)),
        contexts[0].phone_set,
        PhoneAlignment(*map(np.concatenate, zip(*parts, strict=True))),
        [word for context in contexts for word in context.words],
    )


def test_ctc_gop_windows_match_single_pass(learners, monkeypatch):
    segments = Segments.from_context(concatenate_contexts(3 * select_fluent_contexts(learners)))
    assert len(segments) > 2 * ctc_edits._WINDOW_PHONES
    windowed = ctc_gop.CtcGopScorer().score(segments)
    monkeypatch.setattr(ctc_edits, "_WINDOW_PHONES", len(segments))
    np.testing.assert_allclose(windowed, ctc_gop.CtcGopScorer().score(segments), atol=1e-3)


def test_context_scorer_is_rejected_as_anti_phoneme_model():
    tables = {"feature": {"plugin": "mfcc"}, "detectors": {"phones": {}}, "scorers": {"gop": {}}}
    recipe = Recipe.from_dict(tables | {"anti_phonemes": {"probe": {}}})
    with pytest.raises(pyframe.UsageError, match="needs the context of a prompt"):
        recipe.create_plugin(ComponentId(Role.ANTI_PHONEME, "probe"), Registry({"probe": ProbeScorer}))
