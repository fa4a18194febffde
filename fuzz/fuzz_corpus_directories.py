"""Fuzz the directory layouts and TextGrids: `python fuzz/fuzz_corpus_directories.py -max_total_time=600`.

The first byte of an input selects one file of one layout, and the rest replaces that file. Only PyframeError is a valid
refusal. No audio is opened and no command is run.
"""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
from runner import run_fuzzer

with atheris.instrument_imports(include=["pyframe.corpora", "pyframe._utils.text"]):
    from pyframe._utils.errors import PyframeError
    from pyframe.corpora import read_corpus

TEXTGRID = (
    'File type = "ooTextFile"\nObject class = "TextGrid"\nxmin = 0\nxmax = 9\ntiers? <exists>\nsize = 3\n'
    '"IntervalTier" "words" 0 9 2\nintervals [1]:\n1e-05 1 "a"\n1 4 "the"\n"TextTier" "notes" 0 9 1\n2 "a ""b"""\n'
    '"IntervalTier" "phones" 0 9 4\n0 1 "AH0"\n1 2 "DH,D*,s"\n2 3 "sil,err,a"\n3 4 "AH,sil,d"\n'
)
WORD = {"text": "A", "phones": "AH0", "phones-accuracy": [0], "total": 3}
MISPRONUNCIATIONS = {"mispronunciations": [{"index": 0, "pronounced-phone": "<DEL>"}]}
LAYOUTS = {
    "kaldi": {
        "wav.scp": "r a.wav\np cat a.wav |\n",
        "segments": "u r 0.5 1 1\nv r 1 -1\n",
        "text": "u sun\n",
        "utt2spk": "u s\n",
        "spk2age": "s 4;6\n",
        "reco2file_and_channel": "r a B\n",
    },
    "speechocean": {
        "WAVE/a.WAV": "",
        "test/wav.scp": "u WAVE/a.WAV\n",
        "scores.json": json.dumps({"u": {"words": [WORD | MISPRONUNCIATIONS], "prosodic": 5, "completeness": 1.0}}),
    },
    "sphinx": {
        "etc/x_test.fileids": "s/a\ns/b 10 90 c\n",
        "etc/x_test.transcription": "<s> A </s> (a)\nA(2) (c)\n",
        "etc/x.dic": "A AH\nA(2) EY\n",
    },
    "librispeech": {"1-2.trans.txt": "1-2-3 SUN\n", "1-2-3.flac": ""},
    "timit": {"a.wav": "", "a.txt": "0 9 Sun.\n", "a.wrd": "0 9 sun\n", "a.phn": "0 9 s\n"},
    "textgrid": {"a.wav": "", "a.TextGrid": TEXTGRID, "b.wav": "", "b.lab": "sun"},
    "l2arctic": {"NJS/wav/a.wav": "", "NJS/annotation/a.TextGrid": TEXTGRID},
    "ljspeech": {"wavs/a.wav": "", "metadata.csv": 'a|"1|"one\nb|c|d\n'},
    "common_voice": {"clips/a.mp3": "", "validated.tsv": "client_id\tpath\tsentence\nc\ta.mp3\tsun\n"},
    "audio_folder": {"train/a.wav": "", "metadata.csv": "file_name,text\ntrain/a.wav,sun\ntrain/b.wav,\n"},
    "lhotse": {
        "recordings.jsonl": json.dumps({"id": "r", "sources": [{"channels": [0, 1], "source": "a.wav"}]}),
        "supervisions.jsonl": json.dumps({"id": "s", "recording_id": "r", "start": 0, "duration": 1, "channel": 1}),
    },
}
TARGETS = [(layout, name, text) for layout, files in LAYOUTS.items() for name, text in files.items() if text]


def check_input(directory: Path, data: bytes) -> None:
    """Replace one file in `directory` as `data` encodes, read its corpus, and check the utterances' invariants."""
    layout, name, original_text = TARGETS[data[0] % len(TARGETS) if data else 0]
    (directory / layout / name).write_bytes(data[1:])
    with suppress(PyframeError):
        for utterance in read_corpus(directory / layout):
            assert utterance.id and utterance.start >= 0 and (utterance.end is None or utterance.end > utterance.start)
            for per_phone in filter(None, (utterance.marks, utterance.transcribed_phones)):
                assert list(map(len, per_phone)) == [len(word.split()) for word in utterance.phones or ()]
            hash(utterance)
    (directory / layout / name).write_text(original_text, "utf-8")


def main() -> None:
    """Write the layouts and seeds, and run libFuzzer with the command's arguments."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        for layout, files in LAYOUTS.items():
            for name, text in files.items():
                (directory / layout / name).parent.mkdir(parents=True, exist_ok=True)
                (directory / layout / name).write_text(text, "utf-8")
            assert read_corpus(directory / layout)[0].problem is None, layout
        seeds = [bytes([index]) + text.encode() for index, (_, _, text) in enumerate(TARGETS)]
        run_fuzzer(lambda data: check_input(directory, data), seeds)


if __name__ == "__main__":
    main()
