"""Recordings and audio helpers that the tests of assessment and of the frontend share."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

import pyframe

EXAMPLES = Path(__file__).parents[2] / "examples"
RABBIT, TEXT = soundfile.read(EXAMPLES / "rabbit.wav", dtype="float32")[0], "the red rabbit runs fast"
RATE = 16000


def read_samples(utterance):
    return soundfile.read(utterance.audio, dtype="float32")[0]


def slice_seconds(audio, start, end):
    return audio[round(start * RATE) : round(end * RATE)]


def read_native_corpus(corpora):
    timit = [entry for entry in pyframe.read_corpus(corpora / "timit-sample") if "_sa" not in entry.id][::2]
    return [replace(entry, text=" ".join(word.label for word in entry.word_times)) for entry in timit]


def make_white_noise(audio, level):
    return (level * np.random.default_rng(0).standard_normal(len(audio))).astype(np.float32)
