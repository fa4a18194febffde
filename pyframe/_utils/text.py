"""Reading text files, with a size limit that also holds for pipes, devices and compressed files."""

import logging
import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from pathlib import Path

from pyframe._utils.errors import UsageError
from pyframe._utils.exception_messages import describe_os_error

#: A manifest of 1,000,000 entries, the limit of a corpus, at 500 bytes each.
MAX_MEGABYTES = 500
#: How far a read can exceed the size limit before it is detected.
_CHUNK_BYTES = 2**20
#: Of a file without a byte-order mark, in the order in which they are tried.
_ENCODINGS = ("utf-8", "windows-1252")
#: From the first to the last visible character of a line. Concatenated files keep their byte-order marks.
_NONBLANK_LINE = re.compile(r"[^\s\ufeff][^\n]*")

# `read_text` raises an error for what this logger would print as a second line.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_bytes(path: Path, max_megabytes: int = MAX_MEGABYTES) -> bytes:
    """Read a file, pipe or device, and decompress it if its suffix is `.gz`.

    Args:
        path: What to read.
        max_megabytes: The size limit after decompression. Above it, UsageError is raised.

    Returns:
        The decompressed content.
    """
    import gzip
    import zlib

    max_bytes = max_megabytes * 10**6
    too_large = UsageError(f"{path}: larger than the limit of {max_megabytes} MB for a text file")
    chunks, byte_count = [], 0
    try:
        if path.stat().st_size > max_bytes:
            raise too_large
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                if (byte_count := byte_count + len(chunk)) > max_bytes:
                    raise too_large
                chunks.append(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path}: invalid or truncated gzip data ({error})") from None
    except OSError as error:
        raise UsageError(f"{path}: {describe_os_error(error)}") from None
    return b"".join(chunks)


def read_text(path: Path, max_megabytes: int = MAX_MEGABYTES) -> str:
    """Read text in UTF-8, in UTF-16 with a byte-order mark, or in Windows-1252.

    Args:
        path: A file, pipe or device.
        max_megabytes: The size limit, as for `read_bytes`.

    Returns:
        The text, with every line break as a line feed.
    """
    return decode_text(read_bytes(path, max_megabytes), path)


def decode_text(data: bytes, path: str | Path) -> str:
    """Return what `read_text` does for a file that holds `data`. `path` only names it in messages."""
    from bs4.dammit import UnicodeDammit

    if data in (b"", BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE):  # UnicodeDammit treats empty text as a failure
        return ""
    decoded = UnicodeDammit(data, user_encodings=_ENCODINGS)
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise UsageError(f"{path}: not a text file (it holds NUL bytes); save it as UTF-8 text")
    # Where charset-normalizer or chardet is installed, UnicodeDammit goes on to their guess, which is often wrong.
    is_guessed = decoded.original_encoding not in (decoded.detector.sniffed_encoding, *_ENCODINGS)
    if is_guessed or decoded.contains_replacement_characters:
        raise UsageError(f"{path}: some of its characters cannot be read; save it as UTF-8 text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Return the origin and content of each non-blank line of the file at `path`, as `enumerate_lines` does."""
    return enumerate_lines(read_text(path), path)


def enumerate_lines(text: str, path: Path) -> Iterator[tuple[str, str]]:
    """Yield the origin and stripped content of each non-blank line of `text`: ("`path` line 7", "u1 u1.wav")."""
    line_number, offset = 1, 0
    for line in _NONBLANK_LINE.finditer(text):
        line_number += text.count("\n", offset, line.start())
        offset = line.end()
        yield f"{path} line {line_number}", line[0].rstrip()
