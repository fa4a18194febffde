"""Starts libFuzzer for the harnesses in this directory."""

import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import atheris


def run_fuzzer(check_input: Callable[[bytes], object], seeds: Iterable[bytes]) -> None:
    """Run libFuzzer with the command's arguments. Arguments that name files are replayed instead of the seeds.

    Args:
        check_input: Raises for an input that shows a bug.
        seeds: The initial corpus.
    """
    with tempfile.TemporaryDirectory() as seed_directory:
        for index, seed in enumerate(seeds):
            Path(seed_directory, str(index)).write_bytes(seed)
        is_replay = any(Path(argument).is_file() for argument in sys.argv[1:])
        atheris.Setup(sys.argv if is_replay else [*sys.argv, seed_directory], check_input)
        atheris.Fuzz()
