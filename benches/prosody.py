"""Measures stress and the ratings of sentences on native speech, and on synthetic voices that move the stress.

It downloads Piper's voices from huggingface.co, and needs the program `espeak-ng`. A synthetic voice does not always
stress the syllable that it is given, so no figure on one can reach 100%.
"""

from collections import defaultdict
from pathlib import Path

import common
import numpy as np
from synthetic.piper import PiperVoice
from synthetic.stress import DEVELOPMENT_WORDS, TEST_WORDS, list_stress_cases

import pyframe
from pyframe.comparison.suites.prompt_edits import ScoringSystem
from pyframe.comparison.suites.prosody_protocol import measure_prosody
from pyframe.training.pipeline import select_held_out

#: The stress model was designed on the first voice, with the development words. It is trained on no synthetic speech.
VOICES = ("en_US-ljspeech-medium", "en_US-john-medium")
TARGETS = {"correct words: the stressed syllable is named": "95%", "correct words: flagged for stress": "3% at most"}
#: Recordings or words in a run with --quick.
QUICK_COUNT = 3


def measure_natives(model, name, utterances, edit_step):
    """Report the figures of the protocol `prosody` on the corpus `name`."""
    for figure in measure_prosody(ScoringSystem(model), utterances, edit_step=edit_step):
        value = f"{figure.value:{figure.number_format}} of {figure.sample_count}"
        common.report_figure(f"{name}: {figure.metric}", value, TARGETS.get(figure.metric, ""))


def measure_moved_stress(model, voice, words):
    """Report how often the syllable that `voice` was told to stress is named, and how often the word is flagged."""
    cases, outcomes = list(list_stress_cases(voice, words)), defaultdict(list)
    clips = voice.synthesize_clips([transcription for _, transcription, *_ in cases])
    for clip, (prompt, _, text, syllable_count, index, is_moved) in zip(clips, cases, strict=True):
        word = next((word for word in model.score(clip, prompt, voice.sampling_rate).words if word.text == text), None)
        syllables, condition = (word and word.syllables) or [], "moved" if is_moved else "correct"
        is_named = len(syllables) == syllable_count and syllables[index].predicted_stress == 1
        outcomes[f"{condition} stress is named"].append(is_named)
        outcomes[f"{condition} stress is flagged"].append(bool(word) and word.stress_accepted is False)
    for metric, flags in sorted(outcomes.items()):
        target = "85%" if metric == "moved stress is named" else ""
        common.report_figure(f"{voice.name}: {metric}", f"{np.mean(flags):.1%} of {len(flags)}", target)


def main():
    parser = common.build_parser(__doc__)
    parser.add_argument("--model", help="a model directory; by default, the shipped model")
    parser.add_argument("--development", action="store_true", help="use held-out training speakers and other words")
    parser.add_argument(
        "--audio-cache", type=Path, default=Path.home() / ".cache" / "pyframe-benches", help="keeps the synthetic audio"
    )
    arguments = parser.parse_args()
    model, count = pyframe.load(arguments.model), QUICK_COUNT if arguments.quick else None
    if arguments.development:
        held_out = select_held_out(model.checkpoint, pyframe.read_corpus(arguments.corpora / "LibriSpeech"))
        measure_natives(model, "LibriSpeech", held_out[::2][:count], edit_step=10)
    else:
        timit = pyframe.read_corpus(arguments.corpora / "timit-sample")
        measure_natives(model, "TIMIT", timit[:count], edit_step=1)
    voices, words = (VOICES[:1], DEVELOPMENT_WORDS) if arguments.development else (VOICES, TEST_WORDS)
    for name in voices:
        measure_moved_stress(model, PiperVoice(name, arguments.audio_cache), words.split()[:count])


if __name__ == "__main__":
    main()
