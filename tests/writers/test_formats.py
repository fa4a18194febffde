"""The content of each output format."""

import csv
import json
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio.textgrid import openTextgrid

from pyframe._utils.errors import UsageError
from pyframe.corpora import read_recording
from pyframe.records.results import Insertion, PhoneResult, Result, WordResult
from pyframe.writers import check_output, write_results
from tests._utils.test_filesystem import read_tree

RED = [
    PhoneResult("R", "ɹ", 0.1, 0.2, 0.03, 0.4, False, None, True, "substitution", "W", "w", differences=["a", "b"]),
    PhoneResult("EH", "ɛ", 0.2, 0.3, 0.9, 2.0, True),
    PhoneResult("D", "d", 0.3, 0.4, 0.2, 1.0, False, None, False, "distortion"),
]
AT = [PhoneResult(phone, "", 0.4, 0.4, 0.0, 0.0, False, None, True, "omission") for phone in ("AE", "T")]
WORDS = [WordResult('"red"', 0.1, 0.4, 0.4, phones=RED), WordResult("=1+1", 0.4, 0.4, 0.0, phones=AT)]
SCORED = Result("007", "ok", duration=1.0, score=0.3, words=WORDS, insertions=[Insertion(0.5, 0.7, ["AH", "M"])])
ALIGNED = Result("my clip", "ok", words=[WordResult("a", 0.0, 0.2, phones=[PhoneResult("AH", "ʌ", 0.0, 0.2)])])
FAILED = Result("@gone\u2028", "error", message="gone.wav: no such file")
RESULTS = [SCORED, ALIGNED, FAILED]
SUFFIXES = [".jsonl", ".csv", ".ctm", ".TextGrid"]


def read_tiers(path):
    return {tier.name: [tuple(entry) for entry in tier.entries] for tier in openTextgrid(path, False, "error").tiers}


def test_jsonl_round_trips_results_in_order(tmp_path):
    write_results(iter(RESULTS), output := tmp_path / "new" / "a.JSONL")
    assert [Result.from_dict(json.loads(line)) for line in output.read_text("utf-8").splitlines()] == RESULTS


def test_csv_has_a_row_per_phone_and_escapes_formulas(tmp_path):
    write_results(RESULTS, output := tmp_path / "a.csv")
    with output.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["phone"] for row in rows] == ["R", "EH", "D", "AE", "T", "AH", ""]
    first = {"id": "007", "word": '"red"', "ipa": "ɹ", "end": "0.2", "accepted": "false", "differences": "a; b"}
    assert rows[0].items() >= first.items()
    assert (rows[3]["word"], rows[5]["score"], rows[6]["id"]) == ("'=1+1", "", "'" + FAILED.id)
    assert (rows[6]["status"], rows[6]["message"]) == ("error", FAILED.message)


def test_ctm_has_a_line_per_spoken_word(tmp_path):
    write_results(RESULTS, output := tmp_path / "a.ctm")
    assert output.read_text() == '007 1 0.100 0.300 "red" 0.400\nmy%20clip 1 0.000 0.200 a\n'


def test_single_result_gives_a_textgrid_file_with_all_tiers(tmp_path):
    write_results([SCORED], output := tmp_path / "a.textgrid")
    assert read_tiers(output) == {
        "words": [(0.1, 0.4, '"red"')],
        "phones": [(0.1, 0.2, "R"), (0.2, 0.3, "EH"), (0.3, 0.4, "D")],
        "verdicts": [
            (0.1, 0.2, "substitution W"),
            (0.2, 0.3, "ok"),
            (0.3, 0.4, "distortion?"),
            (0.5, 0.7, "insertion AH M"),
        ],
        "omissions": [(0.4, "AE T")],
    }
    assert read_recording(tmp_path / "a.wav", None).phone_times[1] == ("EH", 0.2, 0.3)


def test_several_results_give_a_directory_of_textgrids(tmp_path):
    write_results(RESULTS, output := tmp_path / "a.TextGrid")
    assert read_tiers(output / "my clip.TextGrid")["phones"] == [(0, 0.2, "AH")]
    assert read_tiers(output / f"{FAILED.id}.TextGrid")["status"] == [(0, 1, "error: gone.wav: no such file")]
    (output / "my clip.TextGrid").write_text("edited by hand")
    (output / "007.wav").write_text("audio")
    write_results([replace(ALIGNED, id="007")], output)
    assert read_tiers(output / "007.TextGrid")["words"] == [(0, 0.2, "a")]
    assert [(output / name).read_text() for name in ("my clip.TextGrid", "007.wav")] == ["edited by hand", "audio"]


@given(
    st.lists(
        st.text() | st.sampled_from(["../a", "..", "a/b", "a_b", "a\\b", "nul", "é" * 300]), min_size=2, max_size=6
    )
)
def test_each_id_gives_a_distinct_file_inside_the_directory(tmp_path_factory, names):
    output = tmp_path_factory.mktemp("ids") / "a.TextGrid"
    write_results((replace(ALIGNED, id=name) for name in names), output)
    assert [path.parent for path in read_tree(output.parent)] == [output] * len(names)


def test_outputs_are_checked_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "directory.csv").mkdir()
    for name, cause in (
        ("a.json", "Did you mean '.jsonl'"),
        ("file/a.csv", "not a directory"),
        ("directory.csv", "is a dir"),
    ):
        with pytest.raises(UsageError, match=cause):
            check_output(tmp_path / name)
    check_output(tmp_path / "new" / "a.csv")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interrupted_run_leaves_the_earlier_output(tmp_path, suffix):
    def yield_then_interrupt():
        yield from reversed(RESULTS)
        raise KeyboardInterrupt

    write_results(RESULTS, output := tmp_path / f"a{suffix}")
    earlier = read_tree(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        write_results(yield_then_interrupt(), output)
    assert read_tree(tmp_path) == earlier


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_results_are_not_held_in_memory(tmp_path, suffix):
    write_results(RESULTS, output := tmp_path / f"a{suffix}")
    tracemalloc.start()
    write_results((replace(SCORED, id=str(number), text=str(number) * 30000) for number in range(100)), output)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_result_with_very_many_words_is_streamed_as_one_line(tmp_path):
    result = replace(ALIGNED, words=ALIGNED.words * 12_000)
    tracemalloc.start()
    write_results(result, output := tmp_path / "a.jsonl")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert json.loads(output.read_text("utf-8")) == result.to_dict() and peak < output.stat().st_size
