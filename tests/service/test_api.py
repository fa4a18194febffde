import inspect
import json
import logging
import re
import shutil
import socket
import subprocess
import tempfile

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis import checks
from schemathesis.specs.openapi import checks as openapi_checks

import pyframe
from pyframe.cli import recognize, score
from pyframe.cli.options import RunOptions
from pyframe.service import forms
from tests.service.servers import (
    CLIENT_SETTINGS,
    EXAMPLES,
    RABBIT,
    SUN,
    TEXT,
    WABBIT,
    encode_form,
    make_wav,
    post_form,
    run_server,
)

CONFORMANCE_CHECKS = [
    checks.not_a_server_error,
    openapi_checks.status_code_conformance,
    openapi_checks.content_type_conformance,
    openapi_checks.response_schema_conformance,
]
WORDS = "the\nred\nrabbit\nruns\nfast\nblue\n"


@pytest.fixture(scope="module")
def url(shipped):
    with run_server(shipped) as server_url:
        yield server_url


@pytest.fixture(scope="module")
def api_schema(url):
    return schemathesis.openapi.from_dict(httpx.get(f"{url}/openapi.json", **CLIENT_SETTINGS).json())


@pytest.mark.parametrize(
    ("command", "audio", "fields"),
    [
        ("score", WABBIT, {"text": TEXT}),
        (
            "score",
            WABBIT,
            {"text": "The “red” rabbit\r\nruns fast!", "scorer": "gop", "strictness": 0.9, "only": "R,S"},
        ),
        (
            "score",
            WABBIT,
            {"text": TEXT, "accent": "en_gb", "lexicon": "kind,word,phones\r\nnoun,rabbit,W AE1 B IH0 T\r\n"},
        ),
        ("align", RABBIT, {"text": TEXT, "attempt": "first", "select_speaker": "all"}),
        ("recognize", RABBIT, {"lexicon": WORDS, "lm": pyframe.estimate_arpa([TEXT, "blue"], 2), "beam": 12}),
        ("drill", SUN, {"choices": ["fun", "sun"]}),
    ],
)
def test_response_equals_command_output_and_conforms_to_schema(
    url, api_schema, run_cli, tmp_path, command, audio, fields
):
    arguments = []
    for name, value in fields.items():
        if name in ("lexicon", "lm"):
            (tmp_path / name).write_text(value)
            value = tmp_path / name
        arguments += {"text": [value], "choices": value}.get(name, [f"--{name.replace('_', '-')}", value])
    response = post_form(f"{url}/v1/{command}", audio, **fields)
    assert (0, response.text + "\n") == run_cli(command, audio, *arguments, "--json")[:2]
    assert response.json()["words"]
    api_schema[f"/v1/{command}"]["POST"].validate_response(response)


@pytest.mark.parametrize(
    ("command", "form"),
    [
        (score.score, forms.ScoreForm),
        (score.align, forms.AlignForm),
        (recognize.recognize, forms.RecognizeForm),
        (recognize.drill, forms.DrillForm),
    ],
)
def test_form_has_a_field_for_each_option_of_the_command(command, form):
    options = set(inspect.signature(command).parameters) - {"source", *RunOptions._fields}
    assert set(form.model_fields) == {"audio", *options}


