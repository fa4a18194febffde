"""Pronunciations for words that the lexicon lacks, from a small network trained on the lexicon.

The network reads a word from its end, since suffixes settle the vowels before them. For each letter it sees the
letters around it and the sounds just chosen, and picks a sound: no phone, one, or two. A beam search joins the picks.
"""

from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from pyframe._utils.errors import ModelError
from pyframe.language.letter_alignment import Ids, align_letters
from pyframe.language.lexicon import Entry
from pyframe.language.phones import PhoneSet
from pyframe.language.variants import Pronunciation

# Letters already read, letters still to come, and sounds already chosen.
_LEFT_CONTEXT, _RIGHT_CONTEXT, _HISTORY_LENGTH = 4, 7, 5
_EMBEDDING_SIZE, _HIDDEN_SIZES = 16, (384, 320, 192)
_BATCH_SIZE, _EPOCH_COUNT, _MIN_STEP_COUNT, _LEARNING_RATE = 512, 4, 200, 4e-3
_MAX_SOUND_COUNT = 160
_BEAM_WIDTH = 4

Floats = NDArray[np.float32]


class Guesser:
    """A letter-to-sound model. `letters` are the characters that it can read."""

    def __init__(self, letters: str, sounds: list[Pronunciation], weights: list[Floats], phones: PhoneSet) -> None:
        self.letters = letters
        self._sounds = sounds
        self._weights = weights
        self._phones = phones

    @classmethod
    def train(cls, entries: Iterable[Entry], phones: PhoneSet) -> Guesser:
        """Learn from each word's first pronunciation. Words are lower case."""
        first = {word: pronunciations[0] for word, pronunciations in entries if "." not in word}
        letters = "".join(sorted(set("".join(first))))
        pairs = [(_encode_letters(word, letters), pronunciation[::-1]) for word, pronunciation in first.items()]
        aligned = align_letters(pairs, len(letters) + 1, len(phones))
        if not aligned:
            return cls("", [], [], phones)
        codes, counts = np.unique(np.concatenate([sounds.ravel() for _, sounds in aligned]), return_counts=True)
        codes = np.sort(codes[np.argsort(-counts, kind="stable")[: max(_MAX_SOUND_COUNT, 3 * len(phones))]])
        inputs, targets = [], []
        for spellings, sounds in aligned:
            usable = np.isin(sounds, codes).all(axis=1)
            classes = np.searchsorted(codes, sounds[usable])
            history = np.pad(classes + len(letters) + 1, ((0, 0), (_HISTORY_LENGTH, 0)))[:, :-1]
            rows = np.concatenate(
                [_extract_windows(spellings[usable]), sliding_window_view(history, _HISTORY_LENGTH, axis=1)], axis=2
            )
            inputs.append(rows.reshape(-1, rows.shape[2]).astype(np.int32))
            targets.append(classes.ravel())
        weights = _fit_weights(
            np.concatenate(inputs), np.concatenate(targets), len(letters) + 1 + len(codes), len(codes)
        )
        spoken = [tuple(phone for phone in divmod(int(code), len(phones)) if phone) for code in codes]
        # Rounded as the file is, so that saving changes no guess.
        return cls(letters, spoken, [w.astype(np.float16).astype(np.float32) for w in weights], phones)

    @classmethod
    def read(cls, path: Path, phones: PhoneSet) -> Guesser:
        """Load what `to_bytes` wrote."""
        try:
            with safe_open(path, framework="numpy") as file:
                letters, *sounds = file.metadata()["symbols"].split("\n")
                weights = [file.get_tensor(name).astype(np.float32) for name in sorted(file.keys())]
            return cls(letters, [phones.parse(sound) for sound in sounds], weights, phones)
        except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"cannot use {path}: {error}") from error

    def to_bytes(self) -> bytes:
        """The model as a safetensors file."""
        symbols = "\n".join([self.letters, *map(self._phones.spell, self._sounds)])
        return save({f"{i:02}": w.astype(np.float16) for i, w in enumerate(self._weights)}, {"symbols": symbols})

    def guess(self, word: str) -> Pronunciation:
        """Return the most probable pronunciation of `word`, which consists of `letters`; empty if it has no phones."""
        chosen = np.zeros((1, _HISTORY_LENGTH), dtype=np.int64)
        totals = np.zeros(1)
        first_sound = len(self.letters) + 1
        for window in _extract_windows(np.array([_encode_letters(word, self.letters)]))[0]:
            inputs = np.hstack([np.broadcast_to(window, (len(chosen), len(window))), chosen[:, -_HISTORY_LENGTH:]])
            scores = (totals[:, None] + _compute_activations(self._weights, inputs)[-1]).ravel()
            best = np.argsort(-scores)[:_BEAM_WIDTH]
            parents, sounds = np.divmod(best, len(self._sounds))
            chosen, totals = np.column_stack([chosen[parents], sounds + first_sound]), scores[best]
        pronunciations = (
            tuple(p for sound in row[_HISTORY_LENGTH:] for p in self._sounds[sound - first_sound]) for row in chosen
        )
        return next(filter(None, pronunciations), ())[::-1]


