"""Decides who may use the web server, and what a browser may do with its answers."""

import hashlib
import hmac
import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_COOKIE_SECONDS = 400 * 86400  # the longest that browsers keep one
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class AccessControl:
    """Wraps an ASGI application, refuses the requests that may not reach it, and adds security headers."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token_digest = _digest(token) if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request, here or through the application."""

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        responder = self._own_response(Request(scope)) or self._app
        await responder(scope, receive, send_with_headers)

    def _own_response(self, request: Request) -> Response | None:
        """Return a refusal or a redirection, or None if the application is to answer."""
        if request.headers.get("content-length", "0") != "0" or "transfer-encoding" in request.headers:
            return PlainTextResponse("No request here has a body.\n", 413, {"Connection": "close"})
        if self._token_digest:
            return _check_token(request, self._token_digest)
        return _check_host(request)


def _check_host(request: Request) -> Response | None:
    """Refuse any name but loopback's. That keeps out a web page whose own name has been pointed at this machine."""
    if _LOOPBACK_HOST.fullmatch(request.headers.get("host", "")):
        return None
    return PlainTextResponse("Open this as localhost. Any other name needs --web-token.\n", 403)


def _check_token(request: Request, token_digest: str) -> Response | None:
    """Accept the token in the query or as a bearer token, or its digest in a cookie."""
    _, port = request.scope["server"]
    cookie = f"lookonce-{port}"  # cookies do not tell ports apart
    if _are_equal(_digest(request.query_params.get("token", "")), token_digest):
        if request.scope["path"] != "/":
            return None
        response = RedirectResponse("./", 303)  # so that the token does not stay in the address bar
        response.set_cookie(cookie, token_digest, _COOKIE_SECONDS, httponly=True, samesite="lax")
        return response
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    given_digest = _digest(bearer) if scheme.lower() == "bearer" else request.cookies.get(cookie, "")
    if _are_equal(given_digest, token_digest):
        return None
    advice = "Open /?token=TOKEN once, or send the header 'Authorization: Bearer TOKEN'.\n"
    return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})


def _are_equal(first: str, second: str) -> bool:
    """Compare in a time that does not tell how much of a guess was right."""
    return hmac.compare_digest(first.encode(), second.encode())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
