"""The Rust search, its ARPA reader and its prefix sums, against reference implementations."""

import math
import signal
import threading
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pyframe import _core
from pyframe.recognition.candidates import build_unlabelled_segments
from pyframe.recognition.ngrams import estimate_arpa
from pyframe.recognition.vocabulary import SearchConfig

SENTENCES = ["a b c", "a b", "c a b a", "b b", "d"]
WIDE_BEAM = SearchConfig(lm_weight=1.5, insertion_penalty=0.7, phone_cost=1, beam=1e6, most_active=10_000)
SPHINX_STYLE = """This is a model in the ARPA format.
Beginning of data mark: \\data\\
ngram 1=nr            # number of 1-grams
\\1-grams:
p_1     wd_1 bo_wt_1
end of data mark: \\end\\

\\data\\
ngram 1=4
ngram 2=1

\\1-grams:
-0.5\t<UNK>\t0.0000
-0.5\t</s>\t-99.0000
-99.0000\t<s>\t 0.0000
-0.5 YES\t 0.0000

\\2-grams:
0.0000 <s>  </s>
\\end\\
"""


def build_reference_model(arpa):
    """log P(word | history), straight from the definition."""
    rows = [line.split("\t") for line in arpa.splitlines() if "\t" in line]
    table = {tuple(row[1].split()): (float(row[0]), float(row[2]) if row[2:] else 0) for row in rows}

    def log_probability(history, word):
        if (*history, word) in table:
            return table[*history, word][0] * math.log(10)
        return table.get(history, (0, 0))[1] * math.log(10) + log_probability(history[1:], word)

    return log_probability


def compute_brute_force_score(scores, lengths, pauses, lexicon, log_probability):
    """The best score over all words and segmentations."""

    @cache
    def compute_best_score(step, history, phones):
        if phones:
            ends = [(index, step + length) for index, length in enumerate(lengths) if step + length <= len(pauses)]
            rest = (
                scores[step, index, phones[0]] + compute_best_score(end, history, phones[1:]) for index, end in ends
            )
            return max(rest, default=-math.inf)
        if step == len(pauses):
            return WIDE_BEAM.lm_weight * log_probability(history, "</s>")
        words = (
            WIDE_BEAM.lm_weight * log_probability(history, word)
            - WIDE_BEAM.insertion_penalty
            + compute_best_score(step, (*history, word)[-3:], pronunciation)
            for word, pronunciation in lexicon
        )
        return max(pauses[step] + compute_best_score(step + 1, history, ()), *words)

    return compute_best_score(0, ("<s>",), ())


@given(st.integers(0, 10**6), st.integers(0, 4), st.integers(0, 9))
def test_search_score_equals_the_brute_force_optimum(seed, order, steps):
    rng, lengths = np.random.default_rng(seed), (1, 2, 4)
    lexicon = [(word, tuple(rng.integers(3, size=rng.integers(1, 4)).tolist())) for word in "abcda"]
    scores, pauses = rng.normal(1, 3, (steps, 3, 3)).astype("f"), rng.normal(-1, 2, steps).astype("f")
    if order:
        arpa = estimate_arpa(SENTENCES, order)
        model, log_probability = _core.Ngrams(arpa), build_reference_model(arpa)
    else:
        model, log_probability = None, lambda _, word: 0 if word == "</s>" else -math.log(4)
    words = model.words if model else list("abcd")
    decoder = _core.Decoder([(words.index(word), pronunciation) for word, pronunciation in lexicon], model)
    path, score = decoder.decode(scores, lengths, pauses, WIDE_BEAM)
    assert score == pytest.approx(
        compute_brute_force_score(scores, lengths, pauses, lexicon, log_probability), abs=1e-3
    )

    total, history, phones = pauses.sum(), ("<s>",), ()
    for phone, start, end, word in path:
        total += scores[start, lengths.index(end - start), phone] - pauses[start:end].sum()
        phones += (phone,)
        if word is not None:
            assert (words[word], phones) in lexicon
            total += WIDE_BEAM.lm_weight * log_probability(history, words[word]) - WIDE_BEAM.insertion_penalty
            history, phones = (*history, words[word]), ()
    assert total + WIDE_BEAM.lm_weight * log_probability(history, "</s>") == pytest.approx(score, abs=1e-3)


