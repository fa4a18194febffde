"""Runs requests on threads, with a pool for each class of size, so that a short request never waits for a long one."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from math import inf
from typing import Any

import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from pyframe._utils.parallel import limit_threads
from pyframe._utils.progress import log
from pyframe.audio.reading import DurationLimitError, read_audio
from pyframe.service.admission import create_busy_error
from pyframe.service.config import ServiceConfig

#: The most seconds of audio, and characters of text, in each class: a sentence, a passage and a session. Each takes
#: about ten times the processor time of the one before.
_SIZE_CLASSES = (30, 50_000), (300, 1_000_000), (inf, inf)
#: Each of the longer classes may fill this fraction of the queue, so that short requests still find room.
_LONG_QUEUE_FRACTION = 0.25

_is_in_request = ContextVar("is_in_request", default=False)


def _is_outside_request(_: logging.LogRecord) -> bool:
    """Filter out what the library logs for a request, since a warning may quote its words."""
    return not _is_in_request.get()


@dataclass
class _Pool:
    executor: ThreadPoolExecutor
    max_seconds: float
    max_characters: float
    max_request_count: int
    request_count: int = 0


class Workers:
    """The thread pools of a service with the limits of `config`. Short requests get `thread_count` threads."""

    def __init__(self, config: ServiceConfig, thread_count: int) -> None:
        self._max_seconds = config.max_minutes * 60
        long_queue_length = max(round(_LONG_QUEUE_FRACTION * config.max_queue), 1)
        self._pools = [
            _Pool(
                ThreadPoolExecutor(max(thread_count // 2, 1) if index else thread_count),
                min(seconds, self._max_seconds),
                characters,
                long_queue_length if index else config.max_queue,
            )
            for index, (seconds, characters) in enumerate(_SIZE_CLASSES)
        ]
        log.addFilter(_is_outside_request)

    async def run_request[Output](
        self, request: Request, audio: bytes, character_count: int, compute: Callable[[np.ndarray], Output]
    ) -> Output:
        """Decode a recording and process it, on one thread of the first pool whose limits it is within.

        Args:
            request: Its body has been read. If its client leaves before the work starts, the work is dropped.
            audio: The uploaded file. Its duration may be unknown until it is decoded, which stops at a pool's limit.
            character_count: The length of the request's texts.
            compute: Takes the samples, mono at 16 kHz.

        Returns:
            The output of `compute`.
        """

        def process_audio(max_seconds: float) -> Output:
            token = _is_in_request.set(True)
            try:
                with limit_threads(1):
                    return compute(read_audio(audio, max_seconds=max_seconds))
            finally:
                _is_in_request.reset(token)

        for pool in self._pools:
            if character_count <= pool.max_characters:
                try:
                    return await _run_in_pool(pool, request, process_audio)
                except DurationLimitError:
                    if pool.max_seconds == self._max_seconds:
                        break
        raise HTTPException(413, f"the recording is longer than the limit of {self._max_seconds / 60:g} minutes")


async def _run_in_pool[Output](pool: _Pool, request: Request, process_audio: Callable[[float], Output]) -> Output:
    if pool.request_count >= pool.max_request_count:
        raise create_busy_error(f"the queue is full, at its limit of {pool.max_request_count} long requests")
    job = pool.executor.submit(process_audio, pool.max_seconds)
    outcome, disconnect = asyncio.wrap_future(job), asyncio.ensure_future(request.receive())
    events: list[asyncio.Future[Any]] = [outcome, disconnect]
    pool.request_count += 1
    try:
        await asyncio.wait(events, return_when=asyncio.FIRST_COMPLETED)
        if job.cancel():
            raise ClientDisconnect
        return await outcome  # a job that has started keeps its slot until it ends
    finally:
        pool.request_count -= 1
        disconnect.cancel()
        del job, outcome, events  # a traceback refers to this frame, and that cycle would keep the upload in memory
