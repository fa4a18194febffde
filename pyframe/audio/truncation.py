"""Detects a truncated file from its headers, for the formats in which FFmpeg silently reads what remains."""

import io
from typing import IO

#: Programs that write a WAV to a pipe cannot know its length, and state about 2 or 4 GB.
_MIN_UNKNOWN_LENGTH = 0x7FFF0000
#: The byte offset of the 64-bit size: of the audio in RF64, and of the file in Wave64.
_SIZE_FIELD_OFFSETS = {b"RF64": 28, b"BW64": 28, b"riff": 16}
#: From RFC 3533: a 27-byte header, a 255-byte segment table, and 255 segments of 255 bytes.
_MAX_OGG_PAGE_BYTES = 65307
#: Bounds the search for the data chunk. Real files have fewer than 10 chunks before it.
_MAX_CHUNK_COUNT = 100


def is_truncated(file: IO[bytes]) -> bool:
    """Return whether `file`, if it is a WAV of any kind, CAF, WebM or Ogg, ends inside a chunk of audio."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    header = file.read(12)
    if header[:4] == b"RIFF" and header[8:] == b"WAVE":
        return _is_wav_truncated(file, size)
    if header[:4] in _SIZE_FIELD_OFFSETS:
        file.seek(_SIZE_FIELD_OFFSETS[header[:4]])
        return size < int.from_bytes(file.read(8), "little") < 2**62
    if header[:4] == b"caff":
        return _is_caf_truncated(file, size)
    if header[:4] == b"\x1a\x45\xdf\xa3":
        return _is_webm_truncated(file, size)
    return header[:4] == b"OggS" and _is_ogg_truncated(file, size)


def has_frame_count(file: IO[bytes]) -> bool:
    """Return whether `file` is an MP3 with a frame count header. Without one, its length is only an estimate."""
    file.seek(0)
    tag = file.read(10)
    tag_size = sum(byte << 7 * index for index, byte in enumerate(reversed(tag[6:])))
    file.seek(10 + tag_size if tag[:3] == b"ID3" else 0)
    frame = file.read(48)
    return frame[:1] == b"\xff" and any(marker in frame for marker in (b"Xing", b"Info", b"VBRI"))


def _is_wav_truncated(file: IO[bytes], size: int) -> bool:
    for _ in range(_MAX_CHUNK_COUNT):
        header = file.read(8)
        if len(header) < 8:
            return True
        length = int.from_bytes(header[4:], "little")
        if header[:4] == b"data":
            # Some writers count the header as data.
            return size < length < _MIN_UNKNOWN_LENGTH or (file.tell() == size and 0 < length < _MIN_UNKNOWN_LENGTH)
        if not header[:4].isascii():
            return False
        file.seek(length + length % 2, io.SEEK_CUR)
    return False


def _is_caf_truncated(file: IO[bytes], size: int) -> bool:
    """A chunk's length is big-endian, and −1 for "unknown"."""
    end = 8
    for _ in range(_MAX_CHUNK_COUNT):
        file.seek(end)
        header = file.read(12)
        end += 12 + max(int.from_bytes(header[4:], signed=True), 0)
        if end > size or header[:4] == b"data":
            break
    return end > size


def _is_webm_truncated(file: IO[bytes], size: int) -> bool:
    """Its one segment states a length, as a marker bit and 7 bits a byte. A browser sets them all, for "unknown"."""
    file.seek(0)
    field = file.read(256).partition(b"\x18\x53\x80\x67")[2]
    if not field or not field[0]:
        return False
    width = 9 - field[0].bit_length()
    unknown = (1 << 7 * width) - 1
    return size < int.from_bytes(field[:width]) & unknown < unknown


def _is_ogg_truncated(file: IO[bytes], size: int) -> bool:
    file.seek(max(size - _MAX_OGG_PAGE_BYTES, 0))
    tail = file.read()
    page = tail[max(tail.rfind(b"OggS\0"), 0) :]
    if not page.startswith(b"OggS"):
        return False
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
