"""Servers on the loopback, and the requests that tests send to them."""

import io
import threading
import time
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
import soundfile

from pyframe.service.config import ServiceConfig
from pyframe.service.server import create_server, open_listener

EXAMPLES = Path(__file__).parents[2] / "examples"
RABBIT, WABBIT, SUN = (EXAMPLES / f"{name}.wav" for name in ("rabbit", "wabbit", "sun"))
TEXT = "the red rabbit runs fast"
#: No proxy, and one TLS context, since loading the system's certificates for each request is slow.
CLIENT_SETTINGS = {"timeout": 60, "trust_env": False, "verify": httpx.create_ssl_context()}


@contextmanager
def run_server(model, **settings):
    """Yields the URL, without a final slash, of a server on a thread. It is on the loopback, whatever `host` says."""
    config = ServiceConfig(**settings)
    server = create_server(model, config)
    with open_listener("127.0.0.1", 0) as listener:
        url = f"{'https' if config.certificate_file else 'http'}://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(60)
            assert not thread.is_alive()


def post_form(url, audio=RABBIT, headers=None, **fields):
    """Posts `fields` with `audio`, which is a path or the bytes of a file."""
    upload = (audio.name, audio.read_bytes()) if isinstance(audio, Path) else ("clip.wav", audio)
    response = httpx.post(url, files={"audio": upload}, data=fields, headers=headers, **CLIENT_SETTINGS)
    response.request.read()  # schemathesis validates a response together with its request
    return response


def make_wav(seconds, sampling_rate=16000):
    """Returns digital silence, which costs no encoder time."""
    soundfile.write(file := io.BytesIO(), np.zeros(round(seconds * sampling_rate)), sampling_rate, format="WAV")
    return file.getvalue()


def encode_form(audio, **fields):
    """Returns the content type and the body of a multipart request."""
    request = httpx.Request("POST", "http://localhost", files={"audio": ("clip.wav", audio)}, data=fields)
    return request.headers["content-type"], request.read()


def start_request(url, content_type, length=None):
    """Sends only the headers of a POST, and returns its connection. Without `length`, the body is chunked."""
    connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.putrequest("POST", urlsplit(url).path)
    connection.putheader("Content-Type", content_type)
    connection.putheader(*("Transfer-Encoding", "chunked") if length is None else ("Content-Length", length))
    connection.endheaders()
    return connection


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
