"""Decides who may use the web server, and what a browser may do with its answers."""

import hashlib
import hmac
import re
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PAGE_FOLDER = Path(__file__).parent / "page"
MAX_BODY_BYTES = 1_000_000

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_COOKIE_SECONDS = 400 * 86400  # the longest that browsers keep one
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
_OPEN_PATHS = ("/style/base.css", "/icon.svg")  # what the page that asks for the token needs
_WRONG_TOKEN_NOTE = 'id="wrong-token" hidden'


class AccessControl:
    """Wraps an ASGI application, refuses the requests that may not reach it, and adds security headers."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token_digest = _digest(token) if token else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer one request, here or through the application."""
        request = Request(scope)
        headers = dict(_HEADERS)
        if scope["path"] == "/previews" and self._may_embed(request):
            headers["Cross-Origin-Resource-Policy"] = "cross-origin"

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in headers.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        responder = self._own_response(request) or self._app
        await responder(scope, receive, send_with_headers)

    def _may_embed(self, request: Request) -> bool:
        """Say whether another origin's page may show the previews: one on loopback, or one that knows the token.

        The policy `same-site` would not do, since Chromium never takes two IP addresses for one site.
        """
        page_host = request.headers.get("referer", "").partition("://")[2].partition("/")[0]
        return bool(_LOOPBACK_HOST.fullmatch(page_host) or (self._token_digest and "token" in request.query_params))

    def _own_response(self, request: Request) -> Response | None:
        """Return a refusal or a redirection, or None if the application is to answer."""
        if refusal := _check_body(request) or _check_sender(request):
            return refusal
        if self._token_digest is None:
            return _check_host(request)
        return None if request.scope["path"] in _OPEN_PATHS else _check_token(request, self._token_digest)


def _check_body(request: Request) -> Response | None:
    limit = MAX_BODY_BYTES if request.method == "POST" else 0
    if int(request.headers.get("content-length", "0")) > limit or "transfer-encoding" in request.headers:
        text = f"Only a POST has a body here, with a stated length of up to {MAX_BODY_BYTES:,} bytes.\n"
        return PlainTextResponse(text, 413, {"Connection": "close"})
    return None


def _check_sender(request: Request) -> Response | None:
    """Refuse a request of another site's page, or another port's, that would write or cause work.

    Such a page cannot send a header of its own without this server's consent, which it never gets. Nor can it change
    Sec-Fetch-Site, which browsers send to loopback and over HTTPS.
    """
    writes = request.method not in ("GET", "HEAD")
    is_foreign = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    if (writes and "x-lookonce" not in request.headers) or (is_foreign and request.scope["path"].startswith("/api/")):
        return PlainTextResponse("Only lookonce's own page may ask this.\n", 403)
    return None


def _check_host(request: Request) -> Response | None:
    """Refuse any name but loopback's. That keeps out a web page whose own name has been pointed at this machine."""
    if _LOOPBACK_HOST.fullmatch(request.headers.get("host", "")):
        return None
    return PlainTextResponse("Open this as localhost. Any other name needs --web-token.\n", 403)


def _check_token(request: Request, token_digest: str) -> Response | None:
    """Accept the token in the query or as a bearer token, or its digest in a cookie. A token that is given decides."""
    _, port = request.scope["server"]
    cookie = f"lookonce-{port}"  # cookies do not tell ports apart
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    in_query = request.query_params.get("token")
    token = in_query if in_query is not None else bearer if scheme.lower() == "bearer" else None
    given_digest = request.cookies.get(cookie, "") if token is None else _digest(token.strip())
    if not _are_equal(given_digest, token_digest):
        return _ask_for_the_token(request, is_wrong=bool(given_digest))
    if in_query is None or request.scope["path"] != "/":
        return None
    response = RedirectResponse("./", 303)  # so that the token does not stay in the address bar
    is_secure = request.headers.get("x-forwarded-proto") == "https"
    response.set_cookie(cookie, token_digest, _COOKIE_SECONDS, secure=is_secure, httponly=True, samesite="lax")
    return response


def _ask_for_the_token(request: Request, is_wrong: bool) -> Response:
    headers = {"WWW-Authenticate": "Bearer"}
    if request.scope["path"] == "/" and "text/html" in request.headers.get("accept", ""):
        page = (PAGE_FOLDER / "token.html").read_text("utf-8")
        if is_wrong:
            page = page.replace(_WRONG_TOKEN_NOTE, _WRONG_TOKEN_NOTE.removesuffix(" hidden"))
        return HTMLResponse(page, 401, headers)
    advice = "Open /?token=TOKEN once, or send the header 'Authorization: Bearer TOKEN'.\n"
    return PlainTextResponse(f"Wrong token. {advice}" if is_wrong else advice, 401, headers)


def _are_equal(first: str, second: str) -> bool:
    """Compare in a time that does not tell how much of a guess was right."""
    return hmac.compare_digest(first.encode(), second.encode())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
