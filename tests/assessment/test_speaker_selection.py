"""Which speaker is assessed, on scripted dialogues."""

import numpy as np
import pytest

from pyframe.assessment.speaker_selection import select_speaker
from pyframe.records.attempts import Attempts

ADULT, CHILD, PARENT, TALK = 0, 1, 2, None


def select_from_script(script):
    """`script` has for each utterance its speaker, and a word's index, a range of them, or `TALK`."""
    ticks, rows = [], []
    for passage_index, (speaker, words) in enumerate(script):
        if words is TALK:
            ticks += [speaker] * 120
        for word in () if words is TALK else np.atleast_1d(words):
            rows.append((word, len(ticks), len(ticks) + 40, passage_index, speaker))
            ticks += [speaker] * 40
        ticks += [-1] * 30
    word_index, start, end, passage_index, speakers = np.array(rows).T
    attempts = Attempts(word_index, start, end, np.zeros(len(rows), bool), passage_index, np.full(len(rows), 10.0))
    return select_speaker(attempts, speakers, np.array(ticks))


def repeat_for_words(pattern, words=range(8)):
    """In `pattern`, a speaker's initial is the word in lower case, and other talk in upper case."""
    speakers = {"a": ADULT, "c": CHILD, "p": PARENT}
    return [(speakers[code.lower()], word if code.islower() else TALK) for word in words for code in pattern]


SCRIPTS = {
    "imitation": repeat_for_words("ac"),
    "imitation, said back": repeat_for_words("aca"),
    "question and answer": repeat_for_words("Ac") + repeat_for_words("Aca", [8]),
    "chat and imitation": repeat_for_words("Aac"),
    "the child chats now and then": repeat_for_words("acC", range(2)) + repeat_for_words("Aac", range(2, 8)),
    "the child chats before the model": repeat_for_words("Cac", range(2)) + repeat_for_words("ac", range(2, 8)),
    "the child answers a quarter": repeat_for_words("Aac", range(3)) + repeat_for_words("Aa", range(3, 12)),
    "a parent says it back": repeat_for_words("acp"),
    "the teacher reads first": [(ADULT, range(90)), (CHILD, range(30))],
    "the teacher corrects": [(CHILD, range(40)), (ADULT, 39), (CHILD, range(40, 90)), (ADULT, 89)],
    "an introduction": [(ADULT, TALK), (CHILD, range(30))],
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_whoever_answers_is_selected_under_any_label(name):
    assert select_from_script(SCRIPTS[name]) == (CHILD, True)
    swapped = [({ADULT: CHILD, CHILD: ADULT}.get(speaker, speaker), words) for speaker, words in SCRIPTS[name]]
    assert select_from_script(swapped) == (ADULT, True)


def test_answer_that_is_always_said_back_is_selected_but_not_confident():
    # A child who chats after each imitation gives the same sequence of turns.
    assert select_from_script(repeat_for_words("Aca")) == (CHILD, False)
    assert not select_from_script(repeat_for_words("acC"))[1]


def test_readers_who_take_turns_are_not_confident():
    script = [(ADULT, range(10)), (CHILD, range(10, 60)), (ADULT, range(60, 70))]
    assert select_from_script(script) == (CHILD, False)


def test_speakers_who_lead_equally_often_are_not_confident():
    assert not select_from_script(repeat_for_words("ac", range(4)) + repeat_for_words("ca", range(4, 8)))[1]
