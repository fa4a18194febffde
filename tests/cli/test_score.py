"""`pyframe score` and `pyframe align`, as the public contract describes them."""

import csv
import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import pyframe
from pyframe.model.jobs import Job

EXAMPLES = Path(__file__).parents[2] / "examples"
MANIFEST = EXAMPLES / "corpus" / "manifest.jsonl"
WABBIT, TEXT = EXAMPLES / "wabbit.wav", "the red rabbit runs fast"


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_manifest(path, *entries):
    path.write_text("".join(json.dumps(entry, default=str) + "\n" for entry in entries))
    return path


def test_json_reports_rejected_phone_and_its_substitute(run_cli):
    status, stdout, _ = run_cli("score", WABBIT, TEXT, "--json")
    (result,) = parse_json_lines(stdout)
    assert (status, result["id"], result["status"]) == (0, "wabbit", "ok")
    assert [word["text"] for word in result["words"]] == TEXT.split()
    phones = [phone for word in result["words"] for phone in word["phones"]]
    assert all(0 <= phone["score"] <= 1 and 0 <= phone["rating"] <= 2 for phone in phones)
    assert all(phone["accepted"] == (phone["score"] >= result["threshold"]) for phone in phones)
    rejected_phone = result["words"][2]["phones"][0]
    assert (rejected_phone["phone"], rejected_phone["ipa"], rejected_phone["accepted"], rejected_phone["sure"]) == (
        "R",
        "ɹ",
        False,
        True,
    )
    assert (rejected_phone["error"], rejected_phone["heard"], rejected_phone["process"]) == (
        "substitution",
        "W",
        "gliding",
    )
    assert (
        rejected_phone["candidates"][0]["phone"] == "W"
        and "a glide, should be a liquid" in rejected_phone["differences"]
    )
    assert result["words"][1]["phones"][0]["accepted"], "the R of 'red' is correct"


def test_the_terminal_view_needs_no_colour(run_cli):
    _, stdout, _ = run_cli("score", WABBIT, TEXT)
    assert "\x1b" not in stdout and "✗R " in stdout and "was said as W /w/" in stdout
    assert "✗" not in run_cli("score", EXAMPLES / "rabbit.wav", TEXT)[1]


def test_align_gives_the_same_times_and_no_scores(run_cli):
    scored, aligned = (parse_json_lines(run_cli(name, WABBIT, TEXT, "--json")[1])[0] for name in ("score", "align"))
    times = [[(p["phone"], p["start"], p["end"]) for w in r["words"] for p in w["phones"]] for r in (scored, aligned)]
    assert times[0] == times[1] and '"score"' not in json.dumps(aligned)


def test_invalid_entries_give_error_results_in_order(run_cli, tmp_path):
    (tmp_path / "empty.wav").touch()
    corpus = write_manifest(
        tmp_path / "m.jsonl",
        {"id": "007", "audio": "missing.wav", "text": "sun"},
        {"id": "b", "audio": WABBIT, "text": TEXT},
        {"id": "c", "audio": "empty.wav", "text": "sun"},
        {"id": "d", "audio": WABBIT, "text": "sun", "phones": ["S QQ N"]},
        {"id": "e", "audio": WABBIT, "text": "太阳"},
        {"id": "f", "audio": WABBIT},
    )
    status, stdout, stderr = run_cli("score", corpus, "--json", "-o", tmp_path / "out.jsonl")
    results = parse_json_lines(stdout)
    assert status == 1 and results == parse_json_lines((tmp_path / "out.jsonl").read_text())
    assert [(r["id"], r["status"]) for r in results] == [("007", "error"), ("b", "ok"), *((i, "error") for i in "cdef")]
    causes = {
        "007": "missing.wav: no such file",
        "c": "empty.wav: the file is empty",
        "d": "line 4: ",
        "e": "太阳",
        "f": "no text",
    }
    assert all(causes[r["id"]] in r["message"] and r["message"] in stderr for r in results if r["id"] != "b")
    assert "QQ" in results[3]["message"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["nothing.wav", "sun"], 1, "nothing.wav: no such file"),
        ([WABBIT, ""], 1, "empty"),
        ([WABBIT], 2, "needs its text"),
        ([WABBIT, WABBIT], 2, "is a file"),
        ([MANIFEST, "sun"], 2, "leave out TEXT"),
        ([WABBIT, TEXT, "--scorer", "gopp"], 2, "Did you mean 'gop'"),
        ([WABBIT, TEXT, "--scorer", "phone-loop"], 2, "--model default --scorer phone-loop"),
        ([WABBIT, TEXT, "--model", "nowhere"], 2, "nowhere is not a model"),
        ([WABBIT, TEXT, "--lexicon", "nowhere.txt"], 2, "nowhere.txt"),
        ([WABBIT, TEXT, "--only", "R,QQ"], 2, "QQ"),
        ([WABBIT, TEXT, "--strictness", "2"], 2, "from 0 to 1"),
        ([WABBIT, TEXT, "--strictness", "nan"], 2, "from 0 to 1"),
        ([WABBIT, TEXT, "--device", "tpu"], 2, "unknown device"),
        ([WABBIT, TEXT, "--device", "cuda"], 2, "GPU"),
        ([WABBIT, TEXT, "-o", "out.xyz"], 2, ".xyz"),
    ],
)
def test_invalid_call_gives_one_line_and_documented_exit_status(run_cli, arguments, status, cause):
    actual_status, stdout, stderr = run_cli("score", *arguments)
    assert (actual_status, stdout, len(stderr.splitlines())) == (status, "", 1) and cause in stderr


