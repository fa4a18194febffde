"""Keeps the decoders of files that have no index, so that all the intervals of one file cost one pass over it.

To seek in an MP3 or a browser's WebM, FFmpeg reads every packet before the target, and indexes them as it goes. A kept
decoder holds that index, and no open file.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from pyframe.audio.decoding import Decoder

#: Enough for a manifest that cycles through a few dozen recordings. FFmpeg limits each index to 1 MB.
_MAX_IDLE_COUNT = 64

#: The decoders that no thread is using, oldest first, each with the identity of its file.
_idle_decoders: list[tuple[tuple[object, ...], Decoder]] = []
_lock = threading.Lock()


@contextmanager
def open_decoder(file: IO[bytes], is_complete: bool, path: str | os.PathLike[str] | None) -> Iterator[Decoder]:
    """Yield a `Decoder` of `file` and `is_complete`. It is reused only if `path`, that of the open file, is given."""
    key, decoder = None, None
    if path is not None:
        status = os.fstat(file.fileno())
        key = os.fspath(path), status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        with _lock:
            index = next((index for index, (other, _) in enumerate(_idle_decoders) if other == key), None)
            decoder = None if index is None else _idle_decoders.pop(index)[1]
    if decoder:
        decoder.resume(file)
    else:
        decoder = Decoder(file, is_complete)
    is_kept = False
    try:
        yield decoder
        is_kept = key is not None and decoder.suspend()
    finally:
        if not is_kept:
            decoder.close()
    if key and is_kept:
        with _lock:
            _idle_decoders.append((key, decoder))
            if len(_idle_decoders) > _MAX_IDLE_COUNT:
                _idle_decoders.pop(0)[1].close()
