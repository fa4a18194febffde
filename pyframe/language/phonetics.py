"""Derives attributes, contrasts and confusable pairs from IPA symbols, with PanPhon's features and the vowel chart.

PanPhon: Mortensen, Littell, Bharadwaj, Goyal, Dyer and Levin, COLING 2016. Its features merge several vowels, such as
ɐ, ɜ and ʌ, so height and backness come from the chart.
"""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import permutations
from typing import Any

from pyframe._utils.errors import UsageError
from pyframe.language import ipa
from pyframe.language.inventory import is_vowel_symbol

#: The value of each dimension that applies to a phone, such as {"manner": "stop", "voicing": "voiced"}.
type Description = dict[str, str]

PLACES: tuple[str, ...] = (
    "bilabial",
    "labiodental",
    "dental",
    "alveolar",
    "postalveolar",
    "retroflex",
    "palatal",
    "velar",
    "uvular",
)
PLACES += ("pharyngeal", "glottal")
HEIGHTS = ("open", "open", "open_mid", "mid", "close_mid", "near_close", "close")
BACKNESSES = ("front", "central", "back")
#: The dimensions in the order of feedback, most important first.
DIMENSIONS: tuple[str, ...] = (
    "class",
    "manner",
    "place",
    "voicing",
    "length",
    "glide",
    "rounding",
    "backness",
    "height",
    "nasality",
)
DIMENSIONS += ("aspiration", "palatalization", "tone")

_ATTRIBUTE_NAMES = {
    "son": "sonorant",
    "cont": "continuant",
    "lat": "lateral",
    "strid": "strident",
    "cg": "constricted_glottis",
    "ant": "anterior",
    "cor": "coronal",
    "distr": "distributed",
    "lab": "labial",
    "hi": "high",
    "lo": "low",
    "tense": "tense",
}
#: Letters that PanPhon lacks, and the nearest that it has.
_FALLBACK_LETTERS = {"ɚ": "ə˞", "ɝ": "ɜ˞", "ᵻ": "ɨ", "ᵿ": "ʉ", "ⱱ": "ʋ", "ʜ": "ħ", "ʢ": "ʕ", "ʡ": "ʔ"}
#: Letters whose place or manner PanPhon's features do not single out.
_PLACE_EXCEPTIONS = dict.fromkeys("fvɱʋⱱ", "labiodental") | dict.fromkeys("θð", "dental") | {"ɧ": "velar"}
_PLACE_EXCEPTIONS |= dict.fromkeys("hɦʔ", "glottal")
_MANNER_EXCEPTIONS = {"h": "fricative", "ɦ": "fricative", "ʔ": "stop"} | dict.fromkeys("ɾɽɺⱱ", "tap")
_GLIDE_VOWELS = {"j": "i", "w": "u", "ɥ": "y"}
#: The cost of a difference in each dimension. Other dimensions cost 1, and ordered ones this much for each step.
_STEP_COSTS = {"place": 0.25, "height": 0.4, "backness": 0.5}
#: Each phone is paired with this many nearest phones, besides those that differ from it in one binary dimension.
_NEIGHBOR_COUNT = 3


def is_ipa_letter(character: str) -> bool:
    """Return whether `character` is a base letter of the IPA."""
    return character in _FALLBACK_LETTERS or character in _load_feature_table().seg_dict


