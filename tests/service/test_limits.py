import gc
import io
import json
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import soundfile

from pyframe import InputError, Result
from pyframe.service.admission import MAX_BUFFERED_UPLOADS
from tests.service.servers import (
    CLIENT_SETTINGS,
    encode_form,
    make_wav,
    post_form,
    run_server,
    start_request,
    wait_until,
)

SHORT, LONG = make_wav(0.2), make_wav(31, 8000)
CONTENT_TYPE, BODY = encode_form(SHORT, text="sun")


@pytest.fixture
def model(shipped):
    """A model of one thread. Its `align` records each text in `started`, and blocks on "block" until `release`."""
    model = shipped.with_language(shipped.language)
    model.threads, model.started, model.release = 1, [], threading.Event()

    def align(audio, text, rate, **selection):
        model.started.append(text)
        if text == "block":
            assert model.release.wait(60)
        return Result("recording", "ok", text=text)

    model.align = align
    return model


def send_chunk(connection, data):
    connection.send(b"%x\r\n%s\r\n" % (len(data), data))


def get_status(url, audio=SHORT):
    return post_form(f"{url}/v1/align", audio, text="sun").status_code


def test_size_limit_holds_before_the_upload_ends(model):
    with run_server(model, max_megabytes=0.1) as url:
        declared, chunked = (start_request(f"{url}/v1/align", CONTENT_TYPE, length) for length in (100_001, None))
        send_chunk(chunked, BODY[:-100] + bytes(100_000))
        for response in declared.getresponse(), chunked.getresponse():
            assert response.status == 413 and "0.1 MB" in json.load(response)["detail"]
        assert get_status(url, bytes(5_000_000)) == 413  # a client that reads only after it has sent everything
        assert get_status(url) == 200


@pytest.mark.parametrize(
    ("max_minutes", "seconds", "status"), [(0.1, 5.9, 200), (0.1, 6.1, 413), (1, 59, 200), (1, 61, 413)]
)
def test_duration_limit_holds_for_compressed_audio(model, max_minutes, seconds, status):
    soundfile.write(file := io.BytesIO(), np.zeros(round(seconds * 8000)), 8000, format="FLAC")
    with run_server(model, max_minutes=max_minutes) as url:
        assert get_status(url, file.getvalue()) == status


def test_unfinished_uploads_fill_the_queue_and_free_it_when_cut_off(model):
    with run_server(model, max_queue=2) as url:
        uploads = [start_request(f"{url}/v1/align", CONTENT_TYPE, len(BODY)) for _ in range(2)]
        wait_until(lambda: get_status(url) == 429)
        response = start_request(f"{url}/v1/align", CONTENT_TYPE, len(BODY)).getresponse()
        assert response.status == 429 and int(response.headers["Retry-After"]) > 0
        assert httpx.get(f"{url}/health", **CLIENT_SETTINGS).json() == {"status": "ok"}
        uploads[0].close()
        wait_until(lambda: get_status(url) == 200)
        uploads[1].send(BODY)
        assert uploads[1].getresponse().status == 200


def test_total_size_of_uploads_in_memory_is_limited(model):
    with run_server(model, max_megabytes=0.1) as url:
        uploads = [start_request(f"{url}/v1/align", CONTENT_TYPE) for _ in range(MAX_BUFFERED_UPLOADS)]
        for upload in uploads:
            send_chunk(upload, BODY[:-100].ljust(99_000, b"\0"))
        wait_until(lambda: get_status(url) == 429)
        for upload in uploads:
            upload.close()
        wait_until(lambda: get_status(url) == 200)


def test_stalled_upload_gets_408(model):
    with run_server(model, upload_timeout=0.05) as url:
        assert start_request(f"{url}/v1/align", CONTENT_TYPE, len(BODY)).getresponse().status == 408


def test_short_request_is_answered_while_long_ones_fill_their_queue(model):
    with run_server(model, max_queue=4) as url, ThreadPoolExecutor() as clients:
        blocked = clients.submit(post_form, f"{url}/v1/align", LONG, text="block")
        wait_until(lambda: model.started)
        assert (get_status(url, LONG), get_status(url), blocked.done()) == (429, 200, False)
        model.release.set()
        assert blocked.result().status_code == 200


def test_queued_request_is_dropped_when_its_client_disconnects(model):
    with run_server(model, max_queue=2) as url, ThreadPoolExecutor() as clients:
        clients.submit(post_form, f"{url}/v1/align", SHORT, text="block")
        wait_until(lambda: model.started)
        (queued := start_request(f"{url}/v1/align", CONTENT_TYPE, len(BODY))).send(BODY)

        def get_probe_status():
            return httpx.post(f"{url}/v1/align", **CLIENT_SETTINGS).status_code

        wait_until(lambda: get_probe_status() == 429)
        queued.close()
        wait_until(lambda: get_probe_status() == 415)
        model.release.set()
    assert model.started == ["block"]


@pytest.mark.parametrize("error", [None, InputError])
def test_samples_are_freed_without_the_garbage_collector(model, error):
    references = []

    def align(audio, text, rate, **selection):
        references.append(weakref.ref(audio))
        if error:
            raise error("invalid")
        return Result("recording", "ok")

    model.align = align
    with run_server(model) as url:
        gc.disable()
        try:
            assert get_status(url) == (422 if error else 200)
            wait_until(lambda: references[0]() is None, timeout=5)
        finally:
            gc.enable()
