"""Starts German from a corpus and an espeak-ng lexicon, trains a model, and changes one phone of a prompt.

The recordings are of one speaker, so the figures say nothing of other voices. The pairs below are independent of the
confusable pairs that `pyframe language init` derives. A change is caught if its phone is rejected.
"""

import random
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from common import PYFRAME, build_parser, report_figure

import pyframe
from pyframe.corpora import read_corpus

#: In espeak-ng's symbols, which write ʏ as y. Each pair is tried in both directions.
PAIRS = {
    "a consonant": "p-b t-d k-ɡ f-v s-z k-t ɡ-d s-ʃ ç-ʃ m-n n-ŋ n-l ts-s f-p",
    "an umlaut": "ʊ-y uː-yː ɔ-œ oː-øː a-ɛ ɑː-ɛː",
    "vowel length": "a-ɑː ɛ-eː ɪ-iː ɔ-oː ʊ-uː y-yː œ-øː",
}
TARGETS = {"a consonant": "90%", "an umlaut": "95%", "vowel length": "80%"}
TRIALS_PER_RECORDING = 2


def write_lexicon(corpus: Path, output: Path) -> None:
    """Write espeak-ng's IPA for each word of both splits of `corpus` to `output`."""
    texts = [utterance.text for split in ("train", "test") for utterance in read_corpus(corpus / split)]
    words = sorted(set(re.findall(r"[^\W\d_]+", " ".join(texts))))
    command, lines = ["espeak-ng", "-q", "-v", "de", "--ipa"], "".join(f"{word}.\n" for word in words)
    spoken = subprocess.run(command, input=lines, capture_output=True, encoding="utf-8", check=True).stdout
    transcriptions = spoken.replace("??", "ʊɾ").splitlines()  # espeak-ng 1.51 has no IPA for its phoneme UR
    output.write_text("".join(f"{word}\t{ipa}\n" for word, ipa in zip(words, transcriptions, strict=True)), "utf-8")


def list_changes(words: list[list[str]], pairs: str) -> list[tuple[int, int, str]]:
    """Return (word index, phone index, replacement) for each use of `pairs` that no adjacent phone masks."""
    partners = [pair.split("-") for pair in pairs.split()]
    partners += [pair[::-1] for pair in partners]
    positions = [(word_index, index) for word_index, word in enumerate(words) for index in range(len(word))]
    phones = ["", *(phone for word in words for phone in word), ""]
    return [
        (*position, replacement)
        for position, before, phone, after in zip(positions, phones, phones[1:], phones[2:], strict=False)
        for original, replacement in partners
        if phone == original and not {before, after} & {original, replacement}
    ]


def evaluate_model(model: pyframe.Model, utterances: list[pyframe.Utterance]) -> None:
    """Print the rejection rates of `model` on `utterances`, as they are and with changed prompts."""
    generator, trial_counts, rejected_counts = random.Random(0), Counter(), Counter()
    for utterance, result in zip(utterances, model.score_corpus(utterances), strict=True):
        if result.status == "error":
            print(f"left out: {result.message}")
            continue
        trial_counts["correct"] += len(result.phones)
        rejected_counts["correct"] += sum(not phone.accepted for phone in result.phones)
        words = [[phone.phone for phone in word.phones] for word in result.words]
        for kind, pairs in PAIRS.items():
            changes = list_changes(words, pairs)
            for word_index, index, replacement in generator.sample(changes, min(len(changes), TRIALS_PER_RECORDING)):
                changed = [list(word) for word in words]
                changed[word_index][index] = replacement
                trial = model.score(utterance.audio, " ".join(f"/{' '.join(word)}/" for word in changed))
                trial_counts[kind] += 1
                rejected_counts[kind] += not trial.words[word_index].phones[index].accepted
    for kind, target in TARGETS.items():
        rate = rejected_counts[kind] / trial_counts[kind]
        report_figure(f"German: changes of {kind} caught, of {trial_counts[kind]}", f"{rate:.1%}", target)
    rate = rejected_counts["correct"] / trial_counts["correct"]
    report_figure(f"German: correct phones rejected, of {trial_counts['correct']:,}", f"{rate:.1%}", "4.0%")


def main() -> None:
    argument_parser = build_parser(__doc__)
    argument_parser.add_argument("--model", type=Path, help="evaluate this model, and train none")
    arguments = argument_parser.parse_args()
    corpus = arguments.corpora / "german"
    with tempfile.TemporaryDirectory() as temporary:
        lexicon, language, recipe, model = (Path(temporary) / name for name in ("de.txt", "de", "de.toml", "model"))
        if not arguments.model:
            write_lexicon(corpus, lexicon)
            recipe.write_text('language = "de"\n' + "training = { variations = 0, budget = 1 }" * arguments.quick)
            subprocess.run([*PYFRAME, "language", "init", "de", "--lexicon", lexicon, "-o", language], check=True)
            subprocess.run([*PYFRAME, "train", corpus / "train", "--recipe", recipe, "-o", model], check=True)
        evaluate_model(
            pyframe.load(arguments.model or model), read_corpus(corpus / "test")[:: 10 if arguments.quick else 1]
        )


if __name__ == "__main__":
    main()
