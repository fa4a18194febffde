"""`fit_anti_phoneme` on a user's MFCCs: its AUC on TIMIT, and the AN4 word errors of the manual's recogniser."""

import re
import types
from pathlib import Path

import numpy as np
from common import build_parser, report_figure
from sklearn.metrics import roc_auc_score

import pyframe
from pyframe.audio.reading import read_utterance

PAGE = Path(__file__).parent.parent / "docs/own-recognizer.md"
SCORERS = ("segment-sampling", "counter-example", "gmm", "ocsvm")
#: One of AN4's training speakers in this many tunes the weights, and is not trained on.
TUNING_STRIDE = 11


def load_example():
    """The page's block `mfcc_recognizer.py`, as a module."""
    module = types.ModuleType("mfcc_recognizer")
    exec(re.search(r"# mfcc_recognizer\.py\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1], vars(module))
    return module


def measure_timit(example, corpora, stride):
    """Each pair of speakers is tested by models of the others, with the phone edges of TIMIT's labellers."""
    phone_set, corpus = pyframe.load().language.phones, pyframe.read_corpus(corpora / "timit-sample")
    frames = [example.compute_mfcc(read_utterance(utterance)) for utterance in corpus]
    spans = [
        np.rint([(100 * start, 100 * end) for label, start, end in times if any(phone_set.fold(label))]).astype(int)
        for times in (utterance.phone_times for utterance in corpus)
    ]
    spans = [table[table[:, 1] > table[:, 0]] for table in spans]
    speaker = np.unique([utterance.speaker for utterance in corpus], return_inverse=True)[1]
    for scorer in SCORERS:
        labels, scores = [], []
        for fold in np.unique(speaker // 2)[::stride]:
            train = np.flatnonzero(speaker // 2 != fold)
            model = pyframe.fit_anti_phoneme(
                [frames[i] for i in train], [spans[i] for i in train], scorer, speakers=speaker[train]
            )
            for index in np.flatnonzero(speaker // 2 == fold):
                start, end = spans[index].T
                is_adjacent = end[:-1] == start[1:]
                joined = start[:-1][is_adjacent], end[1:][is_adjacent]
                scores += model.log_probability(frames[index], *np.hstack([(start, end), joined])).tolist()
                labels += [1] * len(start) + [0] * is_adjacent.sum()
        target = "0.92" if scorer == "segment-sampling" else "0.78"
        report_figure(
            f"TIMIT, real against joined phones, {scorer}: AUC", f"{roc_auc_score(labels, scores):.3f}", target
        )


def measure_an4(example, corpora, stride):
    train, test = (pyframe.read_corpus(f"{corpora / 'an4'}:{split}")[::stride] for split in ("train", "test"))
    tuning_speakers = sorted({utterance.speaker for utterance in train})[::TUNING_STRIDE]
    tuning = [utterance for utterance in train if utterance.speaker in tuning_speakers]
    train = [utterance for utterance in train if utterance.speaker not in tuning_speakers]
    train_frames, tuning_frames, test_frames = (
        [example.compute_mfcc(read_utterance(utterance)) for utterance in split] for split in (train, tuning, test)
    )
    aligner = pyframe.load()
    recognizer = example.Recognizer(train_frames, [aligner.align(u.audio, u.text) for u in train])
    tuning_texts, test_texts = ([utterance.text.lower() for utterance in split] for split in (tuning, test))
    errors = {}
    for scorer in (None, *SCORERS):
        model = scorer and pyframe.fit_anti_phoneme(
            train_frames, recognizer.spans, scorer, speakers=[utterance.speaker for utterance in train]
        )
        tuning_lattices, test_lattices = (
            [recognizer.score_candidates(frames, model) for frames in split] for split in (tuning_frames, test_frames)
        )
        weights = recognizer.tune_weights(tuning_lattices, tuning_texts)
        errors[scorer] = recognizer.measure_errors(weights, test_lattices, test_texts)
        figures = f"{errors[scorer]:.1%}; {errors[scorer] / errors[None]:.2f}"
        report_figure(
            f"AN4, {scorer or 'none'}: word errors; as a multiple of none's", figures, scorer and "0.9; best 0.5"
        )
        report_figure("  weights: language model, pause, bonus, anti-phoneme", " ".join(f"{w:.1f}" for w in weights))
        if model:
            low = np.quantile(np.concatenate([lattice[1].ravel() for lattice in test_lattices]), [0, 0.5])
            figures = f"{model.held_out_auc:.3f}; {low[0]:.1f}; {low[1]:.1f}"
            report_figure("  held-out AUC; the lowest score of a candidate; the median", figures)


if __name__ == "__main__":
    arguments = build_parser(__doc__).parse_args()
    for measure in (measure_timit, measure_an4):
        measure(load_example(), arguments.corpora, 8 if arguments.quick else 1)