def test_request_lexicon_does_not_affect_later_requests(url):
    def get_phones(**fields):
        return [
            p["phone"] for p in post_form(f"{url}/v1/align", SUN, text="sun", **fields).json()["words"][0]["phones"]
        ]

    assert (get_phones(lexicon="sun F AH N"), get_phones()) == (["F", "AH", "N"], ["S", "AH", "N"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize("file_name", ["words.txt", None])
def test_lexicon_is_read_from_a_file_part_or_a_field_as_saved(url, encoding, file_name):
    files = {"audio": ("sun.wav", SUN.read_bytes()), "lexicon": (file_name, "sün S AH N\r\nmoon\r\n".encode(encoding))}
    assert httpx.post(f"{url}/v1/recognize", files=files, **CLIENT_SETTINGS).json()["text"] == "sün"


@pytest.mark.parametrize(
    ("file_name", "expected"), [("../a/b.c.wav", "b.c"), ("C:\\a\\ü.wav", "ü"), (".", "recording")]
)
def test_id_is_the_stem_of_the_file_name(url, file_name, expected):
    files = {"audio": (file_name, make_wav(0.5))}
    result = httpx.post(f"{url}/v1/score", files=files, data={"text": "sun"}, **CLIENT_SETTINGS).json()
    assert (result["id"], result["status"]) == (expected, "no_speech")


@pytest.mark.parametrize(
    ("route", "audio", "fields", "cause"),
    [
        ("score", b"", {"text": TEXT}, "empty"),
        ("score", b"plain text", {"text": TEXT}, "not audio"),
        ("score", RABBIT.read_bytes()[:20000], {"text": TEXT}, "cut short"),
        ("score", SUN, {}, "text: field required"),
        ("score", SUN, {"text": "?!"}, "no words"),
        ("score", SUN, {"text": ["sun", "moon"]}, "more than once"),
        ("score", SUN, {"text": "sun", "strictness": "nan"}, "strictness"),
        ("score", SUN, {"text": "sun", "only": "QQ"}, "QQ"),
        ("score", SUN, {"text": "sun", "scorer": "gpo"}, "Did you mean 'gop'"),
        ("score", SUN, {"text": "sun", "model": "default"}, "model: unknown field"),
        ("score", SUN, {"text": "sun", "lexicon": "sun S QQ N"}, "lexicon, line 1"),
        ("score", SUN, {"text": "sun", "attempt": "best"}, "attempt"),
        ("score", SUN, {"text": "sun", "select_speaker": "Z"}, "Z"),
        ("recognize", SUN, {"lexicon": "sun", "beam": 0}, "beam"),
        ("drill", SUN, {"choices": ["sun"]}, "from 2 to 20"),
        ("drill", SUN, {"choices": "['sun', 'fun']"}, "not a JSON array"),
        ("drill", SUN, {"choices[]": ["sun", "fun"]}, "choices[]: unknown field"),
        ("score?strictness=0.9", SUN, {"text": "sun"}, "strictness: send it as a field of the form"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_gets_422_with_its_cause(url, route, audio, fields, cause):
    response = post_form(f"{url}/v1/{route}", audio, **fields)
    assert response.status_code == 422 and cause in response.json()["detail"], response.text


def test_recording_under_another_field_name_is_reported_as_unknown(url):
    files = {"file": ("sun.wav", SUN.read_bytes())}
    detail = httpx.post(f"{url}/v1/score", files=files, data={"text": "sun"}, **CLIENT_SETTINGS).json()["detail"]
    assert "audio: field required" in detail and "file: unknown field" in detail


@pytest.mark.parametrize("choices", ['["sun", "fun"]', "sun,fun", "sun, fun,", ["sun", "", "fun"]])
def test_drill_choices_are_parsed_from_each_encoding_of_a_list(url, choices):
    result = post_form(f"{url}/v1/drill", SUN, choices=choices).json()
    assert (result["text"], [choice["text"] for choice in result["choices"]]) == ("sun", ["sun", "fun"])


def test_body_that_is_not_complete_multipart_is_refused(url):
    content_type, body = encode_form(make_wav(0.5), text="sun")
    for status, sent_type, content in [
        (200, content_type, body),
        (400, content_type, body[:-10]),
        (400, content_type, b"not multipart"),
        (400, "multipart/form-data", body),
        (415, "application/json", b"{}"),
    ]:
        response = httpx.post(
            f"{url}/v1/score", content=content, headers={"Content-Type": sent_type}, **CLIENT_SETTINGS
        )
        assert response.status_code == status, response.text


def test_no_field_is_read_as_a_path(url, tmp_path, shipped):
    (lexicon := tmp_path / "words.txt").write_text("zebra S AH N\n")
    (lm := tmp_path / "lm.arpa").write_text(pyframe.estimate_arpa(["sun"], 2))
    accent = shipped.language.accent.path
    assert shipped.recognize(SUN, lexicon).text == "zebra" and accent.is_file()  # as arguments in Python, they are read
    assert "zebra" not in post_form(f"{url}/v1/recognize", SUN, lexicon=str(lexicon)).text
    for route, fields, cause in [
        ("recognize", {"lexicon": "sun", "lm": str(lm)}, "ARPA"),
        ("score", {"text": "sun", "lexicon": str(lexicon)}, "no phones"),
        ("score", {"text": "sun", "accent": str(accent)}, "unknown accent"),
    ]:
        assert cause in post_form(f"{url}/v1/{route}", SUN, **fields).json()["detail"]
    response = httpx.post(
        f"{url}/v1/score", files={"audio": (None, str(SUN)), "text": (None, "sun")}, **CLIENT_SETTINGS
    )
    assert response.status_code == 422 and "must be a file" in response.text


@pytest.mark.parametrize(
    ("suffix", "template"),
    [
        ("m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n"),
        ("ffconcat", "ffconcat version 1.0\nfile '{}'\n"),
        ("pls", "[playlist]\nFile1={}\n"),
    ],
    ids=["m3u8", "ffconcat", "pls"],
)
def test_uploaded_playlist_opens_no_file_and_no_connection(url, monkeypatch, suffix, template):
    monkeypatch.chdir(SUN.parent)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for target in SUN.name, SUN, f"http://127.0.0.1:{listener.getsockname()[1]}/sun.wav":
            files = {"audio": (f"list.{suffix}", template.format(target).encode())}
            response = httpx.post(f"{url}/v1/score", files=files, data={"text": "sun"}, **CLIENT_SETTINGS)
            assert response.status_code == 422 and "not audio" in response.text
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_large_upload_creates_no_temporary_file(url, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert post_form(f"{url}/v1/score", make_wav(20, 96000), text="sun").status_code == 200


def test_log_holds_no_text_of_a_request(shipped, caplog):
    def fail(audio, text, rate, **selection):
        raise RuntimeError(text)

    caplog.set_level(logging.INFO)
    model, lm = shipped.with_language(shipped.language), pyframe.estimate_arpa(["sun"], 2)
    model.align = fail
    with run_server(model) as url:
        assert post_form(f"{url}/v1/recognize", SUN, lexicon="sun\nsecret", lm=lm).status_code == 200
        response = post_form(f"{url}/v1/align", SUN, text="secret")
    assert response.status_code == 500 and "RuntimeError" in caplog.text and "in fail" in caplog.text
    assert "secret" not in caplog.text + response.text
    shipped.vocabulary(["sun", "secret"], lm)
    assert "secret" in caplog.text  # outside a request, the same lexicon is warned of


@pytest.mark.parametrize("route", ["score", "align", "recognize", "drill"])
def test_generated_requests_conform_to_schema(url, api_schema, route):
    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    @given(api_schema[f"/v1/{route}"]["POST"].as_strategy())
    def check_case(case):
        case.call_and_validate(url, checks=CONFORMANCE_CHECKS)
        # Generated audio is never valid, so the other fields are sent again with audio that is.
        fields = {name: value for name, value in case.body.items() if name != "audio" and value is not None}
        response = post_form(f"{url}/v1/{route}", make_wav(0.2), **fields)
        assert response.status_code in (200, 422), response.text
        case.operation.validate_response(response)

    check_case()


@pytest.mark.parametrize("path", ["/health", "/v1/model"])
def test_get_route_conforms_to_schema(url, api_schema, path):
    response = api_schema[path]["GET"].Case().call_and_validate(url, checks=CONFORMANCE_CHECKS)
    assert response.status_code == 200


def test_openapi_page_scores_a_file_without_outside_requests(url, browser):
    page, outside_urls = browser.new_page(), []
    page.route(lambda target: not target.startswith(url), lambda r: (outside_urls.append(r.request.url), r.abort()))
    page.goto(f"{url}/docs")
    page.click("[data-path='/v1/score']")
    page.get_by_role("button", name="Try it out").click()
    page.set_input_files("input[type=file]", WABBIT)
    with page.expect_response(f"{url}/v1/score") as response:
        page.get_by_role("button", name="Execute").click()
    assert json.loads(response.value.body()).get("status") == "ok" and not outside_urls
    page.close()


def read_manual_example(language, url):
    manual = (EXAMPLES.parent / "docs/service.md").read_text("utf-8")
    return re.search(f"```{language}\n(.*?)```", manual, re.DOTALL)[1].replace("http://127.0.0.1:8000", url)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_manual_curl_calls_succeed(url):
    for line in read_manual_example("bash", url).splitlines():
        output = subprocess.check_output(f"{line} --silent --noproxy '*'", shell=True, cwd=EXAMPLES.parent)
        assert json.loads(output)["status"] == "ok"


def test_manual_javascript_call_works_only_from_an_allowed_origin(url, shipped, browser):
    page = browser.new_page()
    page.goto(f"{url}/health")  # another port is another origin
    outcomes = []
    for origins in (url,), ():
        with run_server(shipped, allowed_origins=origins) as api_url:
            call = (
                "findErrors(new Blob([Uint8Array.fromHex(bytes)]), text).then((p) => p[0].heard, (error) => error.name)"
            )
            script = f"([bytes, text]) => {{ {read_manual_example('javascript', api_url)} return {call} }}"
            outcomes.append(page.evaluate(script, [WABBIT.read_bytes().hex(), TEXT]))
    page.close()
    assert outcomes == ["W", "TypeError"]
