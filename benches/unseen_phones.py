"""Does a scorer reject a sound that the language lacks? It is simulated by leaving phones out of the scorer's training.

Each of five folds leaves out every fifth phone. A left-out phone's segments are then presented under the name of each
of its nearest phones by attributes, against those phones' own segments. The scorer is fitted on half of the model's
held-out speakers and measured on the rest. The model's detectors were trained on every phone, so only a scorer that
reads features alone is tested fairly.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from common import build_parser, report_figure

from pyframe.corpora import read_corpus
from pyframe.estimators.metrics import compute_auc
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin import Segments
from pyframe.plugin.registry import Registry
from pyframe.plugin.scoring import score_segments
from pyframe.training.aligned_corpus import align_corpus
from pyframe.training.pipeline import select_held_out
from pyframe.training.speakers import compute_speaker_quantiles

CORPORA = {"learners": "speechocean762:train", "natives": "LibriSpeech/train-clean-5"}
FOLD_COUNT = 5
#: A phone with fewer test segments is not reported.
MIN_SEGMENT_COUNT = 10
#: The number of recordings of each corpus under --quick.
QUICK_RECORDING_COUNT = 30


def compute_phone_aucs(scorer, segments: Segments, left_out: np.ndarray) -> dict[str, float]:
    """Return the AUC with which `scorer` rejects each of the phones `left_out` among the test `segments`."""
    phone_set, aucs = segments.phone_set, {}
    attributes = np.column_stack([phone_set.attributes, phone_set.is_vowel])
    retained = np.setdiff1d(segments.phone, left_out)
    for phone in left_out:
        unseen = segments[segments.phone == phone]
        if len(unseen) < MIN_SEGMENT_COUNT:
            continue
        distances = (attributes[retained] != attributes[phone]).sum(axis=1)
        neighbours = retained[distances == distances.min()]
        positives = score_segments(scorer, segments[np.isin(segments.phone, neighbours)])
        negatives = [score_segments(scorer, replace(unseen, phone=np.full(len(unseen), name))) for name in neighbours]
        scores = np.concatenate([positives, *negatives])
        aucs[phone_set.names[phone]] = compute_auc(np.arange(len(scores)) < len(positives), scores)
    return aucs


def main() -> None:
    argument_parser = build_parser(__doc__)
    argument_parser.add_argument("--model", type=Path, help="a model directory; by default the shipped model")
    argument_parser.add_argument("--scorer", default="distance", help="a scorer that reads no prompt")
    arguments = argument_parser.parse_args()
    checkpoint, registry = ModelCheckpoint.read(arguments.model), Registry()
    utterances, group_names = [], []
    for name, path in CORPORA.items():
        held_out = select_held_out(checkpoint, read_corpus(f"{arguments.corpora}/{path}"))
        utterances += held_out[:: max(1, len(held_out) // QUICK_RECORDING_COUNT) if arguments.quick else 1]
        group_names += [name] * (len(utterances) - len(group_names))
    group_by_id = {utterance.id: name for utterance, name in zip(utterances, group_names, strict=True)}
    corpus = align_corpus(checkpoint, utterances, registry)
    segments = corpus.segments[corpus.is_correct & corpus.is_realized]
    group = np.array([group_by_id[utterance.id] for utterance in corpus.utterances])[segments.utterance]
    is_training = (compute_speaker_quantiles(corpus.utterances, seed=0) < 0.5)[segments.utterance]

    aucs: dict[str, dict[str, float]] = {name: {} for name in CORPORA}
    for fold in range(FOLD_COUNT):
        left_out = np.arange(1, len(corpus.phone_set))[fold::FOLD_COUNT]
        scorer = registry.get_entry("scorer", arguments.scorer).create_plugin({})
        scorer.fit(segments[is_training & ~np.isin(segments.phone, left_out)]).prepare()
        for name in CORPORA:
            aucs[name] |= compute_phone_aucs(scorer, segments[~is_training & (group == name)], left_out)
    for name, by_phone in aucs.items():
        report_figure(
            f"{name}: mean AUC of {len(by_phone)} left-out phones", f"{np.mean([*by_phone.values()]):.3f}", "0.95"
        )
        lowest = sorted(by_phone, key=by_phone.__getitem__)[:3]
        report_figure(f"{name}: the lowest", ", ".join(f"{phone} {by_phone[phone]:.2f}" for phone in lowest))


if __name__ == "__main__":
    main()
