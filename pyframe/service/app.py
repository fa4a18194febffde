"""The ASGI application: the routes, the guards around them, and the conversion of errors to responses."""

import traceback
from importlib.metadata import version
from typing import Literal, TypedDict

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from pyframe._utils.errors import PyframeError
from pyframe._utils.progress import log
from pyframe.model.model import Model
from pyframe.service import page
from pyframe.service.access import SiteGuard, TokenGuard
from pyframe.service.admission import AdmissionControl
from pyframe.service.config import ServiceConfig
from pyframe.service.routes import create_router

#: A message may quote a request's text, which may be megabytes long.
_MAX_DETAIL_LENGTH = 500


class Health(TypedDict):
    """The answer of a running service."""

    status: Literal["ok"]


def create_app(model: Model, config: ServiceConfig) -> ASGIApp:
    """Return the application that serves `model` with the guards and limits of `config`. It handles only HTTP."""
    api = FastAPIOffline(
        title="pyframe",
        summary="Which sounds of a recording were wrong, and what was said instead.",
        version=version("pyframe-speech"),
        redoc_url=None,
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},  # by default the page sends its address to swagger.io
        # FastAPI's OpenTelemetry logs would record the fields of invalid requests.
        telemetry={"exclude": lambda _: True, "auto_configure": False},
        exception_handlers={
            PyframeError: _describe_input_error,
            RequestValidationError: _describe_field_errors,
            ClientDisconnect: _describe_disconnect,
            Exception: _describe_bug,
        },
    )

    @api.get("/health", operation_id="health")
    async def check_health() -> Health:
        """Answer as long as the service runs, however full its queue is."""
        return {"status": "ok"}

    api.include_router(create_router(model, config))
    api.include_router(page.router)

    async def call_api(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await api(scope, receive, send)
        except Exception as error:  # the server would log its message, which may quote the request's text
            log.error("a request failed with %s", type(error).__name__)
            for frame in traceback.extract_tb(error.__traceback__)[-10:]:
                log.error("  in %s, %s line %s", frame.name, frame.filename, frame.lineno)

    app: ASGIApp = AdmissionControl(call_api, config)
    app = TokenGuard(app, config.token) if config.token else app
    app = CORSMiddleware(
        app,
        config.allowed_origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization"],
        allow_private_network=True,
        expose_headers=["Retry-After"],
    )
    return SiteGuard(app, config)


async def _describe_input_error(_: Request, error: PyframeError) -> JSONResponse:
    return JSONResponse({"detail": str(error)[:_MAX_DETAIL_LENGTH]}, 422)


async def _describe_field_errors(_: Request, error: RequestValidationError) -> JSONResponse:
    causes = []
    for item in error.errors():
        name = item["loc"][1] if len(item["loc"]) > 1 else "the body"
        if item["type"] == "extra_forbidden":
            causes.append(f"{name}: unknown field; /docs lists the fields")
        elif name == "audio" and item["type"] != "missing":
            causes.append("audio: it must be a file with a file name, not text, a path or a URL")
        else:
            causes.append(f"{name}: {item['msg'].lower()}")
    return JSONResponse({"detail": "; ".join(causes)[:_MAX_DETAIL_LENGTH]}, 422)


async def _describe_disconnect(_: Request, error: ClientDisconnect) -> JSONResponse:
    return JSONResponse({"detail": "the client closed the connection"}, 400)


async def _describe_bug(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": f"internal error ({type(error).__name__}): the service's log says where"}, 500)
