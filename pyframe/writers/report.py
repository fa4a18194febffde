"""Results as one interactive HTML page: a recording, or a corpus with an index of its speakers."""

import html
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pyframe._utils.output_guard import restrict_permissions
from pyframe._utils.progress import log
from pyframe.records.results import Result
from pyframe.writers.pages import build_import_map, render_page
from pyframe.writers.provenance import open_recorded_file
from pyframe.writers.report_data import UnshownRecordings, build_page_data, format_recording_data
from pyframe.writers.report_media import split_passages
from pyframe.writers.report_view import RecordingView
from pyframe.writers.serialization import ResultMapper

#: Bounds on the size of a page: 3 hours are 58 MB of base64 Opus. Later recordings count only in the summaries.
MAX_HOURS, MAX_RECORDINGS = 3, 5000
#: A notebook keeps its outputs in its own file, so a longer recording is shown there without its audio.
_MAX_NOTEBOOK_SECONDS = 300
#: The start of `templates/base.html`.
REPORT_SIGNATURE = re.compile(r'(?s)\s*<!doctype html>.*?href="data:,">\n<title>[^<]* · pyframe</title>'.encode())


class _RenderedRecording(NamedTuple):
    """A `view` with its `markup` and JSON `data`. They are built first, so that a failure is not the whole page's."""

    view: RecordingView
    markup: str
    data: str

    @classmethod
    def from_view(cls, view: RecordingView, page_directory: Path | None) -> _RenderedRecording:
        return cls(view, view.render(), format_recording_data(view.result, page_directory))


def write_report(map_results: ResultMapper, output: Path) -> None:
    """Write the results of `map_results` to `output` as a self-contained page, no more readable than its audio."""
    recordings, unshown, total_seconds = list[_RenderedRecording](), UnshownRecordings(), 0.0

    def render_recording(result: Result) -> _RenderedRecording | None:
        if total_seconds < MAX_HOURS * 3600 and len(recordings) < MAX_RECORDINGS:
            return _RenderedRecording.from_view(RecordingView.from_result(result), output.parent)
        unshown.add(result)
        return None

    for recording in filter(None, map_results(render_recording)):
        recordings.append(recording)
        total_seconds += sum(passage.end - passage.start for passage in recording.view.passages)
    sources = {recording.view.audio_file for recording in recordings if recording.view.has_audio}
    with open_recorded_file(output, partial(restrict_permissions, output=output, sources=sources)) as file:
        file.writelines(_render_report(recordings, unshown))
    if unshown:
        log.warning(
            "a page holds %d hours or %d recordings: %s shows the first %d of %d, and its summaries count them all",
            *(MAX_HOURS, MAX_RECORDINGS, output, len(recordings), len(recordings) + len(unshown)),
        )


def render_framed_report(result: Result) -> str:
    """Return the report of `result` in an iframe, which isolates its style from a notebook's."""
    if (result.duration or 0) > _MAX_NOTEBOOK_SECONDS:
        view = RecordingView(
            result, list(split_passages(result, None)), "it is too long for a notebook; write it to an .html file"
        )
    else:
        view = RecordingView.from_result(result)
    page = html.escape("".join(_render_report([_RenderedRecording.from_view(view, None)], UnshownRecordings())))
    return f'<iframe title="pyframe result" style="width: 100%; height: 40rem; border: 0" srcdoc="{page}"></iframe>'


def render_result_fragment(result: Result) -> str:
    """Return the report's view of `result` for the service's page, with `data-style` in place of `style` attributes."""
    return RecordingView.from_result(result).render(style_attribute="data-style")


def _render_report(recordings: list[_RenderedRecording], unshown: UnshownRecordings) -> Iterator[str]:
    by_speaker: dict[str | None, list[tuple[int, _RenderedRecording]]] = {}
    for index, recording in enumerate(recordings):
        by_speaker.setdefault(recording.view.result.speaker, []).append((index, recording))
    for speaker in unshown.speakers:
        by_speaker.setdefault(speaker, [])
    # A result that failed early has the default messages.
    results = (recording.view.result for recording in recordings)
    first_result = next((result for result in results if result.status != "error"), Result("", "error"))
    return render_page(
        "report.html",
        recordings=recordings,
        by_speaker=by_speaker,
        total=len(recordings) + len(unshown),
        is_scored=any(recording.view.result.score is not None for recording in recordings),
        messages=first_result.messages,
        format_message=RecordingView(first_result, []).format_message,
        page_data=build_page_data(first_result, unshown),
        import_map=build_import_map("shared", "report"),
    )
