"""What one more cheap scorer costs `pyframe compare`, in processor time, against its first run with an empty cache.

The first run takes the shipped model's detectors, so it trains nothing. One that trains them is far longer.
"""

import json
import os
import tempfile
from pathlib import Path

from common import PYFRAME, build_parser, report_figure, run_commands

import pyframe

CHEAP_SCORER_SOURCE = """
from pyframe.plugin import Scorer

class Cheap(Scorer):
    def score(self, segments):
        return segments.pooled("phones")[range(len(segments)), segments.phone]
"""
#: A quick run takes one recording in this many.
QUICK_STRIDE = 5


def write_sample_manifest(path, corpus):
    """Write every `QUICK_STRIDE`th recording of `corpus` to the manifest `path`, and return `path`."""
    entries = pyframe.read_corpus(corpus)[::QUICK_STRIDE]
    fields = ("id", "text", "phones", "marks", "speaker")
    lines = [
        {"audio": str(entry.audio.resolve())} | {name: getattr(entry, name) for name in fields} for entry in entries
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), "utf-8")
    return path


def measure_cpu_seconds(command, cache_directory):
    """Run `command` with the cache in `cache_directory`, and return its user and system time over all cores."""
    before = os.times()
    run_commands(command, PYFRAME_CACHE=str(cache_directory))
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main():
    arguments = build_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        corpora = [f"{arguments.corpora}/speechocean762:{split}" for split in ("train", "test")]
        if arguments.quick:
            corpora = [write_sample_manifest(directory / f"{i}.jsonl", corpus) for i, corpus in enumerate(corpora)]
        command = [*PYFRAME, "compare", *corpora, "--model", "default", "-o", directory / "out", "--scorer", "gop"]
        first_seconds = measure_cpu_seconds(command, directory / "cache")
        (directory / "cheap.py").write_text(CHEAP_SCORER_SOURCE)
        command += ["--plugin", directory / "cheap.py", "--scorer", "Cheap"]
        second_seconds = measure_cpu_seconds(command, directory / "cache")
    report_figure("compare on speechocean762, first run, processor time", f"{first_seconds:.1f} s")
    report_figure("compare with one more cheap scorer, processor time", f"{second_seconds:.1f} s")
    report_figure(
        "one more cheap scorer, as a fraction of the first run", f"{second_seconds / first_seconds:.3f}", "0.15"
    )


if __name__ == "__main__":
    main()