def describe_phone(symbol: str) -> Description:
    """Return the articulation of the normalized IPA phone `symbol`. A diphthong has that of its nucleus."""
    clusters = ipa.split_clusters(symbol)
    description = {"length": "long" if ipa.LONG in symbol else "short"}
    if tone := "".join(mark for mark in symbol if mark in ipa.TONE_LETTERS + ipa.TONE_DIACRITICS):
        description["tone"] = tone if tone[0] in ipa.TONE_LETTERS else f"◌{tone}"
    letters = [letter for cluster in clusters if (letter := ipa.get_base_letter(cluster))]
    if is_vowel_symbol(symbol) and letters[0] in ipa.VOWEL_CHART:
        position, last = ipa.VOWEL_CHART[letters[0]], ipa.VOWEL_CHART.get(_GLIDE_VOWELS.get(letters[-1], letters[-1]))
        if len(letters) > 1:
            del description["length"]
        return description | {
            "class": "vowel",
            "height": HEIGHTS[position.height],
            "backness": BACKNESSES[position.backness],
            "rounding": "rounded" if _get_features(letters[0])["round"] > 0 else "unrounded",
            "nasality": "nasalized" if "\u0303" in symbol else "oral",
            "glide": f"towards_{BACKNESSES[last.backness]}" if len(letters) > 1 and last else "steady",
        }
    first, last_features = _get_features(clusters[0]), _get_features(clusters[-1])
    manner = _MANNER_EXCEPTIONS.get(letters[-1]) or _find_manner(last_features)
    is_affricate = len(letters) > 1 and manner == "fricative" and first["cont"] < 0
    return description | {
        "class": "consonant",
        "manner": "affricate" if is_affricate else manner,
        "place": "palatal" if "ç" in unicodedata.normalize("NFC", symbol) else _find_place(letters[-1], last_features),
        "voicing": "voiced" if last_features["voi"] > 0 else "voiceless",
        "aspiration": "aspirated" if set(symbol) & set("ʰʱ\u0324") else "unaspirated",
        "palatalization": "palatalized" if "ʲ" in symbol else "plain",
    }


def compute_distance(first: Description, second: Description) -> float:
    """Return the weighted count of the dimensions in which the descriptions `first` and `second` differ."""
    orders: dict[str, Sequence[str]] = {"place": PLACES, "height": HEIGHTS[1:], "backness": BACKNESSES}
    distance = 10.0 * (first["class"] != second["class"])
    for name in _list_differences(first, second):
        if name in orders:
            step_count = abs(orders[name].index(first[name]) - orders[name].index(second[name]))
            # The vowel chart narrows towards its bottom: a and ɑ are closer than i and ɯ.
            is_narrow = name == "backness" and first["height"] == second["height"] == "open"
            distance += _STEP_COSTS[name] * step_count * (0.3 if is_narrow else 1) + 0.5 * (name == "place")
        else:
            distance += 1
    return distance


def derive_attributes(descriptions: Mapping[str, Description]) -> dict[str, list[str]]:
    """Return the phones of each attribute that splits the inventory `descriptions`. No two phones share all of them."""
    members: dict[str, list[str]] = {"silence": ["SIL"]}
    for symbol, description in descriptions.items():
        names = [f"tone {value}" if name == "tone" else value for name, value in description.items()]
        features = _get_features(ipa.split_clusters(symbol)[-1 if description["class"] == "consonant" else 0])
        names += [name for key, name in _ATTRIBUTE_NAMES.items() if features[key] > 0]
        names += ["voiced"] * (description["class"] == "vowel")
        for name in dict.fromkeys(names):
            if name not in ("consonant", "short", "oral", "unaspirated", "plain", "voiceless", "unrounded"):
                members.setdefault(name, []).append(symbol)
    first_names = {tuple(symbols): name for name, symbols in reversed(members.items())}
    members = {name: symbols for name, symbols in members.items() if first_names[tuple(symbols)] == name}
    vectors = set()
    for symbol in descriptions:
        if (vector := tuple(symbol in symbols for symbols in members.values())) in vectors:
            first_names[symbol,] = f"phone {symbol}"
        vectors.add(vector)
    return members | {name: list(symbols) for symbols, name in first_names.items() if name not in members}


def derive_contrasts(descriptions: Mapping[str, Description]) -> Iterator[tuple[str, dict[str, list[str]]]]:
    """Yield each dimension in which two phones of `descriptions` contrast, with the phones of each of its values."""
    for dimension in DIMENSIONS:
        classes: dict[str, list[str]] = {"silence": ["SIL"]} if dimension == "class" else {}
        values = {(description["class"], description.get(dimension)) for description in descriptions.values()}
        value_counts = Counter(phone_class for phone_class, value in values if value)
        for symbol, description in descriptions.items():
            is_sonorant = description.get("manner", "stop") not in ("stop", "fricative", "affricate")
            is_constant = dimension != "class" and value_counts[description["class"]] < 2
            is_redundant = is_constant or (dimension == "voicing" and is_sonorant)
            if dimension in description and not is_redundant:
                classes.setdefault(description[dimension], []).append(symbol)
        if len(classes) > 1:
            yield dimension, classes


