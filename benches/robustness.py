"""What changes when the same speech has another encoding, noise or prompt, or when a run is killed.

The speech is every fourth recording of speechocean762's test speakers.
"""

import io
import random
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import av
import common
import numpy as np
import soundfile
from scipy.signal import resample_poly

import pyframe
from pyframe._utils.clock import RATE
from pyframe._utils.parallel import parallel_map
from pyframe.records.ratings import MAX_PHONE_RATING

EXAMPLE_CORPUS = Path(__file__).parent.parent / "examples" / "corpus" / "manifest.jsonl"
#: It trains in a few seconds, so that many runs can be killed.
TINY_RECIPE = '[feature]\nplugin = "mfcc"\n[detectors.phones]\nwidth = 32\n[scorers.gop]\n[training]\nvariations = 1\n'


def encode_pcm(samples, sampling_rate=RATE, file_format="WAV"):
    """Return the bytes of a 16-bit file of `samples`, which are clipped to full scale."""
    file = io.BytesIO()
    soundfile.write(file, samples.clip(-1, 1), sampling_rate, "PCM_16", format=file_format)
    return file.getvalue()


def encode_lossy(samples, container, codec, bit_rate):
    """Return the bytes of a file of `samples` at 48 kHz. `container` and `codec` are FFmpeg's names."""
    file = io.BytesIO()
    frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), format="flt", layout="mono")
    frame.sample_rate = RATE
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, rate=48000, layout="mono", bit_rate=bit_rate)
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def add_noise(samples, exponent):
    """Add noise whose power is proportional to `1 / frequency**exponent`, 20 dB below that of `samples`."""
    white_spectrum = np.fft.rfft(np.random.default_rng(len(samples)).standard_normal(len(samples)))
    frequencies = np.maximum(np.fft.rfftfreq(len(samples), 1 / RATE), 50)
    noise = np.fft.irfft(white_spectrum * frequencies ** (-exponent / 2), len(samples))
    return samples + 0.1 * noise * samples.std() / noise.std()


#: Each condition's target for the fraction of changed verdicts, and the function from samples to a file's bytes.
CONDITIONS = {
    "FLAC": ("0%", lambda x: encode_pcm(x, file_format="FLAC")),
    "44.1 kHz": ("3%", lambda x: encode_pcm(resample_poly(x, 441, 160), 44100)),
    "stereo with a silent channel": ("3%", lambda x: encode_pcm(np.column_stack([0 * x, x]))),
    "30 dB quieter, in 16 bits": ("3%", lambda x: encode_pcm(x * 10**-1.5)),
    "a DC offset": ("3%", lambda x: encode_pcm(0.8 * x + 0.1)),
    "3 s of silence on either side": ("3%", lambda x: encode_pcm(np.pad(x, 3 * RATE + 77))),
    "MP3 at 64 kbit/s": ("3%", lambda x: encode_lossy(x, "mp3", "libmp3lame", 64000)),
    "Opus in WebM at 32 kbit/s": ("3%", lambda x: encode_lossy(x, "webm", "libopus", 32000)),
    "clipped at a quarter of the peak": ("", lambda x: encode_pcm(4 * x / np.abs(x).max())),
    "white noise at 20 dB SNR": ("6%", lambda x: encode_pcm(add_noise(x, 0))),
    "pink noise at 20 dB SNR": ("6%", lambda x: encode_pcm(add_noise(x, 1))),
    "8 kHz": ("10%", lambda x: encode_pcm(resample_poly(x, 1, 2), 8000)),
}


def measure_changed_verdicts(model, utterances):
    """Report for each of `CONDITIONS` how many verdicts differ from those of the clean recordings."""

    def compute_verdicts(encode):
        def score_utterance(utterance):
            result = model.score(encode(soundfile.read(utterance.audio)[0]), utterance.text, phones=utterance.phones)
            return [phone.accepted for phone in result.phones] or [False] * sum(map(len, utterance.marks))

        return np.concatenate(list(parallel_map(score_utterance, utterances)))

    clean_verdicts = compute_verdicts(encode_pcm)
    is_perfect = np.concatenate([np.concatenate(utterance.marks) for utterance in utterances]) == MAX_PHONE_RATING
    common.report_figure("FR of phones marked 2 in the clean recordings", f"{np.mean(~clean_verdicts[is_perfect]):.1%}")
    for name, (target, encode) in CONDITIONS.items():
        verdicts = compute_verdicts(encode)
        title = f"verdicts that change: {name} (FR {np.mean(~verdicts[is_perfect]):.1%})"
        common.report_figure(title, f"{np.mean(verdicts != clean_verdicts):.1%}", target)


def measure_mismatches(model, utterances):
    """Report how many recordings are a `mismatch` with the prompt of another one."""
    shuffled = random.Random(0).sample(utterances, len(utterances))
    mismatched = [
        replace(utterance, text=other.text, phones=other.phones)
        for utterance, other in zip(utterances, shuffled, strict=True)
        if utterance.text != other.text
    ]
    fraction = np.mean([result.status == "mismatch" for result in model.score_corpus(mismatched)])
    title = f"of {len(mismatched):,} recordings with another sentence, those that are a mismatch"
    common.report_figure(title, f"{fraction:.1%}", "99%")


def read_output(path):
    """Return the bytes of the file `path`, or of each file under that directory."""
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
    return [file.read_bytes() for file in files]


def measure_kills(subcommand, arguments, kill_count, directory):
    """Kill `subcommand` at a random time while it replaces an earlier output in `directory`, and then rerun it."""
    output = directory / ("model" if subcommand == "train" else "results.jsonl")
    command, rng, intact_count = [*common.PYFRAME, subcommand, *arguments, "-o", output], random.Random(0), 0
    seconds = common.run_commands(command, PYFRAME_CACHE=str(directory / subcommand)).seconds
    expected = read_output(output)
    for index in range(kill_count):
        environment = {"PYFRAME_CACHE": str(directory / f"{subcommand}{index}")}
        process = common.start_process(command, **environment)
        time.sleep(rng.uniform(0, seconds))
        process.kill()
        process.wait()
        is_intact = read_output(output) == expected
        common.run_commands(command, **environment)
        intact_count += is_intact and read_output(output) == expected
    title = f"kills of {subcommand} that left the earlier output whole, and a rerun equal to it"
    common.report_figure(title, f"{intact_count} of {kill_count}", "all")


def main():
    parser = common.build_parser(__doc__)
    parser.add_argument("--model", help="a model directory, in place of the shipped one")
    parser.add_argument("--only", choices=["audio", "texts", "kills"], help="run one part")
    arguments = parser.parse_args()
    model = pyframe.load(arguments.model)
    utterances = pyframe.read_corpus(arguments.corpora / "speechocean762:test")[:: 10 if arguments.quick else 1]
    if arguments.only in (None, "audio"):
        measure_changed_verdicts(model, utterances[::4])
    if arguments.only in (None, "texts"):
        measure_mismatches(model, utterances)
    if arguments.only in (None, "kills"):
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory, kill_count = Path(temporary_directory), 2 if arguments.quick else 20
            (directory / "recipe.toml").write_text(TINY_RECIPE)
            measure_kills("score", [arguments.corpora / "timit-sample"], kill_count, directory)
            measure_kills("train", [EXAMPLE_CORPUS, "--recipe", directory / "recipe.toml"], kill_count, directory)


if __name__ == "__main__":
    main()
