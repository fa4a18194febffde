"""Whom the service answers: the checks of `Host`, `Origin` and the token, as ASGI middleware."""

import secrets
import socket

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pyframe.service.config import ServiceConfig, is_ip_address, is_loopback, parse_host

#: The routes below it need the token. The pages and `/health` hold no data, and a browser opens them without a header.
API_PREFIX = "/v1"
#: On every response, unless its route sets another value. No other site may frame or embed one, and no cache keep it.
_RESPONSE_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class SiteGuard:
    """Refuses the requests to `app` that another site's page makes, unless `config` allows that site.

    A page can reach a local port directly, which its `Origin` reveals, or by pointing its own DNS name at this machine
    (DNS rebinding), which its `Host` reveals. An IP address as `Host` involves no DNS.
    """

    def __init__(self, app: ASGIApp, config: ServiceConfig) -> None:
        self._app, self._origins, self._is_local = app, config.allowed_origins, is_loopback(config.host)
        machine_name = socket.gethostname().lower()
        own_names = () if self._is_local else (config.host.lower(), machine_name, f"{machine_name}.local")
        self._hosts = {*config.allowed_hosts, *own_names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _RESPONSE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._find_refusal(Headers(scope=scope))
        await (JSONResponse({"detail": refusal}, 403) if refusal else self._app)(scope, receive, send_with_headers)

    def _find_refusal(self, headers: Headers) -> str | None:
        authority, origin = headers.get("host", "").lower(), headers.get("origin")
        host = parse_host(authority) or ""
        if not (host in self._hosts or is_loopback(host) or (not self._is_local and is_ip_address(host))):
            return f"the host {authority[:100]!r} is not allowed: start the service with --allow-host NAME"
        # Behind a proxy that ends TLS, the service's own page has the other scheme.
        if origin is not None and origin.lower() not in (*self._origins, f"http://{authority}", f"https://{authority}"):
            return f"the origin {origin[:100]!r} is not allowed: start the service with --allow-origin ORIGIN"
        return None


class TokenGuard:
    """Refuses the API requests to `app` that lack the bearer `token`, before any of their body is read."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        is_authorized = scheme.lower() == "bearer" and secrets.compare_digest(token.strip().encode(), self._token)
        if is_authorized or not scope["path"].startswith(API_PREFIX):
            return await self._app(scope, receive, send)
        detail = "the token is missing or wrong: send the header 'Authorization: Bearer TOKEN'"
        return await JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
