"""Recognition with the shipped model."""

import gzip
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import jiwer
import numpy as np
import pytest

import pyframe
from pyframe import UsageError
from pyframe.audio.reading import read_audio
from pyframe.recognition.acoustics import compute_spike_log_probabilities
from pyframe.recognition.candidates import LENGTHS
from pyframe.recognition.vocabulary import build_lexicon
from tests.recognition.inputs import EXAMPLES, MANIFEST, RABBIT, SENTENCE, WORDS, write_file


@pytest.fixture
def model(shipped):
    return shipped


def run_subprocess(*arguments):
    return subprocess.run([sys.executable, "-m", "pyframe", *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("name", ["segment-sampling", "counter-example", "gmm", "ocsvm", "none"])
def test_sentence_is_recognized_with_every_anti_phoneme_model(model, name):
    result = model.recognize(RABBIT, WORDS, anti_phoneme=name)
    assert (result.status, result.text) == ("ok", SENTENCE)
    for recognized, aligned in zip(result.words, model.align(RABBIT, SENTENCE).words, strict=True):
        assert recognized.start == pytest.approx(aligned.start, abs=0.07)


def test_a_lexicon_may_be_a_file_a_list_or_a_dict(model, tmp_path):
    lexicons = [
        write_file(tmp_path / "words.txt", "# two words\nMoon\r\nSun\n"),
        write_file(tmp_path / "sphinx.dic", "Moon M UW N\nSun S UW N\nSun(2) S AH1 N\n"),
        {"Moon": None, "Sun": "sʌn"},
    ]
    assert [model.recognize(EXAMPLES / "sun.wav", lexicon).text for lexicon in lexicons] == ["Sun"] * 3
    assert [word.text for word in model.recognize(RABBIT, ["the red rabbit", "runs fast"]).words][1] == "runs fast"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("plan B\nvitamin D", {"plan B": "P L AE N B IY", "vitamin D": "V AY T AH M AH N D IY"}),
        ("no\nsay ah", {"no": "N OW", "say ah": "S EY AA"}),
        ("oh OW\nI AY", {"oh": "OW", "I": "AY"}),
        ("no\nwug W UH G", {"no": "N OW", "wug": "W UH G"}),
        ("no way\nwug/wʊɡ/", {"no way": "N OW W EY", "wug": "W UH G"}),
        ("room 1\nroom 2\nroom 3", {"room 1": "R UW M W AH N", "room 2": "R UW M T UW", "room 3": "R UW M TH R IY"}),
    ],
)
def test_word_list_distinguishes_phrases_from_phones(model, tmp_path, text, expected):
    lexicon = build_lexicon(write_file(tmp_path / "words.txt", text), model.language)
    assert {word: model.language.phones.spell(pronunciations[0]) for word, pronunciations in lexicon} == expected


def test_word_list_rejects_a_symbol_table(model, tmp_path):
    with pytest.raises(UsageError, match="every word has a number after it"):
        model.vocabulary(write_file(tmp_path / "words.txt", "the 1\nred 2\nrabbit 3\n"))


def test_language_model_selects_among_homophones_case_insensitively(model, tmp_path):
    lexicon = [*WORDS, "read"]
    for word in ("red", "read"):
        text = pyframe.estimate_arpa([SENTENCE.replace("red", word).upper()] * 3, words=map(str.upper, lexicon))
        (tmp_path / "lm.arpa.gz").write_bytes(gzip.compress(text.encode()))
        assert model.recognize(RABBIT, lexicon, lm=tmp_path / "lm.arpa.gz").words[1].text == word
        assert model.recognize(RABBIT, lexicon, lm=text).words[1].text == word


def test_a_long_recording_keeps_its_words_and_times(model):
    sentence = np.pad(read_audio(RABBIT), (0, 8000))
    result = model.recognize(np.tile(sentence, 18), WORDS, 16000)
    assert jiwer.wer(" ".join([SENTENCE] * 18), result.text) < 0.05
    assert result.words[-1].start == pytest.approx(17 * len(sentence) / 16000 + 1.57, abs=0.1)


@pytest.mark.parametrize("audio", [np.zeros(16000), np.ones(5), np.random.default_rng(0).normal(0, 0.05, 32000)])
def test_silence_and_noise_have_status_no_speech(model, audio):
    result = model.recognize(audio, WORDS, 16000)
    assert (result.status, result.text, result.words) == ("no_speech", "", [])


