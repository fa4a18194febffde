"""Syllables, aspect scores, disfluencies, attempts and the selected speaker, in every output but HTML."""

import pyframe
from pyframe.cli.terminal import describe_result
from pyframe.records.results import Attempt, Disfluency, Syllable
from tests.records.factories import make_result, make_word
from tests.writers.test_formats import read_tiers

DOUBT = "It is not clear whose speech to judge. Speaker B was judged, and may be the wrong person"


def make_rated_result():
    """The child says "sun" and then, after an adult, "HO-tel": the reverse of the prompt's order."""
    hotel = make_word("hotel", "HH AH T EH L", 3.0, [Attempt(2.0, 2.5, "A")], speaker_label="B", is_imitation=True)
    hotel.syllables = [Syllable(3.0, 3.2, 0, 1, "ho"), Syllable(3.2, 3.5, 1, 0, "tel")]
    hotel.stress_accepted, hotel.aspect_scores = False, {"accuracy": 9.0, "stress": 5.0, "total": 7.0}
    return make_result(
        hotel,
        make_word("sun", "S AH N", 0.5, speaker_label="B"),
        duration=4.0,
        aspect_scores={"fluency": 6.5},
        disfluencies=[Disfluency("pause", 0.8, 2.0)],
        selected_speaker="B",
        speaker_selection_confident=False,
    )


def test_terminal_view():
    view = " ".join(describe_result(make_rated_result()).split())
    for text in DOUBT, '"sun", at 0.5 s', "fluency 6.5", "accuracy 9.0, stress 5.0, total 7.0 | ˈho-tel | imitated":
        assert text in view
    assert "stress the second syllable: ho-TEL" in view and "a pause of 1.2 s at 0.8 s" in view


def test_dataframe_columns():
    frame = make_rated_result().to_dataframe()
    hotel = frame[frame.word == "hotel"]
    assert hotel.syllable.tolist() == ["ho", "ho", "tel", "tel", "tel"]
    assert (hotel.expected_stress.tolist(), hotel.predicted_stress.tolist()) == ([0, 0, 1, 1, 1], [1, 1, 0, 0, 0])
    expected = {"word_stress": 5, "recording_fluency": 6.5, "disfluencies": "pause 0.80-2.00", "position": "initial"}
    expected |= {"selected_speaker": "B", "speaker_selection_confident": False, "is_imitation": True}
    assert hotel.iloc[0][list(expected)].to_dict() == expected
    assert frame[frame.word == "sun"][["syllable", "word_stress", "disfluencies", "is_imitation"]].isna().all(axis=None)


def test_textgrid_tiers(tmp_path):
    pyframe.write_results(make_rated_result(), path := tmp_path / "a.TextGrid")
    tiers = read_tiers(path)
    assert tiers["syllables"] == [(3.0, 3.2, "ho 0>1"), (3.2, 3.5, "tel 1>0")]
    assert [label for *_, label in tiers["attempts"]] == [
        "B: sun (assessed)",
        "A: hotel",
        "B: hotel (assessed, imitation)",
    ]
    assert tiers["disfluencies"] == [(0.8, 2.0, "pause")] and tiers["speaker"][0][2].startswith(DOUBT)


def test_ctm_is_in_order_of_time_after_a_comment_on_the_speaker(tmp_path):
    pyframe.write_results(make_rated_result(), path := tmp_path / "a.ctm")
    comment, *lines = path.read_text().splitlines()
    assert comment.startswith(f";; u1: {DOUBT}") and [line.split()[4] for line in lines] == ["sun", "hotel"]