def _encode_letters(word: str, letters: str) -> list[int]:
    """From the last letter to the first. 0 is kept for the space around a word."""
    return [letters.index(letter) + 1 for letter in reversed(word)]


def _extract_windows(spellings: Ids) -> Ids:
    return sliding_window_view(
        np.pad(spellings, ((0, 0), (_LEFT_CONTEXT, _RIGHT_CONTEXT))), _LEFT_CONTEXT + 1 + _RIGHT_CONTEXT, axis=1
    )


def _compute_activations(weights: list[Floats], inputs: Ids) -> list[Floats]:
    """Every layer's output, ending in log probabilities. `weights` is the embedding, then a matrix and bias a layer."""
    layers = [weights[0][inputs].reshape(len(inputs), -1)]
    for matrix, bias in zip(weights[1:-2:2], weights[2:-2:2], strict=True):
        layers.append(np.maximum(layers[-1] @ matrix + bias, 0))
    logits = layers[-1] @ weights[-2] + weights[-1]
    # The floor keeps gradients clear of subnormal numbers, which are slow.
    logits = np.maximum(logits - logits.max(axis=1, keepdims=True), -25)
    return [*layers, logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))]


def _compute_gradients(weights: list[Floats], inputs: Ids, targets: Ids) -> list[Floats]:
    """Of the mean cross-entropy, in the order of `weights`."""
    *layers, log_probabilities = _compute_activations(weights, inputs)
    error = np.exp(log_probabilities)
    error[np.arange(len(targets)), targets] -= 1
    error /= len(targets)
    gradients: list[Floats] = []
    for depth in reversed(range(len(layers))):
        gradients = [layers[depth].T @ error, error.sum(axis=0), *gradients]
        error = error @ weights[1 + 2 * depth].T
        if depth:
            error *= layers[depth] > 0
    cells = (inputs[:, :, None] * _EMBEDDING_SIZE + np.arange(_EMBEDDING_SIZE)).ravel()
    embedding = np.bincount(cells, error.ravel(), weights[0].size).reshape(weights[0].shape)
    return [embedding.astype(np.float32), *gradients]


def _fit_weights(inputs: Ids, targets: Ids, symbol_count: int, class_count: int) -> list[Floats]:
    """Train with Adam, at a learning rate that rises briefly and then falls to zero."""
    random = np.random.default_rng(0)
    weights: list[NDArray[Any]] = [random.standard_normal((symbol_count, _EMBEDDING_SIZE), dtype=np.float32) / 2]
    for fan_in, fan_out in pairwise([inputs.shape[1] * _EMBEDDING_SIZE, *_HIDDEN_SIZES, class_count]):
        weights += [random.standard_normal((fan_in, fan_out), dtype=np.float32) / fan_in**0.5]
        weights += [np.zeros(fan_out, dtype=np.float32)]
    means, squares = [np.zeros_like(w) for w in weights], [np.zeros_like(w) for w in weights]
    size = min(_BATCH_SIZE, len(targets))
    steps = max(_MIN_STEP_COUNT, _EPOCH_COUNT * len(targets) // size)
    order = np.concatenate([random.permutation(len(targets)) for _ in range(steps * size // len(targets) + 1)])
    for step, batch in enumerate(order[: steps * size].reshape(steps, size)):
        learning_rate = _LEARNING_RATE * min((step + 1) / 100, 1 - step / steps)
        gradients = _compute_gradients(weights, inputs[batch], targets[batch])
        for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
            gradient += 1e-6 * weight  # light weight decay
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient + 1e-16 - square)
            weight -= learning_rate * mean / (np.sqrt(square) + 1e-7)
    return weights
