"""Runs the site on a thread of its own."""

import asyncio
import logging
import socket
import threading

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from lookonce.events.publisher import EventPublisher
from lookonce.settings.schema import RunSettings
from lookonce.web.access import Access
from lookonce.web.site import Site
from lookonce.web.view import View
from lookonce_engines.core.errors import InputError

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 200
_MAX_HEAD_BYTES = 65536
_SECONDS_TO_ASK = 10


class _Impatient(H11Protocol):
    """uvicorn waits for a request for ever, so a few silent clients would take up all its connections."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._check_later()

    def _check_later(self) -> None:
        self.loop.call_later(_SECONDS_TO_ASK, self._check, self.cycle)

    def _check(self, earlier: object) -> None:
        if self.cycle is earlier and (self.cycle is None or self.cycle.response_complete):
            self.transport.close()
        elif not self.transport.is_closing():
            self._check_later()


class WebServer:
    def __init__(self, settings: RunSettings, view: View, events: EventPublisher) -> None:
        assert settings.web
        host, port = settings.web
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            reason = str(error.strerror).partition(" (")[0]
            raise InputError(f"--web cannot listen on port {port} of {host}: {reason}.") from None
        site = Site(view, events, settings.clips, settings.rate)
        config = uvicorn.Config(
            Access(site.app, settings.web_token.get_secret_value() if settings.web_token else None),
            loop="asyncio",
            http=_Impatient,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",  # it would report each viewer that goes away or talks nonsense
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            h11_max_incomplete_event_size=_MAX_HEAD_BYTES,
            timeout_graceful_shutdown=0,
        )
        self._server = uvicorn.Server(config)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="lookonce-web", daemon=True)
        self._thread.start()
        log.info(f"The web view is at {self.url}")

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
