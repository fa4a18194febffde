"""Words whose stress a synthetic voice moves while their phones stay. The lists are model-written."""

import re

#: Each has one accepted stress pattern, and a full vowel besides the stressed one.
DEVELOPMENT_WORDS = """
cartoon bamboo canoe tattoo antique trombone sardine campaign july typhoon routine unique donkey window pillow yellow
monkey rainbow football airport bedroom sunshine popcorn pancake backpack potato volcano piano radio dinosaur
telephone butterfly understand afternoon magazine tomorrow baby candy photo menu
"""
TEST_WORDS = """
hotel shampoo machine cartel motel humane boutique raccoon technique caffeine taboo croquet ballet sustain obey
mundane coffee turkey elbow shadow meadow valley cookie bathtub toothbrush snowman mailbox seaside notebook keyboard
tomato mosquito kangaroo video crocodile pineapple umbrella engineer volunteer holiday banana tornado microphone
daylight highway weekend echo rescue city story
"""
#: The word is said alone, and inside a sentence.
CARRIERS = ("{}", "I think the word {} is on the page")

#: eSpeak's English nuclei. It writes a stress mark directly before the vowel.
_NUCLEUS = re.compile("aɪ|aʊ|eɪ|oʊ|əʊ|ɔɪ|[ɪeʊ]ə(?!ʊ)|[aeiouæɐɑɒɔəɚɛɜɪʊʌᵻ]")
_REDUCED_VOWELS = ("ə", "ɚ", "ɐ", "ᵻ")


def list_stress_variants(transcription):
    """Return the IPA `transcription` of one word with its stress on each full vowel in turn.

    Returns:
        The number of syllables, the index of the one that eSpeak stresses, and the IPA for each syllable index.
    """
    stressed_index = len(_NUCLEUS.findall(transcription.partition("ˈ")[0]))
    plain = re.sub("[ˈˌ.]", "", transcription)
    nuclei = list(_NUCLEUS.finditer(plain))
    variants = {
        index: f"{plain[: nucleus.start()]}ˈ{plain[nucleus.start() :]}"
        for index, nucleus in enumerate(nuclei)
        if nucleus[0] not in _REDUCED_VOWELS
    }
    return len(nuclei), stressed_index, variants


def list_stress_cases(voice, words):
    """Yield the prompt, its IPA, the word, its syllable count, the stressed index, and whether that was moved."""
    carriers = [(text, [voice.transcribe_text(part) for part in text.split("{}") if part]) for text in CARRIERS]
    for word in words:
        syllable_count, stressed_index, variants = list_stress_variants(voice.transcribe_text(word))
        for index, variant in variants.items():
            for text, parts in carriers:
                transcription = f"{parts[0][:-1]} {variant} {parts[1]}" if parts else f"{variant}."
                yield text.format(word), transcription, word, syllable_count, index, index != stressed_index
