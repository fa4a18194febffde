"""Corpora that are directories."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.errors import InputError, UsageError
from pyframe.audio.reading import RATE, read_audio, read_utterance
from pyframe.corpora import is_corpus, read_corpus, read_recording

EXAMPLES = Path(__file__).parents[2] / "examples"
SUN = (EXAMPLES / "sun.wav").read_bytes()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return directory


def read_ids(spec, **options):
    return [utterance.id for utterance in read_corpus(spec, **options)]


def format_textgrid(**tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", 0, 9, "<exists>", len(tiers)]
    for name, intervals in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, 9, len(intervals)]
        lines += [field for label, start, end in intervals for field in (start, end, f'"{label}"')]
    return "\n".join(map(str, lines))


def test_example_corpus_is_read_from_its_manifest():
    utterances = read_corpus(EXAMPLES / "corpus")
    assert utterances == read_corpus(EXAMPLES / "corpus" / "manifest.jsonl", training=True)
    assert len(utterances) == 24 and len({utterance.speaker for utterance in utterances}) == 4
    assert all(RATE < len(read_utterance(utterance)) < 6 * RATE for utterance in utterances)
    assert is_corpus(EXAMPLES / "corpus") and not is_corpus(EXAMPLES / "sun.wav") and not is_corpus("gone.wav")
    with pytest.raises(UsageError, match="no 'test' split"):
        read_corpus(f"{EXAMPLES / 'corpus'}:test")
    with pytest.raises(UsageError, match="gone: no such file or directory"):
        read_corpus("gone:train")


def test_sidecars_supply_text_and_times(tmp_path):
    files = {"anna/01.WAV": SUN, "anna/01.TXT": "\ufeffthe\r\nsun\r\n", "anna/._01.WAV": b"", "anna/02.m4a": SUN}
    files |= {"ben/01.wav": SUN, "ben/01.lab": "red", "ben/02.wav": SUN, "ben/02.TextGrid": "junk"}
    files |= {"v1.2.wav": SUN, "v1.2.flac": SUN, "v1.2.txt": "café".encode("utf-16"), "notes.txt": "x"}
    (write_files(tmp_path, files) / "ben" / "loop").symlink_to(tmp_path)
    utterances = read_corpus(tmp_path)
    assert [(utterance.id, utterance.speaker, utterance.text) for utterance in utterances] == [
        ("v1.2.flac", None, "café"),
        ("v1.2.wav", None, "café"),
        ("anna/01", "anna", "the sun"),
        ("anna/02", "anna", None),
        ("ben/01", "ben", "red"),
        ("ben/02", "ben", None),
    ]
    assert [utterance.id for utterance in utterances if utterance.problem] == ["ben/02"]
    assert read_recording(tmp_path / "anna/01.WAV", None).text == "the sun"
    assert read_recording(tmp_path / "anna/01.WAV", "moon").text == "moon"
    assert read_recording(tmp_path / "gone/01.wav", None).text is None


def test_train_and_test_subdirectories_are_splits(tmp_path):
    write_files(tmp_path, {"train/anna/a.wav": SUN, "test/ben/a.wav": SUN})
    assert [(utterance.id, utterance.speaker) for utterance in read_corpus(tmp_path, training=True)] == [
        ("train/anna/a", "anna")
    ]
    assert read_ids(f"{tmp_path}:test") == ["test/ben/a"] and len(read_ids(tmp_path)) == 2


def test_tiers_are_selected_by_name_and_ambiguity_is_an_error(tmp_path):
    def read_with_textgrid(text):
        return read_recording(write_files(tmp_path, {"a.wav": SUN, "a.TextGrid": text}) / "a.wav", None)

    words, phones = [("", 0, 0.2), ("sun", 0.2, 0.8)], [("sil", 0, 0.2), ("S", 0.2, 0.4), ("AH1", 0.4, 0.8)]
    utterance = read_with_textgrid(
        format_textgrid(notes=[("cough", 0, 1)], **{"anna - words": words, "anna - phones": phones})
    )
    assert (utterance.text, utterance.word_times, utterance.phone_times) == ("sun", tuple(words[1:]), tuple(phones[1:]))
    assert read_with_textgrid(format_textgrid(anna=[("the red", 0, 0.5), ("sun", 0.6, 0.9)])).text == "the red sun"
    assert "'anna', 'ben'" in read_with_textgrid(format_textgrid(anna=words, ben=words)).problem
    assert "truncated" in read_with_textgrid(format_textgrid(words=words)[:-9]).problem
    for tier in "words", "anna":
        with pytest.raises(InputError, match="past the end"):
            read_utterance(read_with_textgrid(format_textgrid(**{tier: [("sun", 0, 8)]})))


def test_real_textgrids_are_parsed(corpora, tmp_path):
    def read_with_textgrid(name, change=lambda data: data):
        data = change((corpora / "formats" / f"{name}.TextGrid").read_bytes())
        utterance = read_recording(write_files(tmp_path, {"a.TextGrid": data}) / "a.wav", None)
        assert utterance.problem is None
        return utterance

    mary = read_with_textgrid("praatio/mary")
    assert mary.text == "mary rolled the barrel" and [phone.label for phone in mary.phone_times[:2]] == ["m", "ə"]
    assert read_with_textgrid("praatio/mary", lambda data: b"\xef\xbb\xbf" + data) == mary
    assert (
        read_with_textgrid("praatio/mary_longfile")
        == read_with_textgrid("praatio/mary_longfile_with_negative_zero")
        == mary
    )
    assert read_with_textgrid("praatio/bobby_words").text == "BOBBY RIPPED THE LEDGER"
    assert (
        len(read_with_textgrid("praatio/bobby_phones_elan").phone_times)
        == len(read_with_textgrid("praatio/bobby_phones").phone_times)
        == 13
    )
    (mfa,) = read_corpus(corpora / "formats" / "mfa")
    assert mfa.text.startswith("this is the acoustic") and mfa.word_times[0] == ("this", 1.05, 1.2)
    assert len(read_utterance(mfa)) > 26 * RATE


KALDI = {
    "audio/my sun.wav": SUN,
    "data/train/wav.scp": "r1 audio/my sun.wav\r\n",
    "data/train/segments": "01 r1 0.25 0.75\n02\tr1 0.5 -1\n03 r1 0.5 7\n04 r9 0 1\n05 r1 0\n",
    "data/train/text": "01 the  sun\n02\n06 lost\n",
    "data/train/utt2spk": "01 anna\n",
    "data/train/spk2age": "anna 6\n",
}


def test_kaldi_segments_give_intervals_or_entry_errors(tmp_path):
    first, rest, long, *invalid = read_corpus(write_files(tmp_path, KALDI) / "data" / "train")
    assert (first.id, first.text, first.speaker, first.age, rest.text) == ("01", "the  sun", "anna", 6, None)
    assert len(read_utterance(first)) == 8000 and len(read_utterance(rest)) == len(read_audio(SUN)) - 8000
    with pytest.raises(InputError, match=r"0\.5 to 7 s runs past the end"):
        read_utterance(long)
    for utterance, cause in zip(invalid, ["recording 'r9'", "segments line 5", "'06' is not in segments"], strict=True):
        assert cause in utterance.problem
    assert len(read_ids(f"{tmp_path / 'data'}:train")) == 6
    with pytest.raises(UsageError, match="'01' is repeated"):
        read_corpus(write_files(tmp_path, {"data/train/text": "01 a\n01 b"}) / "data" / "train")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_kaldi_commands_run_only_when_allowed(tmp_path):
    sun, ran = shlex.quote(str(EXAMPLES / "sun.wav")), tmp_path / "ran"
    write_files(tmp_path, {"wav.scp": f"a touch {ran}; cat {sun} |\nb echo no >&2; exit 3 |\n"})
    with pytest.raises(InputError, match="only with --allow-commands"):
        read_utterance(read_corpus(tmp_path)[0])
    assert not ran.exists()
    valid, invalid = read_corpus(tmp_path, allow_commands=True)
    assert (read_utterance(valid) == read_audio(SUN)).all() and ran.exists()
    with pytest.raises(InputError, match="status 3: no"):
        read_utterance(invalid)


def test_speechocean_entries_have_phones_and_human_scores(corpora):
    root = corpora / "speechocean762"
    train, test = read_corpus(root, training=True), read_corpus(f"{root}:test")
    assert len(train) == 2500 and not {utterance.speaker for utterance in train} & {
        utterance.speaker for utterance in test
    }
    assert [(utterance.id, utterance.marks) for utterance in read_corpus(root / "test")] == [
        (utterance.id, utterance.marks) for utterance in test
    ]
    assert all(utterance.problem is None and utterance.age and utterance.audio.exists() for utterance in train + test)
    assert (train[0].text, train[0].marks[3]) == ("WE CALL IT BEAR", (2, 1, 1))
    listed = dict(line.split("\t") for line in (root / "resource" / "text-phone").read_text().splitlines())
    for utterance in test:
        for index, word in enumerate(utterance.phones):
            assert word.split() == [phone[:-2] for phone in listed[f"{utterance.id}.{index}"].split()]


def test_speechocean_phones_are_parsed_from_one_string(tmp_path):
    word = {"text": "SUN", "phones": "S AH1 N", "phones-accuracy": [2, 1.2, 0], "mispronunciations": []}
    scores = json.dumps({"01": {"words": [word]}, "02": {"words": [{}]}})
    write_files(
        tmp_path, {"WAVE/a.WAV": SUN, "test/wav.scp": "01 WAVE/a.WAV\n02 WAVE/a.WAV", "resource/scores.json": scores}
    )
    valid, invalid = read_corpus(tmp_path)
    assert (valid.phones, valid.marks) == (("S AH1 N",), ((2, 1.2, 0),)) and "entry 02" in invalid.problem


def test_librispeech_subsets_map_to_splits(tmp_path):
    for subset, speaker in ("train-clean-100", 1), ("dev-clean", 2), ("test-other", 3):
        chapter = f"LibriSpeech/{subset}/{speaker}/9/{speaker}-9"
        write_files(tmp_path, {f"{chapter}.trans.txt": f"{speaker}-9-0000 THE SUN\n", f"{chapter}-0000.flac": SUN})
    root = tmp_path / "LibriSpeech"
    assert (
        read_ids(root, training=True)
        == read_ids(tmp_path, training=True)
        == read_ids(root / "train-clean-100/1")
        == ["1-9-0000"]
    )
    assert read_ids(f"{root}:test") == ["2-9-0000", "3-9-0000"] and len(read_ids(root)) == 3
    (utterance,) = read_corpus(root / "dev-clean", training=True)
    assert (utterance.text, utterance.speaker, utterance.audio.exists()) == ("THE SUN", "2", True)


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_timit_disc_layout_is_read(tmp_path, case):
    files = {"wav": SUN, "txt": "0 9000 Sun.\n", "wrd": "1600 8000 sun\n", "phn": "0 1600 h#\n1600 8000 s\n"}
    for speaker in "train/dr1/fabc0", "test/dr2/mdef0":
        write_files(tmp_path, {case(f"timit/{speaker}/sa1.{suffix}"): content for suffix, content in files.items()})
    write_files(tmp_path, {case("timit/doc/prompts.txt"): "", case("timit/test/dr2/mdef0/sa1.wav") + ".wav": SUN})
    (utterance,) = read_corpus(tmp_path, training=True)
    assert (utterance.id, utterance.speaker, utterance.text) == ("fabc0_sa1", "fabc0", "Sun.")
    assert (utterance.word_times, utterance.phone_times) == ((("sun", 0.1, 0.5),), (("s", 0.1, 0.5),))
    assert read_ids(f"{tmp_path / case('timit')}:test") == ["mdef0_sa1"]


@pytest.mark.parametrize(
    ("spec", "count", "speakers", "text"),
    [
        ("LibriSpeech:train", 1302, 24, "AS YOU KNOW"),
        ("timit-sample", 80, 8, "She had your dark suit"),
        ("an4:train", 948, 74, "YES"),
        ("an4:test", 130, 10, "RUBOUT G M E F THREE NINE"),
    ],
)
def test_real_corpora_are_read(corpora, spec, count, speakers, text):
    utterances = read_corpus(corpora / spec)
    assert (len(utterances), len({utterance.speaker for utterance in utterances})) == (count, speakers)
    assert utterances[0].text.startswith(text)
    assert all(
        utterance.problem is None and utterance.audio.exists() and not set(utterance.text) & set("<(")
        for utterance in utterances
    )
    assert all(len(read_utterance(utterance)) > RATE / 2 for utterance in utterances[:80])


SPHINX = {
    "etc/x_test.fileids": "anna/a\nanna/b\nanna/c\n",
    "etc/x_test.transcription": "<s> GO ++UM++ </s> (a)\nA A(2) (b)\nSTOP (d)\n",
    "etc/x.dic": "GO  G OW\nA AH\nA(2) EY\n",
    "wav/anna/a.sph": SUN,
}


def test_sphinx_layout_is_read(tmp_path):
    first, second, third = read_corpus(write_files(tmp_path, SPHINX))
    assert (first.text, first.phones, first.speaker, first.audio.name) == ("GO", ("G OW",), "anna", "a.sph")
    assert (second.text, second.phones) == ("A A", ("AH | EY", "EY"))
    assert third.phones is None and "the text is for 'd'" in third.problem
    with pytest.raises(UsageError, match=r"no 'train' split; use .*:test"):
        read_corpus(tmp_path, training=True)


LAYOUTS = [
    {name.removeprefix("data/"): content for name, content in KALDI.items()},
    SPHINX,
    {"a.wav": SUN, "a.TextGrid": format_textgrid(words=[("sun", 0, 1)], phones=[("S", 0, 1)])},
    {"a.wav": SUN, "a.txt": "0 9 Sun.", "a.wrd": "0 9 sun", "a.phn": "0 9 s"},
    {"1-2.trans.txt": "1-2-3 SUN\n1-2-4 RED"},
]
SPLICES = st.tuples(st.integers(0, 150), st.integers(0, 6), st.text('0123456789-. \n\t"()|/aé\0', max_size=6))


@given(st.sampled_from(LAYOUTS), st.data())
def test_corrupted_files_give_entries_or_a_usage_error(tmp_path_factory, files, data):
    name = data.draw(st.sampled_from([name for name, content in files.items() if isinstance(content, str)]))
    text = files[name]
    for offset, length, new in data.draw(st.lists(SPLICES, min_size=1, max_size=4)):
        offset %= len(text) + 1
        text = text[:offset] + new + text[offset + length :]
    try:
        utterances = read_corpus(write_files(tmp_path_factory.mktemp("damaged"), files | {name: text}))
    except UsageError:
        return
    assert len({utterance.id for utterance in utterances}) == len(utterances) > 0