def test_threads_and_workers_can_share_a_vocabulary(model):
    vocabulary = pickle.loads(pickle.dumps(model.vocabulary(WORDS)))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: model.recognize(RABBIT, vocabulary), range(4)))
    assert results == [pyframe.recognize(RABBIT, WORDS)] * 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"anti_phoneme": "gop"}, "needs the expected phone"),
        ({"anti_phoneme": "gnm"}, "Did you mean 'gmm'"),
        ({"beam": float("nan")}, "beam must be a number"),
        ({"lm_wieght": 1}, "Did you mean 'lm_weight'"),
        ({"lm": "missing.arpa"}, "missing.arpa: no such file"),
        ({"lm": MANIFEST}, "not in the ARPA format"),
        ({"lexicon": []}, "no words"),
        ({"lexicon": {"sun": "S QQ N"}}, "'sun': unknown phone 'QQ'"),
    ],
)
def test_invalid_argument_names_the_cause(model, settings, message):
    with pytest.raises(UsageError, match=message):
        model.recognize(RABBIT, **{"lexicon": WORDS} | settings)


def test_cli_continues_after_a_failed_recording_and_imports_no_training_library(tmp_path):
    entries = [{"id": "gone", "audio": "gone.wav", "text": "sun"}, {"id": "007", "audio": str(RABBIT)}]
    manifest = write_file(tmp_path / "corpus.jsonl", "\n".join(map(json.dumps, entries)))
    lexicon = write_file(tmp_path / "words.txt", "\n".join(WORDS))
    arguments = ["recognize", manifest, "--lexicon", lexicon, "--json", "-o", tmp_path / "out.ctm"]
    process = subprocess.run([sys.executable, "-X", "importtime", "-m", "pyframe", *arguments], capture_output=True)
    failed, recognized = map(json.loads, process.stdout.splitlines())
    assert (process.returncode, failed["status"], failed.get("text"), recognized["text"]) == (
        1,
        "error",
        None,
        SENTENCE,
    )
    assert [line.split()[4] for line in (tmp_path / "out.ctm").read_text().splitlines()] == SENTENCE.split()
    assert not {b"torch", b"sklearn", b"faiss"} & set(process.stderr.split())
    assert run_subprocess("recognize", RABBIT, "--lexicon", lexicon).stdout.startswith(f"rabbit: {SENTENCE}\n")


def test_word_error_rate_on_an4(model, corpora, tmp_path):
    train, test = (pyframe.read_corpus(f"{corpora / 'an4'}:{split}") for split in ("train", "test"))
    lm = write_file(tmp_path / "an4.arpa", pyframe.estimate_arpa(utterance.text for utterance in train))
    recognized = [result.text for result in model.recognize_corpus(test[::5], corpora / "an4/etc/an4.dic", lm=lm)]
    assert jiwer.wer([utterance.text for utterance in test[::5]], recognized) < 0.1


def test_isolated_word_accuracy_on_timit(model, corpora):
    lexicon = ["ask", "carry", "dark", "greasy", "oily", "rag", "suit", "wash", "water", "year"]
    vocabulary, is_correct = model.vocabulary(lexicon), []
    for utterance in pyframe.read_corpus(corpora / "timit-sample"):
        for word, start, end in (timed for timed in utterance.word_times if timed[0] in lexicon):
            result = model.recognize(read_audio(utterance.audio, start=start, end=end), vocabulary, 16000)
            times = [0, *(time for phone in result.phones for time in (phone.start, phone.end)), result.duration]
            assert times == sorted(times)
            is_correct.append(result.text == word)
    assert np.mean(is_correct) > 0.95


def test_every_phone_of_a_very_short_clip_has_a_length(model, corpora):
    vocabulary, phones = model.vocabulary(["a", "be", "in", "is", "it", "of", "the", "to"]), []
    for utterance in pyframe.read_corpus(corpora / "timit-sample"):
        for _, start, end in (timed for timed in utterance.word_times if 0.06 < timed[2] - timed[1] < 0.12):
            phones += model.recognize(read_audio(utterance.audio, start=start, end=end), vocabulary, 16000).phones
    assert len(phones) > 20 and all(phone.end > phone.start for phone in phones)


def test_spike_probability_matches_the_sum_over_paths():
    posteriors = np.random.default_rng(0).dirichlet(np.ones(3), 6)
    actual = compute_spike_log_probabilities(np.log(posteriors))
    for start, length, phone in product(range(3), range(1, 5), (1, 2)):
        paths = (path for path in product((0, phone), repeat=length) if any(path))
        expected = sum(posteriors[range(start, start + length), path].prod() for path in paths)
        assert np.exp(actual[start, LENGTHS.index(length), phone]) == pytest.approx(expected, rel=1e-4)
