"""The minimal-pair drill, and the calibration of the confidence of recognised words.

Each word is drilled against a neighbour, a word of LibriSpeech that differs from it in one phone, and then as an
"other word" with an unrelated pair. "Neither" and `no_speech` count as errors where a choice was said.
"""

from collections import Counter, defaultdict
from functools import lru_cache

import jiwer
import numpy as np
from common import build_parser, report_figure
from sklearn.metrics import roc_auc_score

import pyframe
from pyframe.audio.reading import read_utterance

RATE = 16000
#: A word of LibriSpeech that is rarer than this is often a name.
MIN_WORD_COUNT = 2


class MinimalPairs:
    """Draws pairs from `words` that `model` can tell apart, with `rng`."""

    def __init__(self, model, words, rng):
        self.language, self.rng, self.groups = model.language, rng, defaultdict(list)
        for word in words:
            for key in self.list_keys(word):
                self.groups[key].append(word)
        self.short_words = [word for word in words if 3 <= len(self.list_keys(word)) <= 4]

    def list_keys(self, word):
        phones = next(iter(self.language.find_variants(word)), ())
        return [(phones[:index], phones[index + 1 :]) for index in range(len(phones))]

    def are_distinct(self, *words):
        pronunciations = [phones for word in words for phones in self.language.parse(word)[0].pronunciations]
        return len(set(pronunciations)) == len(pronunciations)

    def draw_neighbours(self, word, count=1):
        """Returns `count` words that all differ from `word` in the same phone, or none."""
        keys = self.list_keys(word)
        options = [(key, other) for key in keys for other in self.groups[key]]
        for index in self.rng.permutation(len(options)):
            key, first = options[index]
            drawn = [first, *self.rng.choice(self.groups[key], count - 1).tolist()]
            if self.are_distinct(word, *drawn):
                return drawn
        return []

    def draw_unrelated(self, spoken=()):
        while True:
            first = str(self.rng.choice(self.short_words))
            if (pair := [first, *self.draw_neighbours(first)])[1:] and self.are_distinct(*spoken, *pair):
                return pair


def report_calibration(name, confidences, is_correct):
    """Prints the mean gap between confidence and outcome over ten bins, and the AUC."""
    bins = np.minimum(np.multiply(confidences, 10), 9).astype(int)
    error = np.abs(np.bincount(bins, np.subtract(confidences, is_correct))).sum() / len(bins)
    auc = roc_auc_score(is_correct, confidences) if 0 < sum(is_correct) < len(is_correct) else np.nan
    figures = f"{np.mean(is_correct):.3f}; {np.mean(confidences):.3f}; {error:.3f}; {auc:.2f}"
    report_figure(f"{name}: {len(bins)} words right; confidence; calibration error; AUC", figures)


def measure_drill(model, name, utterances, pairs):
    answers, others, near_misses = [], [], []
    for utterance in utterances:
        audio, word = read_utterance(utterance), utterance.text
        if neighbours := pairs.draw_neighbours(word):
            answers.append((word, model.drill(audio, sorted([word, *neighbours]), RATE)))
        if neighbours := pairs.draw_neighbours(word, 2):
            near_misses.append(not model.drill(audio, neighbours, RATE).text)
        others.append(not model.drill(audio, pairs.draw_unrelated([word]), RATE).text)
    rates = np.mean([(r.text == word, r.text not in ("", word), not r.text) for word, r in answers], axis=0)
    figures = "; ".join(f"{rate:.1%}" for rate in rates)
    report_figure(f"{name}, {len(answers)} pairs: right; the neighbour; neither", figures, "97%")
    report_figure(f"{name}, {len(others)} other words: neither", f"{np.mean(others):.1%}", "90%")
    report_figure(f"{name}, {len(near_misses)} with a third sound: neither", f"{np.mean(near_misses):.1%}")
    chosen = [(result.words[0].confidence, result.text == word) for word, result in answers if result.text]
    report_calibration(f"{name}, drill", *zip(*chosen, strict=True))


def measure_confidence(model, name, utterances, vocabulary):
    confidences, is_correct = [], []
    for utterance in utterances:
        if (result := model.recognize(read_utterance(utterance), vocabulary, RATE)).words:
            confidences += [word.confidence for word in result.words]
            for chunk in jiwer.process_words(utterance.text.lower(), result.text.lower()).alignments[0]:
                is_correct += [chunk.type == "equal"] * (chunk.hyp_end_idx - chunk.hyp_start_idx)
    report_calibration(name, confidences, is_correct)


def cache_encoder(model):
    """A clip is drilled three times, with and without its margin, and needs encoding only once."""
    feature = model.frontend.features["features"]
    extract = feature.extract
    extract_bytes = lru_cache(4)(lambda data: extract(np.frombuffer(data, np.float32).copy()))
    feature.extract = lambda chunk: extract_bytes(chunk.astype(np.float32).tobytes())


def main():
    options = build_parser(__doc__)
    options.add_argument("--model", help="a model directory, in place of the shipped one")
    options.add_argument("--split", choices=["train", "test"], default="test", help="choose settings on train")
    options.add_argument("--only", nargs="+", choices=["drill", "confidence"], default=["drill", "confidence"])
    arguments = options.parse_args()
    corpora, split, model = arguments.corpora, arguments.split, pyframe.load(arguments.model, threads=1)
    stride = (8 if arguments.quick else 1) * (4 if split == "train" else 1)
    cache_encoder(model)
    word_sets = {"Speech Commands": pyframe.read_corpus(corpora / f"speech-commands/{split}.jsonl")[::stride]}
    if split == "test":
        word_sets["picture words"] = pyframe.read_corpus(corpora / "picture-words/test.jsonl")[::stride]
    if "drill" in arguments.only:
        counts = Counter(w for u in pyframe.read_corpus(corpora / "LibriSpeech") for w in u.text.lower().split())
        words = sorted(word for word, count in counts.items() if count >= MIN_WORD_COUNT and word.isalpha())
        pairs = MinimalPairs(model, words, np.random.default_rng(0))
        for name, utterances in word_sets.items():
            measure_drill(model, name, utterances, pairs)
        sounds = sorted((corpora / "sounds" / split).rglob("*.wav"))[::stride]
        rejected = [
            not model.drill(pyframe.read_audio(s)[: 5 * RATE], pairs.draw_unrelated(), RATE).text for s in sounds
        ]
        report_figure(f"{len(sounds)} other sounds: neither", f"{np.mean(rejected):.1%}", "90%")
    if "confidence" in arguments.only:
        for name, utterances in word_sets.items():
            words = sorted({utterance.text for utterance in utterances})
            measure_confidence(model, f"{name}, list of {len(words)}", utterances, model.vocabulary(words))
        commands = word_sets["Speech Commands"]
        known_words = sorted({utterance.text for utterance in commands})[1:]
        measure_confidence(model, "Speech Commands, one word unlisted", commands, model.vocabulary(known_words))
        an4, lexicon = pyframe.read_corpus(f"{corpora}/an4:{split}"), corpora / "an4/etc/an4.dic"
        an4 = an4[:: stride * 2 if split == "train" else stride]
        texts = [utterance.text for utterance in pyframe.read_corpus(f"{corpora}/an4:train") if utterance not in an4]
        trigram = pyframe.estimate_arpa(texts, 3, model.vocabulary(lexicon).words.values())
        measure_confidence(model, "AN4, trigram", an4, model.vocabulary(lexicon, trigram))
        measure_confidence(model, "AN4, word list", an4, model.vocabulary(lexicon))


if __name__ == "__main__":
    main()
