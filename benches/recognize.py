"""Word errors and speed of `recognize` beside PocketSphinx, with the same lexicon and language model for both.

Times are CPU seconds on one thread, from samples in memory to words, with the models loaded.
"""

import tempfile
import time
from collections import Counter
from pathlib import Path

import jiwer
import numpy as np
from common import build_parser, report_figure
from pocketsphinx import Decoder
from scipy.signal import resample_poly
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import pyframe
from pyframe.audio.reading import read_utterance
from pyframe.recognition.candidates import TICKS

RATE = 16000
COMMANDS = ("enter", "erase", "go", "help", "no", "repeat", "rubout", "start", "stop", "yes")
TIMIT_WORDS = ("ask", "carry", "dark", "greasy", "oily", "rag", "suit", "wash", "water", "year")


def write_lexicon(path, words, model):
    """A Sphinx dictionary with the model's pronunciations."""
    pronunciations = {word: model.language.parse(word)[0].pronunciations for word in words}
    lines = (
        f"{word}{f'({n})' * (n > 1)} {model.language.phones.spell(phones)}\n"
        for word in pronunciations
        for n, phones in enumerate(pronunciations[word], 1)
    )
    path.write_text("".join(lines))
    return path


def create_pocketsphinx(lexicon, lm, words):
    """Its recogniser as a function. With no language model, it is a grammar in which any word may follow any other."""
    decoder = Decoder(dict=str(lexicon), lm=lm and str(lm), bestpath=bool(lm), loglevel="FATAL")
    if lm is None:
        decoder.add_jsgf_string("loop", f"#JSGF V1.0; grammar g; public <s> = ({'|'.join(words)})+;")
        decoder.activate_search("loop")

    def recognize_clip(clip):
        decoder.start_utt()
        decoder.process_raw((clip.clip(-1, 1) * 32767).astype("<i2").tobytes(), full_utt=True)
        decoder.end_utt()
        return decoder.hyp().hypstr if decoder.hyp() else ""

    return recognize_clip


def compare_recognizers(model, clips, texts, lexicon, lm):
    """The word error rates of pyframe and PocketSphinx, and their speeds as multiples of real time.

    With no language model, PocketSphinx gets the better of a grammar and a bigram of the words said alone.
    """
    vocabulary = model.vocabulary(lexicon, lm)
    words, models = list(vocabulary.words.values()), [lm]
    if lm is None:
        models.append(lexicon.with_suffix(".arpa"))
        models[-1].write_text(pyframe.estimate_arpa(words, 2))
    peers = [create_pocketsphinx(lexicon, lm_path, words) for lm_path in models]
    errors, speeds = [], []
    for recognize_clip in (lambda clip: model.recognize(clip, vocabulary, RATE).text, *peers):
        recognize_clip(clips[0])
        started = time.process_time()
        hypotheses = [recognize_clip(clip).lower() for clip in clips]
        speeds.append(sum(map(len, clips)) / RATE / (time.process_time() - started))
        errors.append(jiwer.wer([text.lower() for text in texts], hypotheses))
    return (errors[0], min(errors[1:])), speeds[:2]


def report_comparison(name, errors, speeds=None, error_target="", speed_target=""):
    report_figure(f"{name}: word errors; PocketSphinx's", "{:.1%}; {:.1%}".format(*errors), error_target)
    if speeds:
        report_figure(f"{name}: times real time; PocketSphinx's", "{:.0f}; {:.0f}".format(*speeds), speed_target)


def measure_an4(model, corpora, directory, stride):
    train, test = (pyframe.read_corpus(f"{corpora / 'an4'}:{split}") for split in ("train", "test"))
    lexicon, trigram = corpora / "an4/etc/an4.dic", directory / "an4.arpa"
    words = {line.split()[0].partition("(")[0] for line in lexicon.read_text().splitlines()}
    trigram.write_text(pyframe.estimate_arpa((utterance.text for utterance in train), 3, words))
    clips, texts = (
        [read_utterance(utterance) for utterance in test[::stride]],
        [utterance.text for utterance in test[::stride]],
    )
    report_comparison(
        "AN4, trigram", *compare_recognizers(model, clips, texts, lexicon, trigram), "6%", "twice PocketSphinx's"
    )
    report_comparison("AN4, flat", compare_recognizers(model, clips, texts, lexicon, corpora / "an4/etc/an4.lm")[0])


def measure_words(model, corpora, directory, stride):
    spoken = (
        utterance for split in ("train", "test") for utterance in pyframe.read_corpus(f"{corpora / 'an4'}:{split}")
    )
    commands = [
        (read_utterance(utterance), utterance.text) for utterance in spoken if utterance.text.lower() in COMMANDS
    ]
    excerpts = [
        (read_utterance(utterance)[round(start * RATE) : round(end * RATE)], word)
        for utterance in pyframe.read_corpus(corpora / "timit-sample")
        for word, start, end in utterance.word_times
        if word in TIMIT_WORDS
    ]
    for name, lexicon, pairs in (
        ("commands of AN4", COMMANDS, commands),
        ("words cut from TIMIT", TIMIT_WORDS, excerpts),
    ):
        clips, texts = zip(*pairs[::stride], strict=True)
        narrow = [resample_poly(resample_poly(clip, 1, 2), 2, 1) for clip in clips]
        for band, audio in (("16 kHz", clips), ("8 kHz", narrow)):
            errors, _ = compare_recognizers(
                model, audio, texts, write_lexicon(directory / "ten.dic", lexicon, model), None
            )
            report_comparison(f"{len(clips)} {name}, {band}", errors, error_target="8%, and half of PocketSphinx's")


