"""Who speaks in which recording, and splits that keep each speaker on one side."""

from collections.abc import Iterable, Sequence

import numpy as np

from pyframe._utils.cache import digest
from pyframe._utils.errors import UsageError
from pyframe._utils.progress import log
from pyframe.records.utterance import Utterance

#: A speaker's corpus, or "" where that is not a public one, and name.
type SpeakerId = tuple[str, str]
#: The sorted speaker names of each corpus, as a model records them.
type SpeakerTable = dict[str, list[str]]


def get_speaker_id(utterance: Utterance) -> SpeakerId:
    """Return who speaks in `utterance`. Where its corpus does not say, every recording is another speaker's."""
    return utterance.corpus or "", utterance.speaker or utterance.id


def index_speakers(utterances: Sequence[Utterance]) -> np.ndarray:
    """Number the speakers of `utterances` from 0, in order of appearance. Returns shape `(len(utterances),)`."""
    indices: dict[SpeakerId, int] = {}
    return np.array([indices.setdefault(get_speaker_id(utterance), len(indices)) for utterance in utterances], np.int64)


def list_speakers(utterances: Iterable[Utterance]) -> SpeakerTable:
    """Return the speakers of `utterances`, by corpus."""
    table: SpeakerTable = {}
    for corpus, name in sorted(set(map(get_speaker_id, utterances))):
        table.setdefault(corpus, []).append(name)
    return table


def merge_speakers(first: SpeakerTable, second: SpeakerTable) -> SpeakerTable:
    """Return the union of the tables `first` and `second`."""
    return {corpus: sorted({*first.get(corpus, ()), *second.get(corpus, ())}) for corpus in sorted({*first, *second})}


def match_speakers(utterances: Sequence[Utterance], speakers: SpeakerTable) -> np.ndarray:
    """Test whether each of `utterances` is by one of `speakers`. Only two public corpora cannot share a speaker.

    Returns:
        Shape `(len(utterances),)`.
    """
    corpora_by_name: dict[str, set[str]] = {}
    for corpus, names in speakers.items():
        for name in names:
            corpora_by_name.setdefault(name, set()).add(corpus)
    pairs = ((corpus, corpora_by_name.get(name, set())) for corpus, name in map(get_speaker_id, utterances))
    return np.array([bool(corpora & {corpus, ""} if corpus else corpora) for corpus, corpora in pairs], bool)


def compute_speaker_quantiles(utterances: Sequence[Utterance], seed: int) -> np.ndarray:
    """Shuffle each corpus's speakers using `seed`. Every split by speaker is a threshold on the result.

    With a single speaker, the utterances are shuffled instead.

    Returns:
        Shape `(len(utterances),)`: `(rank + 0.5) / speaker_count`.
    """
    speakers = list(map(get_speaker_id, utterances))
    if len(set(speakers)) == 1:
        speakers = [("", str(index)) for index in range(len(utterances))]
    shuffled = sorted(set(speakers), key=lambda speaker: digest(seed, speaker))
    quantiles: dict[SpeakerId, float] = {}
    for corpus in {corpus for corpus, _ in shuffled}:
        members = [speaker for speaker in shuffled if speaker[0] == corpus]
        quantiles |= {speaker: (rank + 0.5) / len(members) for rank, speaker in enumerate(members)}
    return np.array([quantiles[speaker] for speaker in speakers])


def hold_out_speakers(utterances: Sequence[Utterance], fraction: float, seed: int) -> np.ndarray:
    """Select about `fraction` of the speakers of `utterances`, using `seed`. Neither side is left empty.

    Returns:
        Shape `(len(utterances),)`: whether each is held out.
    """
    if len(utterances) < 2:
        raise UsageError(f"training needs at least two usable recordings, and there are {len(utterances)}")
    if len(set(map(get_speaker_id, utterances))) == 1:
        log.warning("there is only one speaker, so thresholds are set on recordings of theirs and may not suit others")
    quantiles = compute_speaker_quantiles(utterances, seed)
    if quantiles.min() == quantiles.max():  # one speaker from each of several corpora
        quantiles = index_speakers(utterances)
    return (quantiles <= max(fraction, quantiles.min())) & (quantiles < quantiles.max())
