"""Results, and the summaries and feedback that are derived from them."""

from dataclasses import replace

from pyframe.records.feedback import list_findings
from pyframe.records.results import PhoneResult, Result, WordResult
from pyframe.records.summary import Process, summarise

GLIDED = PhoneResult(
    "R", "ɹ", 0.1, 0.2, accepted=False, sure=True, error="substitution", heard="W", heard_ipa="w", process="gliding"
)
DISTORTED_VOWEL = PhoneResult("EH", "ɛ", 0.2, 0.3, accepted=False, sure=False, error="distortion", vowel=True)
ACCEPTED = PhoneResult("D", "d", 0.3, 0.4, accepted=True)
OMITTED = PhoneResult("B", "b", 0.4, 0.4, accepted=False, sure=True, error="omission")
SPOKEN_WORD = WordResult("red", 0.1, 0.4, phones=[GLIDED, DISTORTED_VOWEL, ACCEPTED, replace(ACCEPTED, judged=False)])
OMITTED_WORD = WordResult("bee", 0.4, 0.4, phones=[OMITTED, OMITTED])
RESULT = Result("u1", "ok", speaker="anna", words=[SPOKEN_WORD, OMITTED_WORD])


def test_phones_is_sequence():
    phones = RESULT.phones
    assert list(phones) == list(phones) == [*SPOKEN_WORD.phones, *OMITTED_WORD.phones] and phones[0] is GLIDED


def test_summary_counts_only_judged_consonants_of_attempted_words_in_ok_results():
    summaries = summarise([RESULT, RESULT, replace(RESULT, status="mismatch"), Result("u2", "error")])
    summary = summaries["anna"]
    assert (summary.recordings, summary.scored, summary.consonants, summary.consonants_correct) == (3, 2, 4, 50)
    assert summaries[None].consonants_correct is None


def test_process_recurs_from_its_second_occurrence():
    assert summarise(RESULT)["anna"].processes == []
    assert summarise([RESULT, RESULT])["anna"].processes == [Process("gliding", 2, ["R>W"], 2)]


def test_findings_describe_each_rejected_phone_or_a_whole_omitted_word():
    expected = ['R /ɹ/ in "red" was said as W /w/', 'EH /ɛ/ in "red" may have been unclear']
    assert [finding.sentence for finding in list_findings(SPOKEN_WORD)] == expected
    assert list_findings(OMITTED_WORD) == [(OMITTED, '"bee" was left out', True)]
