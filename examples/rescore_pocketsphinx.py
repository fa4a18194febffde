"""Reranks PocketSphinx's best hypotheses by how much their segments sound like whole phones.

python examples/rescore_pocketsphinx.py examples/rabbit.wav [WEIGHT]        (needs `pip install pocketsphinx`)

WEIGHT is a starting point: tune it on recordings of your own.
"""

import math
import sys
from itertools import islice

import numpy as np
from pocketsphinx import Decoder

import pyframe
from pyframe import read_audio


def decode_samples(decoder, samples):
    decoder.start_utt()
    decoder.process_raw((samples.clip(-1, 1) * 32767).astype("<i2").tobytes(), full_utt=True)
    decoder.end_utt()


def align_phones(aligner, samples, text):
    """The start and end of each phone of a hypothesis, in seconds, as PocketSphinx aligns it."""
    aligner.set_align_text(text)
    decode_samples(aligner, samples)
    aligner.set_alignment()
    decode_samples(aligner, samples)
    phones = (phone for phone in aligner.get_alignment().phones() if phone.name != "SIL" and phone.name[0] != "+")
    return [(phone.start / 100, (phone.start + phone.duration) / 100) for phone in phones]


def rescore_hypotheses(model, samples, weight=0.002, max_count=10):
    """Rows of (new score, PocketSphinx's score, sum of log P(phone), text), best first."""
    decoder, aligner = Decoder(loglevel="FATAL"), Decoder(lm=None, bestpath=False, loglevel="FATAL")
    decode_samples(decoder, samples)
    scores, times = {}, []
    for hypothesis in islice(decoder.nbest() or (), 20 * max_count):
        if hypothesis and hypothesis.hypstr not in scores and len(scores) < max_count:
            try:
                times.append(align_phones(aligner, samples, hypothesis.hypstr))
            except RuntimeError:  # it cannot align every one of its own hypotheses
                continue
            scores[hypothesis.hypstr] = math.log(hypothesis.score)
    if not scores:
        return []
    # One call for the segments of all the hypotheses: the recording is encoded once.
    log_probabilities = model.phone_log_probability(samples, *np.vstack(times).T, 16000)
    sums = [part.sum() for part in np.split(log_probabilities, np.cumsum([len(spans) for spans in times])[:-1])]
    rows = [(old + weight * new, old, new, text) for (text, old), new in zip(scores.items(), sums, strict=True)]
    return sorted(rows, reverse=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    print("     new  PocketSphinx  log P(phone)")
    for row in rescore_hypotheses(pyframe.load(), read_audio(sys.argv[1]), *map(float, sys.argv[2:])):
        print("{:8.3f}  {:12.3f}  {:12.1f}  {}".format(*row))
