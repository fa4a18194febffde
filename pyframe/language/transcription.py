"""Parses phone names and IPA into phone ids and stress."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import product

from pyframe._utils.errors import InputError
from pyframe.language.ipa import (
    STRESS_MARKS,
    TONE_LETTERS,
    VOWEL_CHART,
    attach_tones,
    is_mark,
    normalize_ipa,
    remove_ties,
    split_clusters,
)
from pyframe.language.variants import (
    UNKNOWN_STRESS,
    Pronunciation,
    StressPattern,
    Variants,
    compute_edit_distance,
    merge_variants,
)

SILENCE = 0
#: The aligner's limits for one word (`rust/align/mod.rs`). The phone count is summed over its pronunciations.
MAX_PRONUNCIATION_COUNT, MAX_WORD_PHONE_COUNT = 64, 4000
STRESS_AND_POSITION = re.compile(r"(?<=.)([012])?(_[BEIS])?$", re.IGNORECASE)  # AH0, and Kaldi's AH0_B

_PHONE_NAME = re.compile(r"\w+", re.ASCII)
# "a|b", "a, b", "a; b", "a ~ b", "a / b", "/a/ /b/" and "[a] [b]".
ALTERNATIVE_SEPARATOR = re.compile(r"[|,;]|\s[~/]\s|(?<=[/\]])\s+(?=[/\[])")
# IPA stress, length, syllable breaks, ties and secondary articulation: detail finer than a phone.
_IPA_DETAIL = frozenset("ˈˌ'ːˑ.‿ʰʲʷ\u0361\u032a\u032f\u031a\u0303\u0325\u032c")
#: The pseudo phone id of a stress mark, which applies to the next vowel.
_MARK = -1
# Resolution compares 2**count expansions with the reference. Dictionary words stay within both limits.
_MAX_AMBIGUOUS_COUNT, _MAX_RESOLVED_PHONE_COUNT = 6, 60

#: (phone id, stress) pairs.
type _Segments = Sequence[tuple[int, int]]


class TranscriptionParser:
    """Parses the transcriptions of one phone set.

    An ambiguous symbol parses to a pseudo phone id from `len(names)` upwards, which `resolve_variants` replaces.

    Args:
        names: The phone names, indexed by id.
        symbols: The phone ids of every spelling other than a name.
        ambiguous_symbols: The candidate phone ids of each symbol whose meaning differs between dictionaries.
        vowels: The ids of the vowels.
        ignored_marks: Marks that are dropped where no spelling has them, besides those of `_IPA_DETAIL`.
        folds_any_case: Whether every spelling matches in either case, as in a legacy directory.
    """

    def __init__(
        self,
        names: Sequence[str],
        symbols: Mapping[str, Pronunciation],
        ambiguous_symbols: Mapping[str, Pronunciation],
        vowels: Collection[int],
        ignored_marks: str = "",
        folds_any_case: bool = False,
    ) -> None:
        self._names, self._name_set = names, frozenset(names)
        self._ambiguous = dict(enumerate(ambiguous_symbols.items(), start=len(names)))
        self._vowels = {*vowels, *(key for key, (_, phones) in self._ambiguous.items() if phones[0] in vowels)}
        symbols = {**symbols, **{symbol: (key,) for key, (symbol, _) in self._ambiguous.items()}}

        self._spellings: dict[str, _Segments] = {
            f"{name}{stress}": self._add_stress((phone,), stress)
            for phone, name in enumerate(names)
            for stress in range(3)
        }
        self._spellings |= {symbol: self._add_stress(phones) for symbol, phones in symbols.items()}
        self._spellings |= {name: self._add_stress((phone,)) for phone, name in enumerate(names)}
        # In IPA and SAMPA case distinguishes phones, so only capitalized names of several letters are folded.
        self._folds_any_case = folds_any_case
        self._caseless_spellings = {
            symbol.lower(): segments
            for symbol, segments in self._spellings.items()
            if folds_any_case or (symbol.isupper() and len(symbol.rstrip("012")) > 1)
        }

        ipa = {normalize_ipa(symbol): phones for symbol, phones in symbols.items() if not symbol.isupper()}
        ipa = {remove_ties(symbol): phones for symbol, phones in ipa.items()} | ipa
        self._ignored_marks = _IPA_DETAIL | set(ignored_marks)
        self._has_tones = any(symbol[0] in VOWEL_CHART and symbol[-1] in TONE_LETTERS for symbol in ipa)
        ordered = sorted(ipa, key=lambda symbol: (-len(split_clusters(symbol)), -len(symbol)))
        self._ipa_pattern = re.compile("|".join([*(f"({self._build_pattern(s, ipa)})" for s in ordered), "."]))
        self._ipa_segments = [self._add_stress(ipa[symbol]) for symbol in ordered]

    def parse_transcription(self, transcription: str) -> tuple[Pronunciation, StressPattern]:
        """Return the phone ids and stress of `transcription`: names or IPA, separated by spaces, or unspaced IPA."""
        if self._has_tones:
            transcription = attach_tones(normalize_ipa(transcription))
        symbols = unicodedata.normalize("NFC", transcription).strip().strip("/[]").split()
        segments: list[tuple[int, int]] = []
        for symbol in symbols:
            parsed = self._spellings.get(symbol)
            # Among spaced names, "tt" is a typo and not two IPA letters.
            may_be_ipa = parsed is None and (len(symbols) == 1 or not _PHONE_NAME.fullmatch(symbol))
            if may_be_ipa and not (symbol.upper() in self._name_set and self._find_name(symbol)):
                parsed = self._split_ipa(symbol)
            if parsed is None and (parsed := self._find_name(symbol)) is None:
                raise InputError(f"unknown phone '{symbol[:40]}'")
            segments += parsed
        return self._apply_stress_marks(segments)

    def parse_variants(self, transcriptions: str) -> Variants:
        """Return the variants in `transcriptions`, which "|", commas or semicolons separate. None contains silence."""
        variants: list[Variants] = []
        for transcription in ALTERNATIVE_SEPARATOR.split(transcriptions):
            phones, stress = self.parse_transcription(transcription)
            if SILENCE in phones:  # unless it is IPA's "sil", a seal
                phones, stress = self._apply_stress_marks(self._split_ipa(transcription.strip(" /[]")) or ())
            if not phones or SILENCE in phones:
                raise InputError(f"a pronunciation needs phones and no silence, but got '{transcription.strip()[:40]}'")
            variants.append({phones: (stress,)})
        return merge_variants(variants)

    def find_name(self, symbol: str) -> Pronunciation | None:
        """Return the ids of the single `symbol`, ignoring case, stress and Kaldi's position suffix, or None."""
        segments = self._find_name(symbol)
        return None if segments is None else tuple(phone for phone, _ in segments)

    def is_vowel(self, phone: int) -> bool:
        """Return whether the id `phone`, which may be an ambiguous symbol's, is a vowel."""
        return phone in self._vowels

    def is_ambiguous(self, phones: Pronunciation) -> bool:
        """Return whether `phones` contains the pseudo id of an ambiguous symbol."""
        return max(phones, default=SILENCE) >= len(self._names)

    def check_unambiguous(self, phones: Pronunciation) -> None:
        """Raise InputError, naming the symbol, if `phones` contains an ambiguous one."""
        if self.is_ambiguous(phones):
            symbol, candidates = self._ambiguous[max(phones)]
            choices = " or ".join(self._names[phone] for phone in candidates)
            raise InputError(f"the symbol '{symbol}' is ambiguous; write {choices}")

    def find_nearest_expansions(self, phones: Pronunciation, references: Variants) -> list[Pronunciation]:
        """Return the expansions of the ambiguous `phones` at the minimum edit distance from `references`, if any."""
        ambiguous_count = sum(phone in self._ambiguous for phone in phones)
        if not references or ambiguous_count > _MAX_AMBIGUOUS_COUNT or len(phones) > _MAX_RESOLVED_PHONE_COUNT:
            return []
        candidates = (self._ambiguous[phone][1] if phone in self._ambiguous else (phone,) for phone in phones)
        distances = {
            expansion: min(compute_edit_distance(expansion, reference) for reference in references)
            for expansion in product(*candidates)
        }
        min_distance = min(distances.values())
        return [expansion for expansion, distance in distances.items() if distance == min_distance]

    def count_meanings(self, variants: Variants, references: Variants) -> Counter[tuple[int, int]]:
        """Count the (pseudo id, phone id) pairs of the ambiguous `variants` that `references` resolve uniquely."""
        counts: Counter[tuple[int, int]] = Counter()
        for phones in filter(self.is_ambiguous, variants):
            if len(expansions := self.find_nearest_expansions(phones, references)) == 1:
                counts.update(pair for pair in zip(phones, expansions[0], strict=True) if pair[0] != pair[1])
        return counts

    def resolve_variants(
        self, variants: Variants, references: Variants, defaults: Mapping[int, int] | None = None
    ) -> Variants:
        """Replace the ambiguous symbols in `variants`. Raises InputError if neither other argument resolves one.

        Args:
            variants: The result of `parse_variants`.
            references: The same word's variants in the built-in lexicon; empty for an unknown word.
            defaults: The phone id for each pseudo id, used where `references` does not select one expansion.
        """
        resolved = []
        for phones, patterns in variants.items():
            expansions = [phones]
            if self.is_ambiguous(phones):
                default = tuple((defaults or {}).get(phone, phone) for phone in phones)
                expansions = self.find_nearest_expansions(phones, references)
                if not expansions or default in expansions:
                    self.check_unambiguous(default)
                    expansions = [default]
            resolved.append(dict.fromkeys(expansions, patterns))
        return merge_variants(resolved)

    def _add_stress(self, phones: Pronunciation, stress: int = UNKNOWN_STRESS) -> _Segments:
        return [(phone, stress if phone in self._vowels else UNKNOWN_STRESS) for phone in phones]

    def _find_name(self, symbol: str) -> _Segments | None:
        # The exact spelling goes first, because some phone sets distinguish phones by case or by a digit.
        if symbol in self._spellings:
            return self._spellings[symbol]
        suffix = STRESS_AND_POSITION.search(symbol)
        bare = symbol[: suffix.start()] if suffix else symbol
        segments = self._spellings.get(bare)
        if not segments and (self._folds_any_case or bare.islower() or bare.istitle() or bare.isupper()):
            if exact := self._caseless_spellings.get(symbol.lower()):
                return exact
            segments = self._caseless_spellings.get(bare.lower())
        if segments and suffix and suffix[1]:
            return self._add_stress(tuple(phone for phone, _ in segments), int(suffix[1]))
        return segments

    def _build_pattern(self, symbol: str, ipa: Mapping[str, Pronunciation]) -> str:
        """Return a regular expression for `symbol`, one of the spellings `ipa`, with any ignored marks on its letters.

        A tie does not hide "tʃ", but a break or a stress mark keeps "t.ʃ" two phones. So does a mark that makes one
        of the letters another phone: "aːɪ" is not "aɪ" where "aː" and "a" differ.
        """
        skipped = self._ignored_marks - {".", *STRESS_MARKS}
        gap = f"[{re.escape(''.join(sorted(skipped)))}]*"
        clusters, parts = split_clusters(symbol), []
        for cluster in clusters:
            plain = ipa.get(cluster, ())
            contrastive = sorted(mark for mark in skipped if ipa.get(normalize_ipa(cluster + mark), plain) != plain)
            is_guarded = contrastive and len(clusters) > 1 and not self.is_ambiguous(plain)
            guard = f"(?!{gap}[{re.escape(''.join(contrastive))}])" if is_guarded else ""
            parts.append(gap.join(map(re.escape, cluster)) + guard)
        if len(clusters) > 1:  # "eǰ" is not "ej" and a stray mark
            bound_marks = {mark for other in ipa for mark in other[1:] if is_mark(mark) and mark not in ipa} - skipped
            parts[-1] += f"(?!{gap}[{re.escape(''.join(sorted(bound_marks)))}])" if bound_marks else ""
        return gap.join(parts)

    def _split_ipa(self, run: str) -> _Segments | None:
        """Split unspaced IPA, longest symbol first. Returns None if `run` has an unknown character."""
        segments: list[tuple[int, int]] = []
        for match in self._ipa_pattern.finditer(normalize_ipa(run)):
            if match.lastindex:
                segments += self._ipa_segments[match.lastindex - 1]
            elif match[0] in STRESS_MARKS:
                segments.append((_MARK, STRESS_MARKS[match[0]]))
            elif match[0] not in self._ignored_marks:
                return None
        return segments

    def _apply_stress_marks(self, segments: _Segments) -> tuple[Pronunciation, StressPattern]:
        """Move each mark to the next vowel. In a transcription with marks, the other vowels are unstressed."""
        phones, stress = zip(*segments, strict=True) if segments else ((), ())
        if _MARK not in phones:
            return phones, stress
        pattern, pending_stress = [], 0
        for phone, value in segments:
            if phone == _MARK:
                pending_stress = value
            elif phone in self._vowels:
                pattern.append(pending_stress if value == UNKNOWN_STRESS else value)
                pending_stress = 0
            else:
                pattern.append(UNKNOWN_STRESS)
        return tuple(phone for phone in phones if phone != _MARK), tuple(pattern)