def test_the_narrowest_beam_still_ends_between_words():
    rng = np.random.default_rng(0)
    scores, pauses = rng.normal(0, 5, (200, 2, 3)).astype("f"), np.full(200, -20, "f")
    path, _ = _core.Decoder([(0, [0, 1, 2])], None).decode(scores, (1, 3), pauses, SearchConfig(1, 0, 0, 1e-3, 1))
    assert [phone for phone, *_ in path] == [0, 1, 2] * (len(path) // 3)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_estimated_probabilities_sum_to_one(order):
    log_probability = build_reference_model(estimate_arpa(SENTENCES, order, words="abcde"))
    for history in [("<s>",), ("<s>", "a"), ("a", "b"), ("e", "e")]:
        assert sum(math.exp(log_probability(history, word)) for word in [*"abcde", "</s>"]) == pytest.approx(1, 1e-4)


def test_a_preamble_that_quotes_the_format_is_a_comment():
    assert _core.Ngrams(SPHINX_STYLE).words == ["<UNK>", "</s>", "<s>", "YES"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n\\data\\", "", "not in the ARPA format"),
        ("\n\\end\\", "", "cut short"),
        ("ngram 1=4", "ngram 1=5", "promises 5 1-grams, but it has 4"),
        ("-0.5 YES", "-0,5 YES", "line 16: '-0,5' is not a log probability"),
        ("-0.5 YES", "nan YES", "not a log probability"),
        ("<s>  </s>", "<s> NO", "'NO' is not among the 1-grams"),
    ],
)
def test_a_damaged_language_model_is_refused(old, new, message):
    with pytest.raises(ValueError, match=message):
        _core.Ngrams(SPHINX_STYLE.replace(old, new))


@given(
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 9), st.text("\\ \n\t-0129=abé:", max_size=4)), max_size=3)
)
def test_mutated_arpa_text_is_parsed_or_raises_value_error(edits):
    text = estimate_arpa(SENTENCES)
    for index, length, new in edits:
        text = text[:index] + new + text[index + length :]
    try:
        model = _core.Ngrams(text)
    except ValueError:
        return
    assert math.isfinite(
        _core.Decoder([(0, [0])], model).decode(np.ones((5, 1, 1), "f"), [1], np.ones(5, "f"), WIDE_BEAM)[1]
    )


@given(
    arrays("f", array_shapes(min_dims=3, max_dims=3, min_side=0, max_side=3), elements=st.floats(width=32)),
    st.lists(st.tuples(st.integers(-1, 2**32), st.lists(st.integers(0, 2), max_size=2)), max_size=2)
    | st.just([(0, [0])]),
    st.sampled_from([0, 1, 2**63]),
    st.builds(SearchConfig, st.floats(), st.floats(), st.floats(), st.floats(), st.integers(-1, 2**64))
    | st.just(WIDE_BEAM),
)
def test_any_search_gives_a_path_or_an_ordinary_error(scores, lexicon, shortest, search):
    lengths = range(shortest, shortest + scores.shape[1])
    try:
        path, _ = _core.Decoder(lexicon, None).decode(scores, list(lengths), np.zeros(len(scores), "f"), search)
    except ValueError, OverflowError:
        return
    assert all(0 <= start < end <= len(scores) for _, start, end, _ in path)


def test_keyboard_interrupt_cancels_a_long_search():
    rng = np.random.default_rng(0)
    decoder = _core.Decoder(list(enumerate(rng.integers(20, size=(20_000, 6)).tolist())), None)
    scores, pauses = rng.normal(size=(9000, 20, 20)).astype("f"), np.full(9000, -5, "f")
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        decoder.decode(scores, list(range(1, 21)), pauses, WIDE_BEAM)


@given(st.integers(0, 10**6), st.integers(0, 20), st.sampled_from([1, 3, 70]), st.integers(1, 4))
def test_segment_vectors_are_the_means_of_their_parts(seed, count, width, parts):
    rng = np.random.default_rng(seed)
    frames, start = rng.normal(100, 1, (60, width)), rng.integers(50, size=count)
    segments = build_unlabelled_segments({"features": frames}, None, start, start + rng.integers(1, 11, count))
    means = [[frames[a:b].mean(axis=0) for a, b in zip(p.start, p.end, strict=True)] for p in segments.parts(parts)]
    expected = np.column_stack([*np.reshape(means, (parts, count, width)), np.log(segments.length)])
    np.testing.assert_allclose(segments.vectors("features", parts), expected, 1e-6)


@pytest.mark.parametrize(("starts", "ends"), [([-1], [2]), ([2], [2]), ([0], [6]), ([0, 1], [2])])
def test_spans_outside_the_frames_are_refused(starts, ends):
    with pytest.raises(ValueError):
        _core.span_means(np.zeros((5, 2), "f"), np.array(starts), np.array(ends))
