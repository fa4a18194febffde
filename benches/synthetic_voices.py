"""Measures children's errors in the audio, and accents, on synthetic speech.

It downloads three of Piper's voices from huggingface.co, and needs the program `espeak-ng`. A synthetic voice does not
always say the phones that it is given, so no figure here can reach 0% or 100%.
"""

import copy
from pathlib import Path

import common
import numpy as np
from synthetic.piper import PiperVoice
from synthetic.texts import DEVELOPMENT_SENTENCES, ONSET_ERRORS, TEST_SENTENCES

import pyframe

US_VOICES, BRITISH_VOICE = ("en_US-ljspeech-medium", "en_US-john-medium"), "en_GB-cori-high"
#: Words or sentences in a run with --quick.
QUICK_COUNT = 5


def select_accent(model, accent):
    """Return `model` with the accent named `accent`, or with None the lexicon's pronunciations alone."""
    selected = copy.copy(model)
    selected.language = model.language.with_accent(accent)
    return selected


def score_clips(model, voice, transcriptions, prompts):
    """Return the results of `voice` saying each IPA string in `transcriptions`, scored against `prompts`."""
    clips = voice.synthesize_clips(transcriptions)
    return [model.score(clip, prompt, voice.sampling_rate) for clip, prompt in zip(clips, prompts, strict=True)]


def format_fraction(flags):
    return f"{np.mean(flags):.1%} of {len(flags)}"


def measure_onset_errors(model, voice, count):
    """Report the verdicts on the first consonant of `count` words, each said wrongly and correctly by `voice`."""
    cases = [(word, onset, substitute) for _, onset, substitute, words in ONSET_ERRORS for word in words.split()]
    prompts, correct, incorrect = [], [], []
    for word, onset, substitute in cases[:count]:
        transcription = voice.transcribe_text(word)
        if not transcription.startswith(onset):
            raise ValueError(f"espeak-ng transcribes {word!r} as {transcription!r}; expected the onset {onset!r}")
        prompts.append(word)
        correct.append(transcription)
        incorrect.append(substitute + transcription.removeprefix(onset))
    # A result without phones has neither caught an error nor accepted a correct consonant.
    caught = [bool(r.phones) and not r.phones[0].accepted for r in score_clips(model, voice, incorrect, prompts)]
    accepted = [bool(r.phones) and r.phones[0].accepted for r in score_clips(model, voice, correct, prompts)]
    common.report_figure(f"{voice.name}: wrong first consonant caught", format_fraction(caught), "95%")
    common.report_figure(f"{voice.name}: correct first consonant accepted", format_fraction(accepted), "95%")


def measure_false_rejections(model, voice, sentences, accent, target=""):
    """Report the fraction of phones that are rejected when `voice` reads `sentences`, under `accent`."""
    transcriptions = list(map(voice.transcribe_text, sentences))
    results = score_clips(select_accent(model, accent), voice, transcriptions, sentences)
    if failed := [result.text for result in results if not result.phones]:
        raise ValueError(f"{voice.name} has no verdicts for {failed}")
    rejected = [not phone.accepted for result in results for phone in result.phones]
    common.report_figure(f"{voice.name}: phones rejected, accent {accent or 'none'}", format_fraction(rejected), target)


def main():
    parser = common.build_parser(__doc__)
    parser.add_argument("--model", help="a model directory; by default, the shipped model")
    parser.add_argument("--development", action="store_true", help="read the sentences for developing rules")
    parser.add_argument(
        "--audio-cache", type=Path, default=Path.home() / ".cache" / "pyframe-benches", help="keeps the synthetic audio"
    )
    arguments = parser.parse_args()
    count = QUICK_COUNT if arguments.quick else None
    sentences = (DEVELOPMENT_SENTENCES if arguments.development else TEST_SENTENCES)[:count]
    model = pyframe.load(arguments.model)
    for name in US_VOICES:
        voice = PiperVoice(name, arguments.audio_cache)
        measure_onset_errors(select_accent(model, "en-US"), voice, count)
        measure_false_rejections(model, voice, sentences, None)
        measure_false_rejections(model, voice, sentences, "en-US", "1.5%")
    voice = PiperVoice(BRITISH_VOICE, arguments.audio_cache)
    measure_onset_errors(select_accent(model, "en-GB"), voice, count)
    measure_false_rejections(model, voice, sentences, None)
    measure_false_rejections(model, voice, sentences, "en-US")
    measure_false_rejections(model, voice, sentences, "en-GB", "2.5%")


if __name__ == "__main__":
    main()
