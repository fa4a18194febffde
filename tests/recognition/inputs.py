"""Inputs that the tests of recognition, of its training and of its comparison share."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
RABBIT, MANIFEST = EXAMPLES / "rabbit.wav", EXAMPLES / "corpus" / "manifest.jsonl"
SENTENCE = "the red rabbit runs fast"
WORDS = [*SENTENCE.split(), "sun", "moon", "blue", "horse", "walks"]
BARE_RECIPE = "[feature]\nplugin = 'mfcc'\n[detectors.phones]\nwidth = 32\ndepth = 1\n[scorers.gop]\n"


def write_file(path, text):
    path.write_text(text, "utf-8")
    return path
