"""The JSON that a report embeds, from which its scripts build the tables and save a review.

Python decides what each phone contributes, in `records/observations.py`. The scripts only add those rows up.
"""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from pyframe.records import processes
from pyframe.records.messages import SOURCE_LANGUAGE, read_translation
from pyframe.records.observations import Observation, list_counted_attempts, list_observations
from pyframe.records.reading import list_added_speech
from pyframe.records.results import Result
from pyframe.records.review import describe_source
from pyframe.writers.pages import format_script_json
from pyframe.writers.report_media import list_attempts

#: Rounds `error_probability` in recordings that are not shown, so that their observations have few distinct values.
_UNSHOWN_PROBABILITY_DIGITS = 2


def format_recording_data(result: Result, page_directory: Path | None) -> str:
    """Return the JSON of one recording, for `scripts/report/recording.js`.

    Args:
        result: Its result, which a saved review repeats.
        page_directory: Where the page is written, to locate the audio from there. None for a page that is no file.
    """
    words: list[dict[str, Any]] = [{"assessedIndex": None, "observations": []} for _ in result.words]
    for attempt in list_attempts(result):
        word = words[attempt.word_index]
        word["observations"].append(list_observations(result, attempt.phones) if attempt.phones else None)
        if attempt.is_assessed:
            word["assessedIndex"] = attempt.attempt_index
    return format_script_json(
        {
            "result": result.to_dict(),
            "source": page_directory and describe_source(result, page_directory),
            "words": words,
            "addedCount": len(list_added_speech(result)),
        }
    )


class UnshownRecordings:
    """The sums of the recordings that exceed a page's limits, which count only in their speakers' tables."""

    def __init__(self) -> None:
        #: Keyed by speaker, then by status.
        self._status_counts: dict[str | None, Counter[str]] = {}
        #: Keyed by speaker, then by the JSON of an observation, is_imitation and is_assessed.
        self._observation_counts: dict[str | None, Counter[str]] = {}

    def __len__(self) -> int:
        return sum(counts.total() for counts in self._status_counts.values())

    @property
    def speakers(self) -> list[str | None]:
        """The speakers, in order of appearance."""
        return list(self._status_counts)

    def add(self, result: Result) -> None:
        """Count `result`."""
        keys = [
            json.dumps([_round_probability(observation), is_imitation, is_assessed])
            for word in (result.words if result.status == "ok" else ())
            for phones, is_imitation, is_assessed in list_counted_attempts(word)
            for observation in list_observations(result, phones)
        ]
        self._observation_counts.setdefault(result.speaker, Counter()).update(keys)
        self._status_counts.setdefault(result.speaker, Counter())[result.status] += 1

    def to_json(self) -> list[dict[str, Any]]:
        """Return an object for each speaker, whose `rows` are [observation, is_imitation, is_assessed, count]."""
        return [
            {
                "speaker": speaker,
                "recordingCount": counts.total(),
                "scoredCount": counts["ok"],
                "rows": [[*json.loads(key), count] for key, count in self._observation_counts[speaker].items()],
            }
            for speaker, counts in self._status_counts.items()
        ]


def _round_probability(observation: Observation) -> Observation:
    return observation._replace(error_probability=round(observation.error_probability, _UNSHOWN_PROBABILITY_DIGITS))


def build_page_data(result: Result, unshown: UnshownRecordings) -> dict[str, Any]:
    """Return what all recordings of a page share, in the language of `result`, for `scripts/report/page-data.js`."""
    messages = result.messages
    templates = {**read_translation(SOURCE_LANGUAGE), **read_translation(messages.language), **messages.templates}
    return {
        "messages": {key.removeprefix("report."): text for key, text in templates.items() if key.startswith("report.")},
        "ipaByPhone": result.ipa_by_phone,
        "processConstants": {name: value for name, value in vars(processes).items() if name.isupper()},
        "observationFields": Observation._fields,
        "unshown": unshown.to_json(),
    }