def derive_substitutions(descriptions: Mapping[str, Description]) -> Iterator[tuple[str, str, str]]:
    """Yield (process, intended, said) for the confusable pairs of `descriptions`, in both directions."""
    pairs = set()
    for symbol, description in descriptions.items():
        others = {s: d for s, d in descriptions.items() if s != symbol and d["class"] == description["class"]}
        ranked = sorted(others, key=lambda other: compute_distance(description, others[other]))
        pairs |= {frozenset((symbol, other)) for other in ranked[:_NEIGHBOR_COUNT]}
        for other in ranked:
            differences = _list_differences(description, others[other])
            if len(differences) == 1 and differences[0] not in ("place", "height", "manner"):
                pairs.add(frozenset((symbol, other)))
        # A short vowel is often laxer than its long partner: German iː and ɪ.
        if description.get("length") == "long" and description["class"] == "vowel":
            short = [other for other in ranked if others[other].get("length") == "short"]
            pairs |= {frozenset((symbol, other)) for other in short[:2]}
    for intended, said in permutations(descriptions, 2):
        if {intended, said} in pairs:
            yield _name_process(descriptions[intended], descriptions[said]), intended, said


def _name_process(intended: Description, said: Description) -> str:
    differences = _list_differences(intended, said)
    if differences == ["tone"]:
        return "tone_change"
    is_open = intended.get("height") == said.get("height") == "open"
    if "length" in differences and set(differences) <= {"length", "backness" if is_open else "height"}:
        return "lengthening" if said["length"] == "long" else "shortening"
    if intended["class"] == "vowel":
        return "vowel_change"
    manners = intended["manner"], said["manner"]
    if manners in (("fricative", "stop"), ("affricate", "stop")):
        return "stopping"
    if manners[0] in ("lateral", "trill", "tap") and manners[1] == "approximant":
        return "gliding"
    if differences == ["place"]:
        return "fronting" if PLACES.index(said["place"]) < PLACES.index(intended["place"]) else "backing"
    if differences == ["voicing"]:
        return "voicing" if said["voicing"] == "voiced" else "devoicing"
    by_manners = {
        ("affricate", "fricative"): "deaffrication",
        ("fricative", "affricate"): "affrication",
        ("stop", "affricate"): "affrication",
        ("nasal", "stop"): "denasalization",
    }
    return by_manners.get(manners, "consonant_change")


def _list_differences(first: Description, second: Description) -> list[str]:
    return [name for name in DIMENSIONS if name in first and name in second and first[name] != second[name]]


def _find_manner(features: Mapping[str, int]) -> str:
    if features["nas"] > 0:
        return "nasal"
    if features["son"] < 0:
        return "fricative" if features["cont"] > 0 else "stop"
    if features["lat"] > 0:
        return "lateral"
    return "trill" if features["cons"] > 0 else "approximant"


def _find_place(letter: str, features: Mapping[str, int]) -> str:
    is_dental = features["distr"] > 0 and features["ant"] > 0
    features = _get_features(letter)  # a secondary articulation changes "hi" and "back", and not the place
    if letter in _PLACE_EXCEPTIONS:
        return _PLACE_EXCEPTIONS[letter]
    if features["cor"] > 0:
        if features["ant"] > 0 or letter in "ɮɺ":
            return "dental" if is_dental else "alveolar"
        return "retroflex" if features["distr"] <= 0 else "palatal" if features["hi"] > 0 else "postalveolar"
    if features["lab"] > 0:
        return "bilabial"
    if features["hi"] > 0:
        return "palatal" if features["back"] < 0 else "velar"
    return "pharyngeal" if features["lo"] > 0 else "uvular"


@cache
def _get_features(cluster: str) -> Mapping[str, int]:
    """Return PanPhon's features of `cluster`, without the marks that it does not know on that letter."""
    table, letter = _load_feature_table(), ipa.get_base_letter(cluster) or "ʔ"
    known = _FALLBACK_LETTERS.get(letter, letter)
    for mark in cluster.partition(letter)[2]:
        if known + mark in table.seg_dict:
            known += mark
    return dict(table.seg_dict[known].items())


@cache
def _load_feature_table() -> Any:
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # a docstring in panphon 0.22
            from panphon import FeatureTable
    except ImportError:
        raise UsageError(
            'starting a language needs panphon: in a copy of the source, run pip install ".[train]"'
        ) from None
    return FeatureTable()