def test_only_and_strictness_change_rejections(run_cli):
    def list_rejected_phones(*options):
        (result,) = parse_json_lines(run_cli("score", WABBIT, "the wed rabbit guns vast", "--json", *options)[1])
        return [p["phone"] for word in result["words"] for p in word["phones"] if not p["accepted"]]

    assert list_rejected_phones("--only", "r, w") == ["W", "R"]
    assert set(list_rejected_phones("--strictness", "0")) < set(list_rejected_phones("--strictness", "1"))


def test_lexicon_file_overrides_pronunciation(run_cli, tmp_path):
    (tmp_path / "words.txt").write_text("rabbit W AE B IH T\n")
    (result,) = parse_json_lines(run_cli("score", WABBIT, TEXT, "--json", "--lexicon", tmp_path / "words.txt")[1])
    assert (result["words"][2]["phones"][0]["phone"], result["words"][2]["phones"][0]["accepted"]) == ("W", True)


def test_a_corpus_ends_with_each_speakers_summary(run_cli, tmp_path):
    entries = [{"id": n, "audio": WABBIT, "text": TEXT, "speaker": "ann\x1b[2J"} for n in "ab"]
    _, stdout, _ = run_cli("score", write_manifest(tmp_path / "m.jsonl", *entries), "-o", tmp_path / "out.csv")
    assert "gliding x2 (R>W)" in stdout and "\x1b" not in stdout
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        assert [row["heard"] for row in csv.DictReader(file) if row["phone"] == "R"] == ["", "W", ""] * 2


def test_results_are_independent_of_batch_and_thread_count(run_cli, shipped):
    serial, parallel = (run_cli("score", MANIFEST, "--json", "--jobs", jobs)[1] for jobs in (1, 4))
    entry = pyframe.read_corpus(MANIFEST)[7]
    assert (
        serial == parallel
        and parse_json_lines(serial)[7]["words"] == shipped.score(entry.audio, entry.text).to_dict()["words"]
    )


def test_interrupted_run_keeps_earlier_output_and_resumes(run_cli, tmp_path, monkeypatch):
    corpus = shutil.copytree(MANIFEST.parent, tmp_path / "corpus")
    output, scored, original_call = tmp_path / "out.jsonl", [], Job.__call__

    def record_call(job, utterance):
        if len(scored) == 10 and output.read_text() == earlier_text:
            scored.append(None)
            raise KeyboardInterrupt
        scored.append(utterance.id)
        return original_call(job, utterance)

    pyframe.write_results(pyframe.Result("earlier", "ok"), output)
    earlier_text = output.read_text()
    monkeypatch.setattr(Job, "__call__", record_call)
    assert run_cli("score", corpus, "-o", output, "--jobs", 1)[0] != 0 and output.read_text() == earlier_text
    shutil.copy(corpus / "clips" / "s02.opus", corpus / "clips" / "s01.opus")
    assert run_cli("score", corpus, "-o", output, "--jobs", 1)[0] == 0
    assert scored[11:] == ["s01", *(f"s{n}" for n in range(11, 25))], "only the changed and the unfinished ones"
    assert output.read_text() == run_cli("score", corpus, "--json")[1]


OFFLINE = """
import sys
sys.addaudithook(lambda event, _: event.startswith(("socket.connect", "socket.getaddr")) and sys.exit(event))
import os, pyframe
model = pyframe.load()
for name in model.scorers:
    model.score(sys.argv[1], "the red rabbit runs 25 blorfs", scorer=name)
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
sys.exit(" ".join({"torch", "sklearn", "scipy", "faiss"} & set(sys.modules)) or None)
"""


