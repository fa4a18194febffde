"""Which letter makes which sound: every letter of a word takes no phone, one, or two ("x" takes K S)."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_ITERATION_COUNT = 5

Ids = NDArray[np.int64]


def align_letters(
    pairs: Sequence[tuple[Sequence[int], Sequence[int]]], letter_count: int, phone_count: int
) -> list[tuple[Ids, Ids]]:
    """Align spellings with pronunciations by Viterbi training of P(sound | letter).

    A sound is coded first * phone_count + last, with 0 for an absent phone. Returns (letters, sounds) arrays of
    shape (words, length), a pair for each size of word. Words with over two phones a letter are left out.
    """
    by_size = defaultdict(list)
    for spelling, pronunciation in pairs:
        if len(pronunciation) <= 2 * len(spelling):
            by_size[len(spelling), len(pronunciation)].append([*spelling, *pronunciation])
    groups = [np.hsplit(np.array(rows), [length]) for (length, _), rows in sorted(by_size.items())]

    # The first guess spreads each word's phones evenly over its letters.
    counts = np.full((letter_count, phone_count**2), 1e-3)
    for letters, phones in groups:
        middles = (np.arange(letters.shape[1]) + 0.5) / letters.shape[1]
        np.add.at(counts, (letters, phones[:, (middles * phones.shape[1]).astype(int)]), 1)
        np.add.at(counts[:, 0], letters, 0.2)
    for _ in range(_ITERATION_COUNT):
        scores = np.log(counts / counts.sum(axis=1, keepdims=True))
        aligned = [(letters, _find_best_sounds(letters, phones, scores, phone_count)) for letters, phones in groups]
        counts[:] = 1e-3
        for letters, sounds in aligned:
            np.add.at(counts, (letters, sounds), 1)
    return aligned


def _find_best_sounds(letters: Ids, phones: Ids, scores: NDArray[np.float64], phone_count: int) -> Ids:
    words, length = letters.shape
    # sounds[k, w, j]: the sound of the k phones that end word w's first j phones.
    sounds = np.zeros((3, words, phones.shape[1] + 1), dtype=np.int64)
    sounds[1, :, 1:] = phones
    sounds[2, :, 2:] = phones[:, :-1] * phone_count + phones[:, 1:]
    best = np.full(sounds.shape[1:], -np.inf)
    best[:, 0] = 0
    taken = []
    for i in range(length):
        paths = np.full(sounds.shape, -np.inf)
        paths[0], paths[1, :, 1:], paths[2, :, 2:] = best, best[:, :-1], best[:, :-2]
        # Rounding makes "ll" a true tie whichever way the sum was taken, so the same letter always takes the L.
        paths += scores[letters[:, i, None], sounds]
        taken.append(paths.round(6).argmax(axis=0))
        best = paths.max(axis=0)
    result = np.empty_like(letters)
    rows, end = np.arange(words), np.full(words, phones.shape[1])
    for i in reversed(range(length)):
        count = taken[i][rows, end]
        result[:, i] = sounds[count, rows, end]
        end -= count
    return result
