"""A split of the synthetic example corpus, and shorthands for comparing on it."""

import csv
import json
from dataclasses import replace
from pathlib import Path

import pyframe

MANIFEST = Path(__file__).parents[2] / "examples" / "corpus" / "manifest.jsonl"
EXAMPLES = pyframe.read_corpus(MANIFEST)
TRAIN = [entry for entry in EXAMPLES if entry.speaker in ("synthetic-plain", "synthetic-low")]
#: Each recording stands for a speaker, so that there are enough for intervals.
TEST = [replace(entry, speaker=f"speaker-{entry.id}") for entry in EXAMPLES if entry not in TRAIN]


def compare(output=None, train=TRAIN, test=TEST, **settings):
    return pyframe.compare(train, test, output, **{"model": "default", "scorers": ["gop"]} | settings)


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_manifest(path, entries):
    lines = [{"id": e.id, "audio": str(e.audio), "text": e.text, "speaker": e.speaker, **e.metadata} for e in entries]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def index_rows(comparison, table="results"):
    rows = comparison.tables[table].to_records()
    rows_by_key = {(row["protocol"], row["scorer"]): row for row in rows}
    assert table != "results" or len(rows_by_key) == len(rows)
    return rows_by_key
