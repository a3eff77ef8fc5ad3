"""Opens the outputs of events, the history and the web server, for `run` and `cluster` alike.

Each is imported only when it is wanted, so that a run without it starts sooner.
"""

import logging
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from lookonce.events.publisher import EventPublisher
from lookonce.runtime.base.health import Health
from lookonce.runtime.cameras.following import FollowedCameras
from lookonce.settings.output_paths import history_path
from lookonce.settings.schema import RunSettings

if TYPE_CHECKING:
    from lookonce.history.videos.store import VideoStore
    from lookonce.web.view import View

log = logging.getLogger(__name__)


class Publishing:
    """Holds a run's event publisher and its history. The given `stack` closes both, and also the web server."""

    def __init__(
        self,
        stack: ExitStack,
        settings: RunSettings,
        cameras: FollowedCameras,
        videos: Callable[[], "VideoStore"],
        health: Health,
    ) -> None:
        self._stack = stack
        self._settings = settings
        self._cameras = cameras
        self._history = None
        if path := history_path(settings):
            from lookonce.history.writer import HistoryWriter

            self._history = stack.enter_context(closing(HistoryWriter(settings, videos(), health)))
            if not settings.history:
                log.info(f"The history is in {path}")
        self.events = stack.enter_context(closing(EventPublisher(settings, cameras.settings, health, self._history)))

    def serve(self, view: "View") -> str | None:
        """Start the web server, if the settings ask for it, and return its address."""
        settings = self._settings
        if not (settings.web and self._history):
            return None
        from lookonce.web.server import WebServer
        from lookonce.web.site import Site

        folder = self._cameras.config.parent if self._cameras.config else Path()
        corrections = settings.corrections or folder / "corrections"
        site = Site(settings, view, self.events, self._history, self._cameras, corrections)
        server = WebServer(site, settings.web.host, settings.web.port, settings.web_token)
        return self._stack.enter_context(closing(server)).url