def measure_librispeech(model, corpora, directory, stride):
    trained_on, utterances = model.checkpoint.trained_on, pyframe.read_corpus(corpora / "LibriSpeech")
    train_speakers = trained_on["detector_speakers"].get("LibriSpeech", [])
    held_out_speakers = (
        {utterance.speaker for utterance in utterances} - set(train_speakers)
        if train_speakers
        else {utterance.speaker for utterance in utterances[::300]}
    )
    if not held_out_speakers:
        return report_figure("LibriSpeech: the model's detector has trained on every speaker", "skipped")
    held_out = [utterance for utterance in utterances if utterance.speaker in held_out_speakers]
    test = held_out[:: len(held_out) // 40 * stride]
    sentences = [utterance.text.lower() for utterance in utterances if utterance.speaker not in held_out_speakers]
    reference_words = sorted({word for utterance in test for word in utterance.text.lower().split()})
    frequent = (word for word, _ in Counter(" ".join(sentences).split()).most_common())
    vocabulary = list(dict.fromkeys([*reference_words, *frequent]))[:2500]
    (directory / "bigram.arpa").write_text(pyframe.estimate_arpa(sentences, 2, vocabulary))
    lexicon = write_lexicon(directory / "libri.dic", vocabulary, model)
    clips, texts = [read_utterance(utterance) for utterance in test], [utterance.text for utterance in test]
    return report_comparison(
        "LibriSpeech, 2,500 words",
        *compare_recognizers(model, clips, texts, lexicon, directory / "bigram.arpa"),
        "",
        "10",
    )


def measure_calibration(model, corpora, directory, stride):
    """TIMIT's phones, against as many other candidates. Their edges are the model's own, and then people's."""
    rng, corpus = np.random.default_rng(0), pyframe.read_corpus(corpora / "timit-sample")[:: 2 * stride]
    for boundary_source in ("aligned", "people's"):
        truth, probabilities = [], []
        for utterance in corpus:
            audio, phones = read_utterance(utterance), model.language.phones
            if boundary_source == "aligned":
                positives = [
                    (p.start, p.end) for p in model.align(audio, utterance.text, RATE).phones if p.end > p.start
                ]
            else:
                positives = [(start, end) for label, start, end in utterance.phone_times if any(phones.fold(label))]
            start = rng.uniform(max(positives[0][0] - 0.2, 0), positives[-1][1], 2 * len(positives))
            negatives = np.column_stack(
                [start, np.minimum(start + rng.choice(TICKS, len(start)) / 100, len(audio) / RATE)]
            )
            negatives = negatives[np.abs(negatives[:, None] - positives).max(axis=2).min(axis=1) > 0.025][
                : len(positives)
            ]
            probabilities += np.exp(
                model.phone_log_probability(audio, *np.vstack([positives, negatives]).T, RATE)
            ).tolist()
            truth += [1] * len(positives) + [0] * len(negatives)
        gaps = np.bincount(np.minimum(np.multiply(probabilities, 10), 9).astype(int), np.subtract(probabilities, truth))
        figures = f"{np.abs(gaps).sum() / len(truth):.3f}; {roc_auc_score(truth, probabilities):.3f}"
        report_figure(f"P(phone), {boundary_source} edges: calibration error; AUC", figures)
    audio = np.concatenate([read_utterance(utterance) for utterance in corpus[:5]])
    start = rng.uniform(0, len(audio) / RATE - 1, 500_000)
    started = time.process_time()
    model.phone_log_probability(audio, start, start + rng.choice(TICKS, len(start)) / 100, RATE)
    report_figure(
        "P(phone): candidates a second, encoder included", f"{len(start) / (time.process_time() - started):,.0f}"
    )


if __name__ == "__main__":
    tasks = {
        task.__name__.removeprefix("measure_"): task
        for task in (measure_an4, measure_words, measure_librispeech, measure_calibration)
    }
    options = build_parser(__doc__)
    options.add_argument("--model", help="a model directory, in place of the shipped one")
    options.add_argument("--only", nargs="+", choices=tasks, default=tasks)
    arguments = options.parse_args()
    loaded = pyframe.load(arguments.model, threads=1)
    with tempfile.TemporaryDirectory() as temporary_directory, threadpool_limits(1):
        for name in arguments.only:
            tasks[name](loaded, arguments.corpora, Path(temporary_directory), 8 if arguments.quick else 1)
