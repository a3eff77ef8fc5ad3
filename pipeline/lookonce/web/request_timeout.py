"""Closes connections that send no request. This is the only use of uvicorn's internals.

uvicorn has no setting for this and waits for ever, so a few silent clients would take up all its connections.
tests/e2e/test_web_limits.py fails if uvicorn changes the names that are used here.
"""

import asyncio

from typing_extensions import override
from uvicorn.protocols.http.h11_impl import H11Protocol

REQUEST_SECONDS = 10


class RequestTimeoutProtocol(H11Protocol):
    """Closes its connection after a period in which no request has arrived and no response was under way."""

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check_later()

    def _check_later(self) -> None:
        # `cycle` is uvicorn's object for the latest request and its response, or None before the first.
        self.loop.call_later(REQUEST_SECONDS, self._check, self.cycle)

    def _check(self, earlier_cycle: object) -> None:
        is_responding = self.cycle is not None and not self.cycle.response_complete
        if self.cycle is earlier_cycle and not is_responding:
            self.transport.close()
        elif not self.transport.is_closing():
            self._check_later()
