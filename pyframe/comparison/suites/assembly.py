"""A seeded generator of assembled recordings: real speech, cut and rearranged as a session or a reading would go."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice

import numpy as np

from pyframe._utils.cache import digest
from pyframe._utils.clock import RATE
from pyframe._utils.errors import UsageError
from pyframe.comparison.suites.voices import Clip, Voice, mix_clips, shift_pitch, synthesize_music
from pyframe.records.utterance import Interval

#: The length of a word list, and of a list in which every word is modelled.
_LIST_WORD_COUNT, _MIN_IMITATION_WORD_COUNT = 12, 4
#: A voice needs this many sentences, so that a passage and other talk can be taken from it.
_MIN_SENTENCE_COUNT = 6
#: The partner is one of this many adults that share the most words with the assessed speaker.
_PARTNER_CANDIDATE_COUNT = 4


@dataclass(frozen=True)
class AssembledRecording:
    """A recording with its ground truth.

    Attributes:
        id: Its kind and index.
        samples: Float32, at 16 kHz.
        words: The prompt.
        said_at: For each word, the start and end in seconds of every time that the assessed speaker said it.
        turns: Every clip of speech, labelled with its speaker's name.
        speaker: The name of the assessed speaker, or "all" for readers who take turns.
    """

    id: str
    samples: np.ndarray
    words: list[str]
    said_at: list[list[tuple[float, float]]]
    turns: list[Interval]
    speaker: str


@dataclass
class _Timeline:
    """A recording under construction. `speaker` is assessed, and the others are drawn from `voices`."""

    speaker: Voice
    voices: Sequence[Voice]
    rng: np.random.Generator
    words: list[str] = field(default_factory=list)
    said_at: list[list[tuple[float, float]]] = field(default_factory=list)
    clips: list[tuple[float, Clip]] = field(default_factory=list)
    assesses_all: bool = False

    def add_to_prompt(self, words: Sequence[str]) -> int:
        """Append `words` to the prompt, and return the index of the first."""
        self.words += words
        self.said_at += [[] for _ in words]
        return len(self.words) - len(words)

    def add_clip(self, clip: Clip, word_index: int | None = None, pause: tuple[float, float] = (0.25, 1.0)) -> None:
        """Append `clip` after a `pause` in that range of seconds. Its words are the prompt's from `word_index` on."""
        end = self.clips[-1][0] + len(self.clips[-1][1].samples) / RATE if self.clips else 0
        start = end + self.rng.uniform(*pause)
        self.clips.append((start, clip))
        for index, word in enumerate(clip.words if word_index is not None else (), word_index or 0):
            self.said_at[index].append((round(start + word.start, 3), round(start + word.end, 3)))

    def add_reading(self, sentences: Sequence[Clip]) -> None:
        """Append `sentences` to the prompt and to the recording."""
        for sentence in sentences:
            self.add_clip(sentence, self.add_to_prompt([word.label for word in sentence.words]), (0.1, 0.6))

    def add_talk(self, sentences: Sequence[Clip], seconds: float) -> None:
        """Append at least `seconds` of `sentences`, or all of them, as talk that is not in the prompt."""
        for sentence in _take_seconds(sentences, seconds):
            self.add_clip(sentence, pause=(0.1, 0.6))

    def draw[T](self, items: Sequence[T]) -> T:
        """Return one of `items`."""
        return items[int(self.rng.integers(len(items)))]

    def shuffle[T](self, items: Sequence[T]) -> list[T]:
        """Return `items` in a random order."""
        return [items[index] for index in self.rng.permutation(len(items)).tolist()]

    def draw_partner(self) -> Voice:
        """Return another adult, who has said many of the words that `speaker` has."""
        adults = [voice for voice in self.voices if not voice.is_child and voice is not self.speaker]
        if not adults:
            raise UsageError(f"assembled recordings need an adult besides the speaker {self.speaker.name}")
        adults.sort(key=lambda voice: -len(voice.words.keys() & self.speaker.words.keys()))
        return self.draw(adults[:_PARTNER_CANDIDATE_COUNT])

    def draw_passage(self) -> tuple[list[Clip], list[Clip]]:
        """Return 15 to 30 s of the sentences of `speaker`, at least two and at most half of them, and the others."""
        sentences = self.shuffle(self.speaker.sentences)
        length = np.clip(len(_take_seconds(sentences, self.rng.uniform(15, 30))), 2, len(sentences) // 2)
        return sentences[:length], sentences[length:]


def _take_seconds(sentences: Sequence[Clip], seconds: float) -> Sequence[Clip]:
    ends = np.cumsum([len(sentence.samples) for sentence in sentences])
    last_index = int(np.searchsorted(ends, seconds * RATE))
    return sentences[: last_index + 1]


def _assemble_word_list(timeline: _Timeline) -> None:
    """An adult chats, models words and says them back. Some words are never said, and some lists are shuffled."""
    speaker, partner, rng = timeline.speaker, timeline.draw_partner(), timeline.rng
    shared = timeline.shuffle([word for word in speaker.words if word in partner.words])[: _LIST_WORD_COUNT - 4]
    never_said = timeline.shuffle([word for word in partner.words if word not in speaker.words])[:2]
    unshared = timeline.shuffle([word for word in speaker.words if word not in shared])
    timeline.add_to_prompt(timeline.shuffle([*shared, *never_said, *unshared][:_LIST_WORD_COUNT]))

    def add_chat() -> None:
        sentence = timeline.draw(partner.sentences)
        length = min(len(sentence.words), int(rng.integers(3, 10)))
        first = int(rng.integers(len(sentence.words) - length + 1))
        timeline.add_clip(sentence.slice_words(first, first + length))

    order = list(enumerate(timeline.words))
    for index, word in timeline.shuffle(order) if rng.random() < 0.25 else order:
        if rng.random() < 0.4:
            add_chat()
        if word in partner.words and rng.random() < 0.75:
            timeline.add_clip(timeline.draw(partner.words[word]))
        if word in speaker.words:
            for _ in range(1 + (rng.random() < 0.15)):
                timeline.add_clip(timeline.draw(speaker.words[word]), index)
            if word in partner.words and rng.random() < 0.3:
                timeline.add_clip(timeline.draw(partner.words[word]))


def _assemble_imitation(timeline: _Timeline) -> None:
    """An adult says each word, and the speaker repeats it. Nobody says anything else."""
    partner = timeline.draw_partner()
    shared = timeline.shuffle([word for word in timeline.speaker.words if word in partner.words])
    for word in shared[:_LIST_WORD_COUNT] if len(shared) >= _MIN_IMITATION_WORD_COUNT else ():
        timeline.add_clip(timeline.draw(partner.words[word]))
        timeline.add_clip(timeline.draw(timeline.speaker.words[word]), timeline.add_to_prompt([word]))


def _assemble_solo_list(timeline: _Timeline) -> None:
    """One speaker says a list, some words twice, at a pitch that changes by up to three semitones either way."""
    words, rng = timeline.speaker.words, timeline.rng
    for word in timeline.shuffle(list(words))[: rng.integers(_MIN_IMITATION_WORD_COUNT, 2 * _LIST_WORD_COUNT)]:
        index = timeline.add_to_prompt([word])
        for clip in timeline.shuffle(words[word])[: 1 + (rng.random() < 0.6)]:
            timeline.add_clip(shift_pitch(clip, 2 ** (rng.uniform(-3, 3) / 12)), index)


def _assemble_reading(timeline: _Timeline) -> None:
    """One speaker reads all their sentences, or two minutes of them."""
    timeline.add_reading(_take_seconds(timeline.shuffle(timeline.speaker.sentences), 120))


def _assemble_other_talk(timeline: _Timeline, is_introduction: bool) -> None:
    """A passage with other talk before it or inside it: an adult's, or half of the time the reader's own."""
    passage, unread = timeline.draw_passage()
    talk = unread if timeline.rng.random() < 0.5 else timeline.shuffle(timeline.draw_partner().sentences)
    texts = {tuple(word.label for word in sentence.words) for sentence in passage}
    talk = [sentence for sentence in talk if tuple(word.label for word in sentence.words) not in texts]
    split = 0 if is_introduction else timeline.rng.integers(1, len(passage))
    timeline.add_reading(passage[:split])
    timeline.add_talk(talk, timeline.rng.uniform(20, 50) if is_introduction else timeline.rng.uniform(5, 25))
    timeline.add_reading(passage[split:])


def _assemble_music(timeline: _Timeline) -> None:
    """A passage with synthetic music before it and inside it."""
    passage, _ = timeline.draw_passage()
    split = timeline.rng.integers(1, len(passage))
    for part in passage[:split], passage[split:]:
        timeline.add_clip(synthesize_music(timeline.rng.uniform(5, 20), timeline.rng))
        timeline.add_reading(part)


def _assemble_excerpt(timeline: _Timeline) -> None:
    """The recording is the beginning, a middle part or the end of a text that is at least twice as long."""
    passage, unread = timeline.draw_passage()
    split = timeline.draw([0, len(unread) // 2, len(unread)])
    timeline.add_to_prompt([word.label for sentence in unread[:split] for word in sentence.words])
    timeline.add_reading(passage)
    timeline.add_to_prompt([word.label for sentence in unread[split:] for word in sentence.words])


def _assemble_second_start(timeline: _Timeline) -> None:
    """The reader breaks off after a fifth to three fifths of the passage, and reads all of it again."""
    passage, _ = timeline.draw_passage()
    first_indices = [timeline.add_to_prompt([word.label for word in sentence.words]) for sentence in passage]
    for end in max(1, round(len(timeline.words) * timeline.rng.uniform(0.2, 0.6))), len(timeline.words):
        for sentence, first in zip(passage, first_indices, strict=True):
            if first < end:
                timeline.add_clip(sentence.slice_words(0, end - first), first, (0.3, 0.8) if first else (0.7, 2.0))


def _assemble_turns(timeline: _Timeline) -> None:
    """Two readers take turns, a sentence each."""
    timeline.assesses_all = True
    for pair in zip(timeline.draw_passage()[0], timeline.shuffle(timeline.draw_partner().sentences), strict=False):
        timeline.add_reading(pair)


#: For each kind, its script, and whether the assessed speaker is a child. None admits anyone.
KINDS: dict[str, tuple[Callable[[_Timeline], None], bool | None]] = {
    "word-list": (_assemble_word_list, True),
    "word-list-adults": (_assemble_word_list, False),
    "imitation": (_assemble_imitation, None),
    "solo-list": (_assemble_solo_list, None),
    "reading": (_assemble_reading, None),
    "aside": (partial(_assemble_other_talk, is_introduction=False), None),
    "introduction": (partial(_assemble_other_talk, is_introduction=True), None),
    "music": (_assemble_music, None),
    "excerpt": (_assemble_excerpt, None),
    "second-start": (_assemble_second_start, None),
    "turns": (_assemble_turns, None),
}


def assemble_recordings(
    voices: Sequence[Voice], kind: str, recording_count: int, seed: int = 0
) -> Iterator[AssembledRecording]:
    """Generate recordings of one kind. The voices are assessed in turn, in a random order.

    Args:
        voices: From `load_voices`.
        kind: A key of `KINDS`.
        recording_count: The number of recordings. A smaller number gives the first of the same recordings.
        seed: The seed of every random choice.
    """
    return islice(_generate_recordings(voices, kind, seed), recording_count)


def _generate_recordings(voices: Sequence[Voice], kind: str, seed: int) -> Iterator[AssembledRecording]:
    assemble, is_child = KINDS[kind]
    voices = [voice for voice in voices if len(voice.sentences) >= _MIN_SENTENCE_COUNT and voice.words]
    speakers = sorted((v for v in voices if is_child in (None, v.is_child)), key=lambda v: digest(seed, kind, v.name))
    index = 0
    for repetition in count():
        for speaker in speakers:
            rng = np.random.default_rng(int(digest(seed, kind, speaker.name, repetition), 16))
            timeline = _Timeline(speaker, voices, rng)
            assemble(timeline)
            if not timeline.clips:
                continue
            turns = [Interval(c.speaker, t, t + len(c.samples) / RATE) for t, c in timeline.clips if c.speaker]
            names = {turn.label for turn in turns}
            samples = mix_clips(timeline.clips, [voice for voice in voices if voice.name in names], rng)
            assessed = "all" if timeline.assesses_all else speaker.name
            yield AssembledRecording(f"{kind}-{index}", samples, timeline.words, timeline.said_at, turns, assessed)
            index += 1
        if not index:
            raise UsageError(
                f"no speaker suits the kind '{kind}': it needs {_MIN_SENTENCE_COUNT} aligned sentences of each, "
                "words that two of them share, and an `age` to tell children from adults"
            )
