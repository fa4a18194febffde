import httpx
import pytest

from pyframe import UsageError
from pyframe.service.config import ServiceConfig
from tests.service.servers import CLIENT_SETTINGS, make_wav, post_form, run_server, start_request

APP = "https://app.example"


@pytest.fixture(scope="module")
def url(shipped):
    with run_server(
        shipped, allowed_origins=("https://App.example:443/",), allowed_hosts=("Speech.example:80",)
    ) as url:
        yield url


@pytest.fixture(scope="module")
def public_url(shipped):
    with run_server(shipped, host="0.0.0.0", token="s3cret", allowed_origins=(APP,)) as url:
        yield url


def send_score_request(url, **headers):
    return post_form(f"{url}/v1/score", make_wav(0.2), headers, text="sun")


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST.:8000", "127.0.0.1:1", "[::1]:8000", "speech.example"])
def test_loopback_and_allowed_hosts_are_answered(url, host):
    assert send_score_request(url, Host=host).status_code == 200


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "192.0.2.1", "a@localhost", ""])
def test_other_hosts_are_refused_on_every_route(url, host):
    for path in "/", "/health", "/docs", "/v1/model":
        response = httpx.get(url + path, headers={"Host": host}, **CLIENT_SETTINGS)
        assert response.status_code == 403 and "--allow-host" in response.json()["detail"]


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1", f"{APP}.other", f"{APP}:8"])
def test_other_origins_are_refused(url, origin):
    response = send_score_request(url, Origin=origin)
    assert response.status_code == 403 and "--allow-origin" in response.json()["detail"]
    assert "access-control-allow-origin" not in response.headers


def test_own_origin_is_answered_and_response_is_not_cached_or_framed(url):
    response = send_score_request(url, Origin=url)
    assert response.status_code == 200
    assert (response.headers["cache-control"], response.headers["x-frame-options"]) == ("no-store", "DENY")


def test_allowed_origin_passes_preflight_without_token_and_can_read_errors(public_url):
    headers = {
        "Origin": APP,
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    responses = [
        httpx.options(f"{public_url}/v1/score", headers=headers, **CLIENT_SETTINGS),
        send_score_request(public_url, Origin=APP),
        send_score_request(public_url, Origin=APP, Authorization="Bearer s3cret"),
    ]
    assert [response.status_code for response in responses] == [200, 401, 200]
    assert {response.headers["access-control-allow-origin"] for response in responses} == {APP}


@pytest.mark.parametrize("authorization", [b"", b"Bearer", b"Bearer s3cre", b"Basic s3cret", "Bearer sécret".encode()])
def test_wrong_token_gets_401(public_url, authorization):
    response = send_score_request(public_url, Authorization=authorization)
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")


def test_token_is_checked_before_the_body_arrives(public_url):
    assert start_request(f"{public_url}/v1/score", "multipart/form-data; boundary=b", 1000).getresponse().status == 401


def test_only_routes_without_data_are_open_without_token(public_url):
    expected = {"/health": 200, "/docs": 200, "/openapi.json": 200, "/v1/model": 401, "/%761/model": 401}
    assert {path: httpx.get(public_url + path, **CLIENT_SETTINGS).status_code for path in expected} == expected


def test_public_service_accepts_any_ip_address_as_host_but_no_other_name(public_url):
    expected = {"192.0.2.1:8000": 200, "[2001:db8::1]": 200, "other.example": 403}
    statuses = {h: send_score_request(public_url, Host=h, Authorization="Bearer s3cret").status_code for h in expected}
    assert statuses == expected


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "speech.example"])
@pytest.mark.parametrize("token", [None, ""])
def test_token_is_generated_off_the_loopback(host, token):
    tokens = {ServiceConfig(host, token=token).token for _ in range(2)}
    assert len(tokens) == 2 and min(map(len, tokens)) >= 32


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "::1", "[::1]"])
def test_loopback_needs_no_token(host):
    assert ServiceConfig(host).token is None


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"allowed_origins": ("*",)}, "allowed origin"),
        ({"allowed_origins": ("app.example",)}, "allowed origin"),
        ({"allowed_hosts": ("*",)}, "allowed host"),
        ({"token": "two words"}, "token"),
        ({"key_file": "key.pem"}, "--cert"),
        ({"max_minutes": float("nan")}, "--max-minutes"),
    ],
)
def test_invalid_setting_is_refused(settings, cause):
    with pytest.raises(UsageError, match=cause):
        ServiceConfig(**settings)
