"""The routes below `/v1`. Each calls the method of `Model` that the command of the same name calls."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, partial
from pathlib import PureWindowsPath
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.security import HTTPBearer

from pyframe._utils.clock import RATE
from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe._utils.parallel import get_thread_count
from pyframe.model.model import Model
from pyframe.recognition.vocabulary import Vocabulary, parse_word_list
from pyframe.records.results import Result
from pyframe.service.access import API_PREFIX
from pyframe.service.config import ServiceConfig
from pyframe.service.forms import AlignForm, AudioForm, DrillForm, LanguageForm, MemoryRoute, RecognizeForm, ScoreForm
from pyframe.service.workers import Workers
from pyframe.writers import format_json
from pyframe.writers.report import render_result_fragment

_MULTIPART = Form(media_type="multipart/form-data")
_ERROR_DESCRIPTIONS = {
    400: "The multipart body is invalid or cut short.",
    401: "The token is missing or wrong.",
    403: "The `Host` or the `Origin` is not allowed.",
    408: "The upload stalled.",
    413: "The request is too large, or the recording too long.",
    415: "The body is not multipart/form-data.",
    422: "A field, the text or the audio cannot be used.",
    429: "The queue is full. `Retry-After` gives the seconds to wait.",
}


@dataclass
class Error:
    """A refused request, with one line of `detail` that names the cause."""

    detail: str


@dataclass
class Limits:
    """The largest request, the longest recording, and the most requests at once."""

    max_megabytes: float
    max_minutes: float
    max_queue: int


@dataclass
class ModelInfo:
    """The names that requests may use. The first scorer, rater and anti-phoneme model is the default."""

    scorers: list[str]
    raters: list[str]
    anti_phonemes: list[str]
    accents: list[str]
    default_accent: str | None
    limits: Limits


@dataclass
class View:
    """A `result`, with the `html` that a report shows for it."""

    result: Result
    html: str


def create_router(model: Model, config: ServiceConfig) -> APIRouter:
    """Return the routes that serve `model` under the limits of `config`."""
    router = APIRouter(
        prefix=API_PREFIX,
        route_class=MemoryRoute,
        # This only documents the token. `TokenGuard` checks it, because a dependency runs after the body is read.
        dependencies=[Depends(HTTPBearer(auto_error=False))] if config.token else [],
        responses={code: {"model": Error, "description": text} for code, text in _ERROR_DESCRIPTIONS.items()},
        generate_unique_id_function=lambda route: route.name,
    )
    workers = Workers(config, model.threads or get_thread_count())
    accents = {name.lower(): name for name in model.language.accents}
    load_accent = cache(model.language.with_accent)

    def configure_model(form: LanguageForm) -> Model:
        language = model.language
        if form.accent:  # `with_accent` takes a path too, so it gets only a name from the model's own list
            accent = accents.get(form.accent.lower().replace("_", "-"), form.accent)
            language = load_accent(_check_name("accent", accent, model.language.accents))
        return model.with_language(language.with_lexicon_text(form.lexicon) if form.lexicon.strip() else language)

    def score_samples(form: ScoreForm, samples: np.ndarray) -> Result:
        return configure_model(form).score(
            samples,
            form.text,
            RATE,
            scorer=_check_name("scorer", form.scorer, model.scorers),
            rater=_check_name("rater", form.rater, model.raters),
            strictness=form.strictness,
            only=form.only or None,
            **form.get_selection(),
        )

    async def answer_request(
        request: Request,
        form: AudioForm,
        compute: Callable[[np.ndarray], Result],
        serialize: Callable[[Result], str] = format_json,
    ) -> Response:
        def compute_body(samples: np.ndarray) -> bytes:
            result = compute(samples)
            result.id = PureWindowsPath(form.audio.filename or "").stem or result.id  # it splits at / and at \
            return serialize(result).encode()

        audio = await form.audio.read()
        await form.audio.close()
        body = await workers.run_request(request, audio, form.count_characters(), compute_body)
        return Response(body, media_type="application/json")

    @router.post("/score", response_model=Result)
    async def score(request: Request, form: Annotated[ScoreForm, _MULTIPART]) -> Response:
        """Say which sounds of a recording were wrong. The answer is that of `pyframe score --json`."""
        return await answer_request(request, form, partial(score_samples, form))

    @router.post("/align", response_model=Result)
    async def align(request: Request, form: Annotated[AlignForm, _MULTIPART]) -> Response:
        """Find when each word and phone of a text was said. The answer is that of `pyframe align --json`."""
        return await answer_request(
            request, form, lambda samples: configure_model(form).align(samples, form.text, RATE, **form.get_selection())
        )

    @router.post("/recognize", response_model=Result)
    async def recognize(request: Request, form: Annotated[RecognizeForm, _MULTIPART]) -> Response:
        """Find which words of a lexicon were said. The answer is that of `pyframe recognize --json`."""

        def recognize_samples(samples: np.ndarray) -> Result:
            # `Model.recognize` would take either string for a path.
            vocabulary = Vocabulary(parse_word_list(form.lexicon, model.language.with_accent(None)), form.lm or None)
            anti_phoneme = _check_name("anti-phoneme model", form.anti_phoneme, model.recognizer.names)
            search: dict[str, Any] = form.model_dump(include={"lm_weight", "insertion_penalty", "beam"})
            return model.recognize(samples, vocabulary, RATE, anti_phoneme=anti_phoneme, **search)

        return await answer_request(request, form, recognize_samples)

    @router.post("/drill", response_model=Result)
    async def drill(request: Request, form: Annotated[DrillForm, _MULTIPART]) -> Response:
        """Decide which of a few words was said, or neither. The answer is that of `pyframe drill --json`."""
        return await answer_request(
            request, form, lambda samples: configure_model(form).drill(samples, form.parse_choices(), RATE)
        )

    @router.post("/view", response_model=View)
    async def view(request: Request, form: Annotated[ScoreForm, _MULTIPART]) -> Response:
        """Score a recording, and render the result as the HTML report does. The page at `/` uses this."""
        return await answer_request(request, form, partial(score_samples, form), _format_view)

    @router.get("/model")
    async def describe_model() -> ModelInfo:
        """List what the model holds, and the limits of this service."""
        language, limits = model.language, Limits(config.max_megabytes, config.max_minutes, config.max_queue)
        accent = language.accent.name if language.accent else None
        return ModelInfo(model.scorers, model.raters, model.recognizer.names, list(language.accents), accent, limits)

    return router


def _check_name(kind: str, name: str, known: Collection[str]) -> str | None:
    """Return `name` if it is one of the `known` names of its `kind`, or None if it is empty."""
    if name and name not in known:
        raise UsageError(format_unknown_name(kind, name[:80], known))
    return name or None


def _format_view(result: Result) -> str:
    return json.dumps({"result": result.to_dict(), "html": render_result_fragment(result)})
