"""Runs the web server on a thread of its own."""

import logging
import socket
import threading

import uvicorn
from pydantic import SecretStr

from lookonce.web.access import AccessControl
from lookonce.web.request_timeout import RequestTimeoutProtocol
from lookonce.web.site import Site
from lookonce_engines.core.errors import InputError

log = logging.getLogger(__name__)

_MAX_CONNECTIONS = 200
_MAX_HEADER_BYTES = 65536


class WebServer:
    """Serves a `Site` from the moment that it is made until `close`. `url` is its address."""

    def __init__(self, site: Site, host: str, port: int, token: SecretStr | None) -> None:
        """Start listening. Port 0 stands for any free one."""
        is_ipv6 = ":" in host
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
        except OSError as error:
            reason = str(error.strerror).partition(" (")[0]
            raise InputError(f"--web cannot listen on port {port} of {host}: {reason}.") from None
        config = uvicorn.Config(
            AccessControl(site.app, token.get_secret_value() if token else None),
            loop="asyncio",
            http=RequestTimeoutProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="critical",  # it would report each viewer that goes away or talks nonsense
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_MAX_CONNECTIONS,
            h11_max_incomplete_event_size=_MAX_HEADER_BYTES,
            timeout_graceful_shutdown=0,
        )
        self._server = uvicorn.Server(config)
        url_host = f"[{host}]" if is_ipv6 else host
        self.url = f"http://{url_host}:{listener.getsockname()[1]}/"
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="lookonce-web", daemon=True)
        self._thread.start()
        log.info(f"The web view is at {self.url}")

    def close(self) -> None:
        """Drop every connection, and wait until the server's thread has ended."""
        self._server.should_exit = True
        self._thread.join()
