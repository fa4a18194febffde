"""`pyframe score` on speechocean762, whole process, on two Dask workers against one. Each worker is held to one core.

The scheduler and the command share those two cores. Linux only.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from common import PYFRAME, build_parser, report_figure, run_commands
from distributed import Client

import pyframe

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def main():
    arguments = build_parser(__doc__).parse_args()
    cores = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, cores)
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    entries = pyframe.read_corpus(f"{arguments.corpora}/speechocean762:train")[:: 100 if arguments.quick else 1]
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def start_dask(*dask_arguments):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *dask_arguments, *LOCAL], stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        def score_entries(entries, output):
            lines = [json.dumps({"audio": str(entry.audio.resolve()), "text": entry.text}) for entry in entries]
            (directory / "corpus.jsonl").write_text("\n".join(lines), "utf-8")
            return run_commands(
                [*PYFRAME, "score", directory / "corpus.jsonl", "--scheduler", address, "-o", directory / output]
            )

        start_dask("scheduler", "--port", "0", "--scheduler-file", directory / "scheduler.json")
        client = stack.enter_context(Client(scheduler_file=str(directory / "scheduler.json"), timeout=120))
        address, seconds = client.scheduler.address, {}
        for count, core in enumerate([cores[0], cores[-1]], 1):
            os.sched_setaffinity(start_dask("worker", address, "--nthreads", "1", "--no-nanny").pid, [core])
            client.wait_for_workers(count)
            score_entries(entries[:8], "warm-up.jsonl")  # a new worker has its imports to do
            seconds[count] = score_entries(entries, f"{count}.jsonl").seconds
        one, two = ((directory / f"{count}.jsonl").read_text("utf-8") for count in seconds)
    if one != two:
        sys.exit("two workers gave other results than one")
    speech = sum(json.loads(line)["duration"] for line in one.splitlines())
    report_figure(f"score {speech / 3600:.2f} h on one Dask worker", f"{seconds[1]:.1f} s")
    report_figure("hours of speech that one worker scores in an hour", f"{speech / seconds[1]:.0f}")
    report_figure(f"two Dask workers against one, on {len(cores)} core(s)", f"{seconds[1] / seconds[2]:.2f}", "1.8")


if __name__ == "__main__":
    main()
