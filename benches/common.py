"""What the benchmarks share. Each takes the directory of the corpora, and prints figures beside their targets."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

PYFRAME = [sys.executable, "-m", "pyframe"]


def build_parser(description):
    """The arguments that every benchmark takes."""
    argument_parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    argument_parser.add_argument("corpora", type=Path, help="holds speechocean762, LibriSpeech, an4 and timit-sample")
    argument_parser.add_argument("--quick", action="store_true", help="a small run, to see that it works")
    return argument_parser


def report_figure(name, figure, target=""):
    print(f"{name:<68} {figure:>16}   {f'target {target}' if target else ''}".rstrip(), flush=True)


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def start_process(command, **environment):
    quiet = subprocess.DEVNULL
    return subprocess.Popen(list(map(str, command)), env=os.environ | environment, stdout=quiet, stderr=quiet)


def run_commands(*commands, **environment):
    """Run commands side by side. Return the wall time until all have ended, and the highest peak memory of any."""
    started = time.perf_counter()
    peak = 0
    for process in [start_process(command, **environment) for command in commands]:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        peak = max(peak, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    return Cost(time.perf_counter() - started, peak / 1e9)