def test_scoring_needs_no_network_and_no_training_library(run_cli):
    assert run_cli("fetch")[0] == 0
    process = subprocess.run([sys.executable, "-c", OFFLINE, WABBIT], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")


def test_missing_encoder_offline_error_names_its_directory(tmp_path, shipped):
    from pyframe.builtin.features.hub import find_snapshot

    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "PYFRAME_CACHE": str(tmp_path)}
    score = [sys.executable, "-m", "pyframe", "score", WABBIT, TEXT]
    process = subprocess.run(score, env=offline, capture_output=True, text=True)
    assert process.returncode == 2 and "https://huggingface.co/openai/whisper-base" in process.stderr
    directory = Path(process.stderr.rpartition("put them in ")[2].strip())
    directory.mkdir(parents=True)
    for file in find_snapshot("openai/whisper-base", ["config.json", "model.safetensors"]).files:
        (directory / file.name).symlink_to(file)
    assert subprocess.run(score, env=offline, capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "slow_modules"),
    [
        (["--help"], {"numpy", "av", "onnxruntime", "pyframe.records.results"}),
        (
            ["score", WABBIT, TEXT],
            {"jinja2", "pandas", "distributed", "huggingface_hub.file_download", "pyframe.training"},
        ),
    ],
    ids=["help", "score"],
)
def test_command_imports_no_unneeded_module(run_cli, arguments, slow_modules):
    assert run_cli("fetch")[0] == 0
    command = [sys.executable, "-X", "importtime", "-m", "pyframe", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines}
    assert "pyframe.cli" in modules and not modules & slow_modules


def test_read_audio_is_public_and_the_io_package_is_removed():
    assert "read_audio" in pyframe.__all__ and pyframe.read_audio(WABBIT).dtype == "float32"
    assert find_spec("pyframe.io") is None


def test_the_cache_is_shown_limited_and_cleared(run_cli, tmp_path, monkeypatch):
    from pyframe._utils.cache import cached_file, trim_cache

    monkeypatch.setenv("PYFRAME_CACHE", str(tmp_path))
    monkeypatch.setenv("PYFRAME_CACHE_GB", "2.5e-6")
    files = [cached_file(f"key{n}", lambda file: file.write(bytes(1000))) for n in range(3)]
    os.utime(files[1], (0, 0))
    assert trim_cache() == 2000 and [file.exists() for file in files] == [True, False, True]
    assert str(tmp_path) in run_cli("cache", "--clear")[1] and not any(file.exists() for file in files)


def test_every_command_option_and_export_has_text_for_the_generated_reference():
    from typer.main import get_command

    from pyframe.cli import app

    def list_help_texts(command):
        yield command.name, command.help
        yield from ((f"{command.name} {parameter.name}", parameter.help) for parameter in command.params)
        for subcommand in getattr(command, "commands", {}).values():
            yield from list_help_texts(subcommand)

    texts = dict(list_help_texts(get_command(app))) | {name: getattr(pyframe, name).__doc__ for name in pyframe.__all__}
    assert len(texts) > 100 and [name for name, text in texts.items() if not text] == []


def test_sidecar_textgrid_is_not_overwritten(run_cli, tmp_path):
    clip, grid = shutil.copy(EXAMPLES / "sun.wav", tmp_path), tmp_path / "sun.TextGrid"
    assert run_cli("align", clip, "sun", "-o", grid)[0] == 0
    before = grid.read_bytes()
    assert run_cli("score", clip, "-o", grid)[0] == 2 and grid.read_bytes() == before


def test_a_single_timit_file_reads_its_words_and_not_its_sample_numbers(run_cli, corpora):
    (result,) = parse_json_lines(run_cli("align", corpora / "timit-sample" / "dr1-fvmh0" / "sa1.wav", "--json")[1])
    assert result["text"].startswith("She had your")


def test_a_word_list_may_hold_phrases(run_cli, tmp_path):
    (tmp_path / "words.txt").write_text("sun\nice cream\n")
    (result,) = parse_json_lines(
        run_cli("recognize", EXAMPLES / "sun.wav", "--lexicon", tmp_path / "words.txt", "--json")[1]
    )
    assert result["text"] == "sun"


@pytest.mark.parametrize(("text", "is_heteronym"), [("read", True), ("read/R EH D/", None), ("red", None)])
def test_result_reports_a_heteronym_and_how_to_select_a_reading(run_cli, tmp_path, text, is_heteronym):
    arguments = "score", Path(__file__).parents[2] / "examples" / "rabbit.wav", f"the {text} rabbit runs fast"
    assert ("write read/R EH D/" in run_cli(*arguments)[1]) == bool(is_heteronym)
    result = json.loads(run_cli(*arguments, "--json", "-o", tmp_path / "report.html")[1])
    assert result["words"][1].get("is_heteronym") == is_heteronym
    assert ("write read/R EH D/" in (tmp_path / "report.html").read_text()) == bool(is_heteronym)
