"""A word's pronunciations with their stress patterns, and the operations that combine them."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice, product

#: The stress value of a consonant, or of a vowel whose source does not mark stress.
UNKNOWN_STRESS = -1
#: Bounds the product of the parts' variants in a phrase, so that a word with several phrases stays alignable.
MAX_COMBINATION_COUNT = 8

#: Phone ids.
Pronunciation = tuple[int, ...]
Pronunciations = tuple[Pronunciation, ...]
#: One value per phone: 1 primary, 2 secondary, 0 unstressed, or UNKNOWN_STRESS.
StressPattern = tuple[int, ...]
#: Each distinct pronunciation, in order, with one or more stress patterns. Treated as immutable.
Variants = dict[Pronunciation, tuple[StressPattern, ...]]


def create_unstressed_variants(pronunciations: Iterable[Pronunciation]) -> Variants:
    """Return `pronunciations` as variants whose stress is unknown."""
    return {phones: ((UNKNOWN_STRESS,) * len(phones),) for phones in pronunciations}


def merge_variants(sources: Sequence[Variants]) -> Variants:
    """Return the ordered union of `sources`, in linear time. Known stress patterns replace unknown ones."""
    if len(sources) == 1:
        return sources[0]
    patterns_by_phones: dict[Pronunciation, dict[StressPattern, None]] = {}
    for source in sources:
        for phones, patterns in source.items():
            patterns_by_phones.setdefault(phones, {}).update(dict.fromkeys(patterns))
    return {
        phones: tuple(filter(has_known_stress, patterns)) or tuple(patterns)
        for phones, patterns in patterns_by_phones.items()
    }


def concatenate_variants(parts: Iterable[Variants], max_count: int = MAX_COMBINATION_COUNT) -> Variants:
    """Return the first `max_count` concatenations of one variant from each of `parts`."""
    combinations = []
    for choice in islice(product(*(part.items() for part in parts)), max_count):
        pattern_choices = islice(product(*(patterns for _, patterns in choice)), max_count)
        joined_phones = tuple(chain.from_iterable(phones for phones, _ in choice))
        combinations.append({joined_phones: tuple(tuple(chain(*patterns)) for patterns in pattern_choices)})
    return merge_variants(combinations)


def has_known_stress(pattern: StressPattern) -> bool:
    """Return whether `pattern` gives the stress of any phone."""
    return pattern.count(UNKNOWN_STRESS) < len(pattern)


def compute_edit_distance(source: Pronunciation, target: Pronunciation) -> int:
    """Return the Levenshtein distance between the phone sequences `source` and `target`."""
    row = list(range(len(target) + 1))
    for row_index, source_phone in enumerate(source, start=1):
        previous_row, row = row, [row_index]
        for index, target_phone in enumerate(target):
            substitution_cost = previous_row[index] + (source_phone != target_phone)
            row.append(min(substitution_cost, previous_row[index + 1] + 1, row[index] + 1))
    return row[-1]
