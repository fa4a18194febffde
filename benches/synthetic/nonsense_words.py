"""Writes a corpus of synthetic nonsense words, each said alone, for `pyframe train --synthetic`.

Read sentences lack the released stops and the long vowels of isolated words. Nonsense teaches those, and gives a
network no word to memorise: nothing in the lexicon is drawn. The voice is Piper's `en_US-ljspeech-medium`.
"""

import argparse
import json
import tempfile
from itertools import batched, pairwise
from pathlib import Path

import numpy as np
import soundfile

import pyframe
from pyframe.language import ENGLISH, Language
from pyframe.language.compiled import CompiledLexicon

from .piper import PiperVoice

# The voice is American, and was trained on eSpeak's British IPA. Symbols that it reads in two ways are left out.
CONSONANTS = (
    {name: name.lower() for name in "PBTDKFVSZMNLW"}
    | {"G": "ɡ", "TH": "θ", "DH": "ð", "SH": "ʃ", "ZH": "ʒ", "CH": "tʃ", "JH": "dʒ"}
    | {"NG": "ŋ", "R": "ɹ", "Y": "j", "HH": "h"}
)
LAX_VOWELS = {"AE": "a", "AA": "ɒ", "AH": "ʌ", "IH": "ɪ", "EH": "ɛ", "UH": "ʊ"}
TENSE_VOWELS = {"IY": "iː", "UW": "uː", "EY": "eɪ", "AY": "aɪ", "OW": "əʊ", "AW": "aʊ", "OY": "ɔɪ"}
RHOTIC_VOWELS = {"ER": "ɜː", "AA R": "ɑː"}
#: Rimes that only end a word.
FINAL_RIMES = {"EH R": "eə", "AO L": "ɔːl"}
WEAK_RIMES = {"IY": "i", "AH L": "əl", "IH NG": "ɪŋ", "OW": "əʊ", "IH K": "ɪk", "IH SH": "ɪʃ", "AH M": "əm"}
NUCLEI = LAX_VOWELS | TENSE_VOWELS | RHOTIC_VOWELS | FINAL_RIMES
ONSET_CLUSTERS = "P L,B L,K L,G L,F L,S L,P R,B R,T R,D R,K R,G R,F R,TH R,SH R,S P,S T,S K,S M,S N,S W,T W,K W,S T R"
CODA_CLUSTERS = "NG K,M P,N T,N D,N CH,N JH,N Z,M Z,S T,S K,S P,F T,K T,P T,K S,P S,T S,D Z,G Z,L T,L D,L K,L F,V Z"
ONSETS = [name for name in CONSONANTS if name not in ("NG", "ZH")] * 3 + [""] * 6 + ONSET_CLUSTERS.split(",")
CODAS = [name for name in CONSONANTS if name not in ("R", "W", "Y", "HH", "ZH", "DH", "NG")]
#: Each speaker is the voice resampled by a factor from this range, which moves its pitch and formants.
FREQUENCY_FACTOR_RANGE, WORDS_PER_SPEAKER = (0.78, 1.25), 100


def draw_word(rng: np.random.Generator) -> tuple[str, str]:
    """Return the phones and the IPA of a random word of one or two syllables."""

    def draw_consonants(choices: list[str]) -> tuple[str, str]:
        names = str(rng.choice(choices))
        return names, "".join(CONSONANTS[name] for name in names.split())

    def draw_vowel(table: dict[str, str], stress: str = "") -> tuple[str, str]:
        name = str(rng.choice(list(table)))
        return name, stress + table[name]

    parts = [draw_consonants(ONSETS), draw_vowel(LAX_VOWELS if rng.random() < 0.25 else NUCLEI, "ˈ")]
    nucleus, shape = parts[-1][0], rng.random()
    if nucleus in FINAL_RIMES:
        pass
    elif shape < 0.35:
        medials = CODAS if nucleus in RHOTIC_VOWELS else [*CODAS, "R", "DH", "ZH"]
        parts += [draw_consonants(medials), draw_vowel(WEAK_RIMES)]
    elif shape < 0.45:
        second_vowel = draw_vowel(LAX_VOWELS | TENSE_VOWELS, "ˌ")
        parts += [draw_consonants(CODAS), draw_consonants(ONSETS), second_vowel, draw_consonants(CODAS)]
    elif nucleus in LAX_VOWELS:
        parts.append(draw_consonants([*CODAS, "NG"] * 3 + CODA_CLUSTERS.split(",")))
    elif shape < 0.85:
        parts.append(draw_consonants(CODAS))
    return " ".join(names for names, _ in parts if names), "".join(ipa for _, ipa in parts) + rng.choice([*"..,?!"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--count", type=int, default=4000, help="the number of words")
    arguments = parser.parse_args()
    phone_set, rng, words = Language.load(ENGLISH).phones, np.random.default_rng(0), []
    lexicon = CompiledLexicon.read(ENGLISH / "lexicon.bin", phone_set)
    real_words = {" ".join(phone_set.names[phone] for phone in form) for _, forms in lexicon for form in forms}
    while len(words) < arguments.count:
        phones, ipa = draw_word(rng)
        if phones not in real_words and all(first != second for first, second in pairwise(phones.split())):
            words.append((phones, ipa))

    arguments.output_directory.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as cache, (arguments.output_directory / "manifest.jsonl").open("w") as manifest:
        voice = PiperVoice("en_US-ljspeech-medium", Path(cache))
        for speaker, batch in enumerate(batched(words, WORDS_PER_SPEAKER, strict=False)):
            rate = 100 * round(voice.sampling_rate * np.exp(rng.uniform(*np.log(FREQUENCY_FACTOR_RANGE))) / 100)
            clips = voice.synthesize_clips([ipa for _, ipa in batch])
            for index, ((phones, _), clip) in enumerate(zip(batch, clips, strict=True)):
                name, samples = f"{speaker}-{index}.flac", pyframe.read_audio(clip, rate)
                samples = samples + rng.normal(0, 1e-4, len(samples))  # digital silence would be trimmed
                soundfile.write(arguments.output_directory / name, samples.clip(-1, 1), 16000)
                entry = {"audio": name, "text": f"/{phones}/", "speaker": f"synthetic-{speaker}"}
                manifest.write(json.dumps(entry) + "\n")


if __name__ == "__main__":
    main()
