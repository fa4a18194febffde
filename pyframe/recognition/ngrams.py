"""Estimates a small language model from sentences, by interpolated Kneser-Ney smoothing (Chen and Goodman, 1998)."""

import math
from collections import Counter
from collections.abc import Iterable

from pyframe._utils.errors import UsageError

Gram = tuple[str, ...]

_BEGIN, _END = "<s>", "</s>"
#: The conventional absolute discount of Kneser-Ney smoothing.
_DISCOUNT = 0.75


def estimate_arpa(sentences: Iterable[str], order: int = 3, words: Iterable[str] | None = None) -> str:
    """Estimate an n-gram model from sentences whose words are separated by spaces.

    Args:
        sentences: The training sentences, or one string with a sentence on each line.
        order: The maximum n-gram length, from 1 to 9.
        words: The vocabulary, by default the sentences' own. One that they lack gets a small probability.

    Returns:
        The text of an ARPA file.
    """
    if order not in range(1, 10):
        raise UsageError(f"the order must be from 1 to 9, not {order!r}")
    texts = [
        (_BEGIN, *sentence.split(), _END)
        for sentence in (sentences.splitlines() if isinstance(sentences, str) else sentences)
    ]
    vocabulary = {_BEGIN, _END, *((word for text in texts for word in text) if words is None else words)}
    counts: list[Counter[Gram]] = [Counter() for _ in range(order + 1)]
    for size in range(order, 0, -1):
        grams = (text[start : start + size] for text in texts for start in range(len(text) - size + 1))
        # A shorter n-gram counts once for each word that it follows, unless nothing can come before it.
        counts[size].update(g for g in grams if (size == order or g[0] == _BEGIN) and vocabulary.issuperset(g))
        counts[size - 1].update(gram[1:] for gram in counts[size])
    counts[1] = Counter({(word,): counts[1][word,] for word in vocabulary - {_BEGIN}})

    probability: dict[Gram, float] = {(): 1 / len(counts[1])}
    back_off: dict[Gram, float] = {}
    for table in counts[1:]:
        totals: Counter[Gram] = Counter()
        for gram, count in table.items():
            totals[gram[:-1]] += count
        type_counts = Counter(gram[:-1] for gram, count in table.items() if count)
        back_off |= {
            history: _DISCOUNT * type_counts[history] / total if total else 1 for history, total in totals.items()
        }
        for gram, count in table.items():
            discounted = (count - _DISCOUNT) / totals[gram[:-1]] if count else 0
            probability[gram] = discounted + back_off[gram[:-1]] * probability[gram[1:]]
    probability[_BEGIN,] = 1e-99

    sections = [sorted(gram for gram in probability if len(gram) == size) for size in range(1, order + 1)]
    lines = ["\\data\\", *(f"ngram {size}={len(grams)}" for size, grams in enumerate(sections, 1))]
    for size, section in enumerate(sections, 1):
        lines += ["", f"\\{size}-grams:"]
        for gram in section:
            weight = f"\t{math.log10(back_off.get(gram, 1)):.5f}" if size < order else ""
            lines.append(f"{math.log10(probability[gram]):.5f}\t{' '.join(gram)}{weight}")
    return "\n".join([*lines, "", "\\end\\", ""])
