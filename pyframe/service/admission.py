"""The limits of size, time and queue length, as ASGI middleware, so that they hold while an upload is arriving."""

import asyncio

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pyframe.service.config import ServiceConfig

#: All the requests in memory may together be this many times the largest one.
MAX_BUFFERED_UPLOADS = 5
#: After `upload_timeout`, an upload must average this, or a few slow clients could fill the queue. It is under 2G's.
_MIN_BYTES_PER_SECOND = 4000
#: Two cores work off a full queue of sentences in about this time.
_RETRY_AFTER_SECONDS = 2


def create_busy_error(cause: str) -> HTTPException:
    """Return the 429 error for a full queue, with `cause` as its detail."""
    return HTTPException(429, f"{cause}: try again shortly", {"Retry-After": str(_RETRY_AFTER_SECONDS)})


class AdmissionControl:
    """Applies the limits of `config` to each POST request to `app`. It runs on the event loop, so it needs no lock."""

    def __init__(self, app: ASGIApp, config: ServiceConfig) -> None:
        self._app, self._config = app, config
        self._request_count = self._buffered_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] != "POST":
            return await self._app(scope, receive, send)
        try:
            self._check_size(int(Headers(scope=scope).get("content-length", 0)))  # the HTTP parser has validated it
            if self._request_count >= self._config.max_queue:
                raise create_busy_error(f"the queue is full, at its limit of {self._config.max_queue} requests")
        except HTTPException as error:
            return await JSONResponse({"detail": error.detail}, error.status_code, error.headers)(scope, receive, send)
        loop, timeout = asyncio.get_running_loop(), self._config.upload_timeout
        start_time, byte_count, is_complete = loop.time(), 0, False

        async def receive_within_limits() -> Message:
            nonlocal byte_count, is_complete
            deadline = min(loop.time(), start_time + byte_count / _MIN_BYTES_PER_SECOND) + timeout
            try:
                async with asyncio.timeout_at(None if is_complete else deadline):
                    message = await receive()
            except TimeoutError:
                detail = f"the upload stalled for {timeout:g} s, or is slower than {_MIN_BYTES_PER_SECOND} bytes/s"
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            is_complete, size = not message.get("more_body"), len(message.get("body", b""))
            byte_count += size
            self._buffered_bytes += size
            self._check_size(byte_count)
            if size and self._buffered_bytes > MAX_BUFFERED_UPLOADS * self._config.max_bytes:
                raise create_busy_error("too many large uploads are in progress")
            return message

        self._request_count += 1
        try:
            return await self._app(scope, receive_within_limits, send)
        finally:
            self._request_count -= 1
            self._buffered_bytes -= byte_count

    def _check_size(self, byte_count: int) -> None:
        if byte_count > self._config.max_bytes:
            raise HTTPException(413, f"the request is larger than the limit of {self._config.max_megabytes:g} MB")
