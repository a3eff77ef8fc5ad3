"""Answers the requests for timelines, for the video at a time with its boxes, and for downloads."""

import asyncio
import contextlib
import itertools
import os
import sys
import threading
from collections.abc import AsyncIterator, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from typing import Any
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from lookonce.history.filters import EventFilter
from lookonce.history.footage.boxes import ResultLine, results_from
from lookonce.history.footage.export import export_video
from lookonce.history.reader import HistoryReader
from lookonce.history.videos.description import StoredFile, Video
from lookonce.history.videos.listing import SEAM_SECONDS
from lookonce.history.writer import HistoryWriter
from lookonce.web.api.requests import filter_of, number, reading, span_of
from lookonce.web.files import url_of

_DAY = 86400
_LONGEST_TIMELINE = 31 * _DAY
_LONGEST_DOWNLOAD = _DAY
_MAX_DOWNLOADS = 2  # at once, since each takes a core
_STEPS = 240  # of a timeline's activity
_BOX_SECONDS = 30  # in one answer
_NICENESS = 10
_ACTIVITY_TYPES = ("enter", "cross")


class PlaybackApi:
    """Lets the page play and download the recordings. `routes` are its paths."""

    def __init__(self, history: HistoryWriter) -> None:
        self._history = history
        self._downloads = 0
        self.routes = [
            Route("/timeline", self._answer_timeline),
            Route("/video", self._answer_video),
            Route("/boxes", self._answer_boxes),
            Route("/download", self._answer_download),
        ]

    def _answer_timeline(self, request: Request) -> Response:
        """Send what each `source` has recorded within a span, its outages, and its activity in equal steps."""
        since, until = span_of(request, _LONGEST_TIMELINE)
        wanted = replace(filter_of(request), types=_ACTIVITY_TYPES)
        with reading(self._history.path) as reader:
            lanes = [_lane(reader, source, wanted) for source in wanted.sources]
        return JSONResponse({"since": since, "until": until, "steps": _STEPS, "lanes": lanes})

    def _answer_video(self, request: Request) -> Response:
        """Describe the video that shows a `source` at the time `at`, or else its next. A segment is better than a clip.

        `after` names a video that has been played to its end, and is passed over. `clip` asks for that very clip.
        """
        asked = request.query_params
        with reading(self._history.path) as reader:
            if "clip" in asked:
                video = reader.videos.named(StoredFile.parse("clips", asked["clip"]))
            else:
                video = self._next_video(reader, asked.get("source", ""), number(request, "at"), asked.get("after"))
        if video is None:
            return JSONResponse(None)
        facts = {key: getattr(video, key) for key in ("role", "start", "end", "is_open", "has_boxes")}
        return JSONResponse({"url": url_of(video.file), "path": str(video.file), **facts})

    def _next_video(self, reader: HistoryReader, source: str, at: float, played: str | None) -> Video | None:
        firsts: list[Video] = []
        for role in self._history.store.roots:
            unplayed = (video for video in reader.videos.between(source, role, at) if str(video.file) != played)
            firsts += itertools.islice(unplayed, 1)
        return min(firsts, key=lambda video: _wait_for(video, at), default=None)

    def _answer_boxes(self, request: Request) -> Response:
        """Send the results of the segment at `path`, from a `position` in it until a later one."""
        segment = StoredFile.parse("record", request.query_params.get("path", ""))
        position = number(request, "position")
        until = position + _BOX_SECONDS
        results: list[dict[str, Any]] = []
        with contextlib.suppress(OSError, ValueError), self._history.store.open(segment.log) as log:
            in_span = itertools.takewhile(lambda line: line["position"] < until, results_from(log, position))
            results = list(map(_boxes_in, in_span))
        return JSONResponse({"until": until, "results": results})

    def _answer_download(self, request: Request) -> Response:
        """Send a span of a `source` as one MP4: of its segments, or where it has none, of its clips."""
        source = request.query_params.get("source", "")
        since, until = span_of(request, _LONGEST_DOWNLOAD)
        with reading(self._history.path) as reader:
            segments = list(reader.videos.between(source, "record", since, until))
            videos = segments or list(reader.videos.between(source, "clips", since, until))
        if not videos:
            raise HTTPException(404, "Nothing was recorded in this span.")
        if self._downloads >= _MAX_DOWNLOADS:
            raise HTTPException(429, f"{_MAX_DOWNLOADS} downloads are under way. Try again when one has finished.")
        if request.method == "HEAD":  # the page asks first, since a link cannot show it a refusal
            return Response()
        chunks = export_video(self._history.store, videos, since, until, "boxes" in request.query_params)
        name = f"{videos[0].folder}_{datetime.fromtimestamp(max(since, videos[0].start)):%Y-%m-%d_%H-%M-%S}.mp4"
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}"}
        return StreamingResponse(self._in_the_background(chunks), headers=headers, media_type="video/mp4")

    async def _in_the_background(self, chunks: Generator[bytes]) -> AsyncIterator[bytes]:
        """Run an export on a thread that gives way to the cameras, only as fast as its bytes are taken."""
        thread = ThreadPoolExecutor(1, "download", initializer=_give_way)
        self._downloads += 1
        try:
            while (chunk := await asyncio.wrap_future(thread.submit(next, chunks, None))) is not None:
                if chunk:
                    yield chunk
        finally:
            self._downloads -= 1
            thread.submit(chunks.close)
            thread.shutdown(wait=False)


def _give_way() -> None:
    if sys.platform == "linux":  # elsewhere a thread has no priority of its own
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _NICENESS)


def _wait_for(video: Video, at: float) -> tuple[float, bool]:
    """Return a sort key: how long after `at` the video begins. A segment that follows at once goes before any clip."""
    is_clip = video.role == "clips"
    return max(0, video.start - at - (0 if is_clip else SEAM_SECONDS)), is_clip


def _lane(reader: HistoryReader, source: str, wanted: EventFilter) -> dict[str, Any]:
    step = (wanted.until - wanted.since) / _STEPS
    least_gap = max(SEAM_SECONDS, step / 10)  # a smaller one would take less than a pixel
    return {
        "source": source,
        "recorded": _merged(reader.videos.spans(source, "record", wanted.since, wanted.until), least_gap),
        "clips": _merged(reader.videos.spans(source, "clips", wanted.since, wanted.until), least_gap),
        "outages": _merged(reader.outages(source, wanted.since, wanted.until), least_gap),
        "activity": reader.activity(replace(wanted, sources=[source]), step),
    }


def _merged(spans: Iterable[tuple[float, float]], least_gap: float) -> list[list[float]]:
    """Join spans, which come in the order of their starts, where the gap between them is less than `least_gap`."""
    merged: list[list[float]] = []
    for start, end in spans:
        if merged and start - merged[-1][1] < least_gap:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return merged


def _boxes_in(line: ResultLine) -> dict[str, Any]:
    return {key: line[key] for key in ("position", "width", "height", "detections")}
