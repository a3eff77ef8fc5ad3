"""Defines the web server's routes."""

import asyncio
from pathlib import Path

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from lookonce.events.publisher import EventPublisher
from lookonce.settings.areas import Areas
from lookonce.web.metrics import metrics_text
from lookonce.web.previews import BOUNDARY, Previews
from lookonce.web.status import StatusCache
from lookonce.web.view import View

_MAX_PREVIEWS = 64  # in one stream; page/previews.js has the same limit
_STALL_SECONDS = 60
_MAX_NAME_BYTES = 255  # of a file, on the usual file systems


class Site:
    """Answers the requests for the page and its data. `app` is the ASGI application."""

    def __init__(self, view: View, events: EventPublisher, clips: Path | None, rate: float | None) -> None:
        """Take the folder of `--clips`, and the results a second of `--rate`."""
        self._view = view
        self._clips = clips
        seconds_between_results = 1 / rate if rate else 0
        self._stall_seconds = _STALL_SECONDS + seconds_between_results
        self._status = StatusCache(view, events, has_clips=bool(clips))
        self._previews = Previews(view)
        self.app = Starlette(
            routes=[
                Route("/status", self._answer_status),
                Route("/areas", self._answer_areas),
                Route("/previews", self._answer_previews),
                Route("/clips/{folder}/{file}", self._answer_clip),
                Route("/metrics", self._answer_metrics),
                Route("/healthz", self._answer_health),
                Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True)),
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

    async def _answer_areas(self, request: Request) -> Response:
        areas = self._view.areas(request.query_params.get("source", ""))
        return JSONResponse(areas.model_dump(include=set(Areas.model_fields), exclude_defaults=True))

    async def _answer_previews(self, request: Request) -> Response:
        names = set(request.query_params.getlist("source"))
        if not 0 < len(names) <= _MAX_PREVIEWS:
            raise HTTPException(400, f"Name 1 to {_MAX_PREVIEWS} sources, as in ?source=gate")
        # A browser shows x-mixed-replace by itself and does not hand it to a script, so the page asks for mixed.
        kind = "multipart/mixed" if "mixed" in request.query_params else "multipart/x-mixed-replace"
        return StreamingResponse(self._previews.stream(names), media_type=f"{kind}; boundary={BOUNDARY}")

    def _answer_clip(self, request: Request) -> Response:
        """Send a clip or a snapshot. Any other file, and any path through a link, gets 404."""
        folder = request.path_params["folder"]
        file = request.path_params["file"]
        if self._clips and _is_a_clips_name(file, folder):
            path = self._clips.resolve() / folder / file
            if path.resolve() == path and path.is_file():
                return FileResponse(path)
        raise HTTPException(404)


def _is_a_clips_name(file: str, folder: str) -> bool:
    is_possible = "\0" not in file and len(file.encode()) <= _MAX_NAME_BYTES
    return is_possible and file.startswith(f"{folder}_") and file.endswith((".mp4", ".jpg"))
