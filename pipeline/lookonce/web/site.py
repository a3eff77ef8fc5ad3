"""Defines the web server's routes."""

import asyncio
import functools
from pathlib import Path

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from lookonce.events.publisher import EventPublisher
from lookonce.history.corrections import Corrections
from lookonce.history.writer import HistoryWriter
from lookonce.settings.schema import RunSettings
from lookonce.web.access import PAGE_FOLDER
from lookonce.web.api.playback import PlaybackApi
from lookonce.web.api.review import ReviewApi
from lookonce.web.api.storage import StorageApi
from lookonce.web.api.zones import ZonesApi
from lookonce.web.files import URL_FOLDERS, send_file
from lookonce.web.metrics import metrics_text
from lookonce.web.previews import BOUNDARY, Previews
from lookonce.web.status import StatusCache
from lookonce.web.view import CameraConfig, View

_MAX_PREVIEWS = 64  # in one stream; page/live/previews.js has the same limit
_STALL_SECONDS = 60
_UNBUFFERED = {"X-Accel-Buffering": "no"}  # or nginx would hold each picture back until the next


class Site:
    """Answers the requests for the page and its data. `app` is the ASGI application."""

    def __init__(
        self,
        settings: RunSettings,
        view: View,
        events: EventPublisher,
        history: HistoryWriter,
        config: CameraConfig,
        corrections: Path,
    ) -> None:
        """Take the parts of the run that the page shows. `corrections` is the folder for "This is wrong"."""
        self._view = view
        self._config = config
        self._file_names = [source for source in settings.sources if isinstance(source, str)]
        seconds_between_results = 1 / settings.rate if settings.rate else 0
        self._stall_seconds = _STALL_SECONDS + seconds_between_results
        self._status = StatusCache(view, events, history, config)
        self._previews = Previews(view)
        api = [
            Route("/still", self._answer_still),
            *ReviewApi(history, Corrections(corrections)).routes,
            *PlaybackApi(history).routes,
            *ZonesApi(config).routes,
            *StorageApi(history, settings).routes,
        ]
        files = [
            Route(f"/{folder}/{{folder}}/{{file}}", functools.partial(send_file, history.store, role))
            for role, folder in URL_FOLDERS.items()
        ]
        self.app = Starlette(
            routes=[
                Route("/status", self._answer_status),
                Route("/previews", self._answer_previews),
                Route("/metrics", self._answer_metrics),
                Route("/healthz", self._answer_health),
                *files,
                Mount("/api", routes=api),
                Mount("/", StaticFiles(directory=PAGE_FOLDER, html=True)),
            ]
        )

    async def _answer_status(self, _: Request) -> Response:
        status = await self._status.current()
        return Response(status.text, media_type="application/json")

    async def _answer_metrics(self, _: Request) -> Response:
        status = await self._status.current()
        text = await asyncio.to_thread(metrics_text, status.data)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _answer_health(self, _: Request) -> Response:
        """Answer 503 if cameras are up and none gets results. A restart would not help a camera that is down."""
        status = await self._status.current()
        sources = status.data["sources"]
        up = [source for source in sources if source["state"] == "up"]
        is_stalled = bool(up) and all(source["idle"] > self._stall_seconds for source in up)
        answer = {"status": "stalled" if is_stalled else "ok", "sources": len(sources), "up": len(up)}
        return JSONResponse(answer, 503 if is_stalled else 200)

    async def _answer_previews(self, request: Request) -> Response:
        names = set(request.query_params.getlist("source"))
        if not 0 < len(names) <= _MAX_PREVIEWS:
            raise HTTPException(400, f"Name 1 to {_MAX_PREVIEWS} sources, as in ?source=gate")
        running = await asyncio.to_thread(self._view.sources)
        if not any(name in running or name in self._file_names or self._config.has_camera(name) for name in names):
            raise HTTPException(404, "This run has no source of that name.")
        # A browser shows x-mixed-replace by itself and does not hand it to a script, so the page asks for mixed.
        kind = "multipart/mixed" if "mixed" in request.query_params else "multipart/x-mixed-replace"
        return StreamingResponse(self._previews.stream(names), 200, _UNBUFFERED, f"{kind}; boundary={BOUNDARY}")

    def _answer_still(self, request: Request) -> Response:
        jpeg = self._view.still(request.query_params.get("source", ""), "boxes" in request.query_params)
        if not jpeg:
            raise HTTPException(404, "This source has not given a picture yet.")
        return Response(jpeg, media_type="image/jpeg")
