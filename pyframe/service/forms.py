"""The fields of each request, and a multipart parser that keeps uploads in memory. No field is a path or a URL."""

import io
from collections.abc import Callable, Coroutine
from contextlib import aclosing
from typing import Any

from fastapi import Request, Response, UploadFile
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from starlette import datastructures
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser

from pyframe._utils.errors import UsageError
from pyframe._utils.text import decode_text
from pyframe.assessment.calibration import DEFAULT_STRICTNESS
from pyframe.recognition.decoding import DEFAULT_BEAM

#: The options of any route, and the choices of a drill.
_MAX_PART_COUNT = 200
#: The fields that hold what a command reads from a file. A browser sends their line breaks as CRLF.
_FILE_FIELDS = "lexicon", "lm"


class AudioForm(BaseModel):
    """The field that every request has."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    audio: UploadFile = Field(description="The recording. Its file name, without the suffix, is the result's `id`.")

    def count_characters(self) -> int:
        """Return the total length of the text fields."""
        return sum(len("".join(value)) for value in vars(self).values() if isinstance(value, str | list))


class LanguageForm(AudioForm):
    """The fields that decide how words are pronounced."""

    lexicon: str = Field("", description="Pronunciations that replace the model's: a word and its phones a line.")
    accent: str = Field("", description="One of the `accents` of `/v1/model`.")


class AlignForm(LanguageForm):
    """The arguments of `pyframe align`."""

    text: str = Field(description="What the recording should say.", examples=["the red rabbit runs fast"])
    attempt: str = Field("", description="Which attempt at a repeated word to assess: `first` or `last`.")
    select_speaker: str = Field("", description="The `speaker_label` of whom to assess, or `all`.")

    def get_selection(self) -> dict[str, Any]:
        """Return the keyword arguments of `Model.align` and `Model.score` that select the speech."""
        return {"attempt": self.attempt or None, "select_speaker": self.select_speaker or None}


class ScoreForm(AlignForm):
    """The arguments of `pyframe score`."""

    scorer: str = Field("", description="One of the `scorers` of `/v1/model`.")
    rater: str = Field("", description="One of the `raters` of `/v1/model`.")
    strictness: float = Field(DEFAULT_STRICTNESS, ge=0, le=1, description="Higher misses fewer errors.")
    only: str = Field("", description="Judge just these phones, such as `R,S`.")


class DrillForm(LanguageForm):
    """The arguments of `pyframe drill`."""

    choices: list[str] = Field(description="The words to choose from, one in each field.", examples=[["ring", "wing"]])

    def parse_choices(self) -> list[str]:
        """Return the non-empty choices. A single field may hold a JSON array, or Swagger UI's comma-separated list."""
        choices = self.choices
        if len(choices) == 1:
            text = choices[0].strip()
            is_array = text.startswith("[") and text.endswith("]")
            try:
                choices = TypeAdapter(list[str]).validate_json(text) if is_array else text.split(",")
            except ValidationError:
                raise UsageError('choices: not a JSON array of strings, such as ["ring", "wing"]') from None
        return list(filter(None, map(str.strip, choices)))


class RecognizeForm(AudioForm):
    """The arguments of `pyframe recognize`."""

    lexicon: str = Field(description="The words that may be said, one a line.", examples=["sun\nmoon\nstar"])
    lm: str = Field("", description="A language model in the ARPA format.")
    anti_phoneme: str = Field("", description="One of the `anti_phonemes` of `/v1/model`.")
    lm_weight: float | None = Field(None, description="In place of the model's tuned weight.")
    insertion_penalty: float | None = Field(None, description="In place of the model's tuned cost of a word.")
    beam: float = Field(DEFAULT_BEAM, description="Higher searches more widely, and more slowly.")


#: The fields of any route. A part with another name is left undecoded, so that validation reports it as unknown.
_FIELD_NAMES = frozenset([*ScoreForm.model_fields, *DrillForm.model_fields, *RecognizeForm.model_fields])


class _MemoryParser(MultiPartParser):
    """Starlette's parser, which never moves a file to the disk, and notes whether the body was complete."""

    spool_max_size = 0  # for `SpooledTemporaryFile`, no limit
    is_complete = False

    def on_part_end(self) -> None:
        """Keep a field that is not UTF-8 as a file. The base class would misread it as Latin-1."""
        part = self._current_part
        try:
            part.data.decode()
        except UnicodeDecodeError:
            self.items.append((part.field_name, datastructures.UploadFile(io.BytesIO(part.data))))
        else:
            super().on_part_end()

    def on_end(self) -> None:
        self.is_complete = True


class _MemoryRequest(Request):
    async def form(self, **_: Any) -> datastructures.FormData:  # type: ignore[override]
        if not self.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise HTTPException(415, "the body must be multipart/form-data, with the recording in the field 'audio'")
        async with aclosing(self.stream()) as stream:
            limits = {"max_files": _MAX_PART_COUNT, "max_fields": _MAX_PART_COUNT, "max_part_size": 2**62}
            parser = _MemoryParser(self.headers, stream, **limits)  # `AdmissionControl` limits the size
            try:
                form = await parser.parse()
            except MultiPartException as error:
                raise HTTPException(400, f"the multipart body is invalid: {error.message}") from None
        if not parser.is_complete:
            raise HTTPException(400, "the multipart body is cut short: its closing boundary is missing")
        for name in sorted(_FIELD_NAMES):
            if name in self.query_params:
                raise HTTPException(422, f"{name}: send it as a field of the form, not in the URL's query string")
            if name != "choices" and len(form.getlist(name)) > 1:
                raise HTTPException(422, f"{name}: the field is given more than once")
        return datastructures.FormData([(name, await _read_part(name, part)) for name, part in form.multi_items()])


async def _read_part(name: str, part: str | datastructures.UploadFile) -> str | datastructures.UploadFile:
    """Decode a field that stands for a file, or was sent as one by `curl -F text=@text.txt`, as a command would."""
    if name == "audio" or name not in _FIELD_NAMES or (isinstance(part, str) and name not in _FILE_FIELDS):
        return part
    data = part.encode() if isinstance(part, str) else part.file.read()
    try:
        return await run_in_threadpool(decode_text, data, name)
    except UsageError as error:
        raise HTTPException(422, str(error)) from None


class MemoryRoute(APIRoute):
    """A route whose form is parsed in memory. By default, an upload of over 1 MB is written to a temporary file."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def handle_in_memory(request: Request) -> Response:
            return await handle_request(_MemoryRequest(request.scope, request.receive))

        return handle_in_memory
