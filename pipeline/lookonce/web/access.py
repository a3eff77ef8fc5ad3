"""Who may ask the web server, and what a browser may do with its answers."""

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


class Access:
    """Without a token, the Host header keeps out a web page whose own name has been pointed at this machine."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._digest = app, token and _digest(token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._instead(Request(scope)) or self._app)(scope, receive, send_with_headers)

    def _instead(self, request: Request) -> Response | None:
        if request.headers.get("content-length", "0") != "0" or "transfer-encoding" in request.headers:
            return PlainTextResponse("No request here has a body.\n", 413, {"Connection": "close"})
        if not self._digest:
            if _LOOPBACK_HOST.fullmatch(request.headers.get("host", "")):
                return None
            return PlainTextResponse("Open this as localhost. Any other name needs --web-token.\n", 403)
        cookie = f"lookonce-{request.scope['server'][1]}"  # cookies do not tell ports apart
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        if self._is_right(_digest(request.query_params.get("token", ""))):
            if request.scope["path"] != "/":
                return None
            response = RedirectResponse("./", 303)  # so that the token does not stay in the address bar
            response.set_cookie(cookie, self._digest, _COOKIE_SECONDS, httponly=True, samesite="lax")
            return response
        if self._is_right(_digest(bearer) if scheme.lower() == "bearer" else request.cookies.get(cookie, "")):
            return None
        advice = "Open /?token=TOKEN once, or send the header 'Authorization: Bearer TOKEN'.\n"
        return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})

    def _is_right(self, digest: str) -> bool:
        return hmac.compare_digest(digest.encode(), str(self._digest).encode())


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
