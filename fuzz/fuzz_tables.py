"""Fuzz the readers of tables and manifests: `python fuzz/fuzz_tables.py -max_total_time=600 [CORPUS_DIRECTORY]`.

The first byte of an input selects the file name, and the rest is the file. Only PyframeError is a valid refusal.
"""

import json
import pickle
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
from runner import run_fuzzer

with atheris.instrument_imports(include=["pyframe.corpora", "pyframe._utils.text"]):
    from pyframe._utils.errors import PyframeError
    from pyframe.corpora import read_corpus
with atheris.instrument_imports(include=["pyframe.comparison.outside"]):
    from pyframe.comparison.outside import OutsideScores

ENTRY = {
    "id": "u",
    "audio_filepath": "a.wav",
    "text": "a sun",
    "offset": 1.5,
    "duration": 2,
    "channel": 1,
    "age": "4;6",
    "phones": ["AH", "S AH N"],
    "marks": [[2], [2, 1, 0]],
    "transcribed_phones": [["AH"], ["TH", None, ""]],
    "inserted_phones": [[1, "S"]],
    "word_scores": [{"total": 1}, {}],
    "sentence_scores": {"total": 5},
    "l1": "x",
}
SUPERVISION = {"id": "s", "start": 0.5, "duration": 2, "channel": [1], "text": "sun", "custom": {"age": 4}}
RECORDING = {"sources": [{"type": "file", "channels": [0, 1], "source": "a.wav"}], "transforms": [{"name": "Volume"}]}
SEEDS = {
    "a.csv": 'Title\naudio,text,Start (ms),end_time,channel,\na.wav,"red, ""sun""\nrose",1500,1:02.5,left,\nb.wav,a, b',
    "b.csv": "audio;text;phones;marks;word_total;start_sample;sr\na.wav;a b;AH | B IY;2 | 1,5 0;9 8;80;8000",
    "a.tsv": "id\taudio\ttext\tphones\tinserted_phones\n1\ta.wav\t\"sun\t['S', 'AH']\t1 AH\n",
    "a.jsonl": json.dumps(ENTRY) + '\n# comment\n{"audio": "~b\\\\c.wav", "metadata": {"a": [1]}}\n',
    "a.json": json.dumps([ENTRY, {"audio": "b.wav", "onset": "1 s"}], indent=1),
    "cuts.jsonl": json.dumps({"id": "c", "start": 1, "supervisions": [SUPERVISION], "recording": RECORDING}),
    "scores.csv": "id,score_a,accepted_a,supervision\nu1,0.5,1,none\nu2,-1e3,false,\n",
}


def check_input(directory: Path, data: bytes) -> None:
    """Write the file that `data` encodes to `directory`, read it, and check the invariants of its utterances."""
    path = directory / list(SEEDS)[data[0] % len(SEEDS) if data else 0]
    path.write_bytes(data[1:])
    with suppress(PyframeError):
        if path.name == "scores.csv":
            OutsideScores.read("a", path)
            return
        for utterance in read_corpus(path):
            assert utterance.id and utterance.start >= 0 and (utterance.end is None or utterance.end > utterance.start)
            assert pickle.loads(pickle.dumps(utterance)) in {utterance}
            f"{utterance.id}{utterance.text}{utterance.problem}{utterance.metadata}".encode()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        seeds = [bytes([index]) + text.encode() for index, text in enumerate(SEEDS.values())]
        run_fuzzer(lambda data: check_input(Path(temporary_directory), data), seeds)
