"""`pyframe score` beside its peers, as whole processes on the same cores, and how it grows with its input.

The corpus is speechocean762's test speakers. The long recordings are LibriSpeech's sentences, end to end.
"""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import common
import numpy as np
import soundfile
from common import PYFRAME, report_figure, run_commands

import pyframe
from pyframe._utils.parallel import get_thread_count

BENCHES = Path(__file__).parent
CLIP, TEXT = BENCHES.parent / "examples" / "rabbit.wav", "the red rabbit runs fast"


def write_manifest(path, utterances):
    entries = [{"audio": str(u.audio), "text": u.text, "phones": u.phones} for u in utterances]
    path.write_text("".join(json.dumps({"id": str(number)} | entry) + "\n" for number, entry in enumerate(entries)))
    return path


def run_score(source, directory, *options):
    return run_commands([*PYFRAME, "score", source, *options, "-o", directory / "results.jsonl"])


def measure_corpus(utterances, directory):
    seconds = sum(soundfile.info(utterance.audio).duration for utterance in utterances)
    cost = run_score(write_manifest(directory / "all.jsonl", utterances), directory)
    shards = [directory / f"shard{core}.json" for core in range(get_thread_count())]
    for core, shard in enumerate(shards):
        shard.write_text(json.dumps([[str(u.audio), u.text] for u in utterances[core :: get_thread_count()]]))
    sphinx = run_commands(*([sys.executable, BENCHES / "sphinx_peer.py", shard] for shard in shards))
    report_figure(
        f"score, {seconds / 60:.0f} minutes on {get_thread_count()} cores: times real time",
        f"{seconds / cost.seconds:.0f}",
    )
    report_figure("  its peak memory", f"{cost.gigabytes:.2f} GB", "1.5 GB")
    report_figure(
        "  times as fast as PocketSphinx's phone alignment",
        f"{sphinx.seconds / cost.seconds:.1f}",
        "5, or 3 with AVX2 only",
    )
    tenth = run_score(write_manifest(directory / "tenth.jsonl", utterances[::10]), directory)
    report_figure("  peak memory over that for a tenth of the corpus", f"{cost.gigabytes / tenth.gigabytes:.2f}", "1.2")
    # Last, because a child's peak memory starts from this process's.
    forward = time_wav2vec2(utterances[::20]) * seconds
    report_figure("  times as fast as wav2vec2-base's forward pass alone", f"{forward / cost.seconds:.1f}", "10")


def time_wav2vec2(utterances):
    """The seconds that a second of audio takes, on every core, once the model is loaded."""
    import torch
    from transformers import AutoModelForCTC

    network = AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h").eval()
    clips = [torch.from_numpy(soundfile.read(utterance.audio, dtype="float32")[0])[None] for utterance in utterances]
    with torch.inference_mode():
        network(clips[0])
        started = time.perf_counter()
        for clip in clips:
            network(clip)
    return (time.perf_counter() - started) / (sum(clip.numel() for clip in clips) / 16000)


def measure_start_up():
    def time_best_run(*command):
        return min(run_commands(command).seconds for _ in range(5))

    clip, torch = time_best_run(*PYFRAME, "score", CLIP, TEXT), time_best_run(sys.executable, "-c", "import torch")
    report_figure(f"score on one clip ({clip:.2f} s), over the time of import torch", f"{clip / torch:.2f}", "1")
    imports = time_best_run(sys.executable, "-c", "import numpy, typer")
    for command in (["--help"], ["plugins", "list"]):
        ratio = time_best_run(*PYFRAME, *command) / imports
        report_figure(f"pyframe {' '.join(command)}, over the time of import numpy, typer", f"{ratio:.2f}", "2")


def measure_one_word():
    model, (samples, rate), seconds = pyframe.load(), soundfile.read(CLIP.with_name("sun.wav")), []
    for _ in range(50):
        started = time.perf_counter()
        model.score(samples, "sun", rate)
        seconds.append(time.perf_counter() - started)
    report_figure("one word with a loaded model", f"{1000 * statistics.median(seconds):.1f} ms")


def measure_long_recordings(utterances, minutes, directory):
    costs = []
    for length in (minutes / 10, minutes):
        with (
            soundfile.SoundFile(directory / "long.wav", "w", 16000, 1) as audio,
            (directory / "long.txt").open("w") as text,
        ):
            for utterance in utterances:
                if audio.frames < length * 60 * 16000:
                    audio.write(soundfile.read(utterance.audio)[0])
                    print(utterance.text, file=text)
        costs.append(run_score(directory / "long.wav", directory))
    short, long = costs
    result = pyframe.Result.from_dict(json.loads((directory / "results.jsonl").read_text()))
    report_figure(
        f"{minutes} minutes in one recording ({long.seconds:.0f} s), over a tenth",
        f"{long.seconds / short.seconds:.1f}",
        "12",
    )
    report_figure("  its peak memory", f"{long.gigabytes:.2f} GB", "2 GB")
    report_figure(
        f"  its phones that are accepted (status {result.status})",
        f"{np.mean([p.accepted for p in result.phones]):.1%}",
    )


def main():
    arguments = common.build_parser(__doc__).parse_args()
    utterances = pyframe.read_corpus(arguments.corpora / "speechocean762:test")
    run_commands([*PYFRAME, "fetch"])
    with tempfile.TemporaryDirectory() as temporary_directory:
        measure_start_up()
        measure_long_recordings(
            pyframe.read_corpus(arguments.corpora / "LibriSpeech"),
            10 if arguments.quick else 60,
            Path(temporary_directory),
        )
        measure_corpus(utterances[:: 5 if arguments.quick else 1], Path(temporary_directory))
    measure_one_word()


if __name__ == "__main__":
    main()
