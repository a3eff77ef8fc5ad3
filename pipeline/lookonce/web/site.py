"""The web server's routes."""

import asyncio
import json
import math
import time
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from lookonce.events.publisher import EventPublisher
from lookonce.events.summary import CameraSummary
from lookonce.settings.areas import Areas
from lookonce.web.metrics import metrics_text
from lookonce.web.previews import BOUNDARY, Previews
from lookonce.web.view import View

MAX_PREVIEWS = 64  # in one stream
_STATUS_SECONDS = 0.5  # for which all viewers get the same one
_STALL_SECONDS = 60


class Site:
    def __init__(self, view: View, events: EventPublisher, clips: Path | None, rate: float | None) -> None:
        self._view, self._events, self._clips = view, events, clips
        self._stall_seconds = _STALL_SECONDS + 1 / (rate or math.inf)
        self._status: tuple[float, dict[str, Any], str] = (-math.inf, {}, "")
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

    async def _current_status(self) -> tuple[dict[str, Any], str]:
        if time.monotonic() - self._status[0] > _STATUS_SECONDS:
            self._status = await asyncio.to_thread(self._new_status)
        return self._status[1:]

    def _new_status(self) -> tuple[float, dict[str, Any], str]:
        summaries = self._events.summary.cameras()
        sources = []
        for name, counts in self._view.sources().items():
            summary = summaries.get(name, CameraSummary())
            sources.append(
                {"name": name, **counts, "zones": summary.zones, "lines": summary.lines, "events": summary.events}
            )
        status = {
            "at": time.time(),
            "sources": sources,
            "health": self._view.health(),
            "events": self._events.summary.recent(),
            "waiting": self._events.waiting,
            "clips": bool(self._clips),
        }
        return time.monotonic(), status, json.dumps(status)

    async def _answer_status(self, _: Request) -> Response:
        return Response((await self._current_status())[1], media_type="application/json")

    async def _answer_metrics(self, _: Request) -> Response:
        text = await asyncio.to_thread(metrics_text, (await self._current_status())[0])
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    async def _answer_health(self, _: Request) -> Response:
        """A camera that is down is no reason for a restart. One that is up and gets no results is."""
        sources = (await self._current_status())[0]["sources"]
        up = [source for source in sources if source["state"] == "up"]
        is_stalled = bool(up) and all(source["idle"] > self._stall_seconds for source in up)
        answer = {"status": "stalled" if is_stalled else "ok", "sources": len(sources), "up": len(up)}
        return JSONResponse(answer, 503 if is_stalled else 200)

    async def _answer_areas(self, request: Request) -> Response:
        areas = self._view.areas(request.query_params.get("source", ""))
        return JSONResponse(areas.model_dump(include=set(Areas.model_fields), exclude_defaults=True))

    async def _answer_previews(self, request: Request) -> Response:
        if not 0 < len(names := set(request.query_params.getlist("source"))) <= MAX_PREVIEWS:
            raise HTTPException(400, f"Name 1 to {MAX_PREVIEWS} sources, as in ?source=gate")
        # A browser shows the first kind by itself, and for that reason does not hand it to a script.
        kind = "multipart/mixed" if "mixed" in request.query_params else "multipart/x-mixed-replace"
        return StreamingResponse(self._previews.stream(names), media_type=f"{kind}; boundary={BOUNDARY}")

    def _answer_clip(self, request: Request) -> Response:
        """Only files that are named as clips are, and through no link."""
        folder, file = request.path_params["folder"], request.path_params["file"]
        if self._clips and file.startswith(f"{folder}_") and file.endswith((".mp4", ".jpg")) and "\0" not in file:
            path = self._clips.resolve() / folder / file
            if len(file.encode()) < 256 and path.resolve() == path and path.is_file():
                return FileResponse(path)
        raise HTTPException(404)
