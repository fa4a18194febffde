"""PocketSphinx's phone alignment, the peer of `pyframe score` and `pyframe align`.

Run as a script, it aligns the recordings of a JSON list of [audio, text] pairs, and imports nothing of pyframe.
"""

import json
import re
import sys
from pathlib import Path

import soundfile
from pocketsphinx import Decoder


def create_decoder():
    return Decoder(samprate=16000, lm=None, bestpath=False, loglevel="FATAL")


def align_words(sphinx, audio, text):
    """Each word's start and end in seconds, or None where PocketSphinx fails. It needs a second pass for the phones."""
    samples = soundfile.read(audio, dtype="int16")[0].tobytes()

    def decode_samples():
        sphinx.start_utt()
        sphinx.process_raw(samples, full_utt=True)
        sphinx.end_utt()

    try:
        sphinx.set_align_text(text.lower())
        decode_samples()
        sphinx.set_alignment()
        decode_samples()
    except RuntimeError:
        return None
    words = (word for word in sphinx.get_alignment() or () if re.match(r"[\w']", word.name))
    return [(word.start / 100, (word.start + word.duration) / 100) for word in words]


if __name__ == "__main__":
    sphinx = create_decoder()
    for audio, text in json.loads(Path(sys.argv[1]).read_text()):
        align_words(sphinx, audio, text)
