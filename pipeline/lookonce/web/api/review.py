"""Answers the requests for visits, their pictures and their corrections."""

import asyncio
import json
import math
import os
import threading
from collections.abc import Sequence
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lookonce.history.corrections import Corrections
from lookonce.history.footage.pictures import picture_of, thumbnail
from lookonce.history.reader import Cursor, HistoryReader, Hit
from lookonce.history.writer import HistoryWriter
from lookonce.runtime.base.health import reason_for
from lookonce.web.api.requests import filter_of, json_body, number, reading

_USUAL_CARDS = 24
_MAX_CARDS = 100
_KEPT_BY_THE_BROWSER = {"Cache-Control": "private, max-age=3600"}
_NO_CLEAN_FRAME = (
    "There is no picture of this without boxes on it. Clean frames come from --clips, or from --record-mode copy."
)


class ReviewApi:
    """Answers the review page, which shows a card for each visit and outage. `routes` are its paths."""

    def __init__(self, history: HistoryWriter, corrections: Corrections) -> None:
        self._history = history
        self._corrections = corrections
        self._decoding = threading.Lock()  # one picture at a time, so that a page of cards leaves the cameras a core
        self.routes = [
            Route("/choices", self._answer_choices),
            Route("/visits", self._answer_visits),
            Route("/visit", self._answer_visit),
            Route("/picture", self._answer_picture),
            Route("/corrections", self._answer_correction, methods=["POST"]),
        ]

    def _answer_choices(self, _: Request) -> Response:
        """List the values that the filters can have."""
        with reading(self._history.path) as reader:
            kinds = reader.kinds()
            sources = {kind.source for kind in kinds}.union(reader.videos.sources())
        labels = {kind.label for kind in kinds if kind.label}
        areas = {kind.area for kind in kinds if kind.area}
        return JSONResponse({"source": sorted(sources), "label": sorted(labels), "area": sorted(areas)})

    def _answer_visits(self, request: Request) -> Response:
        """Send a page of cards, newest first, and the cursor from which the next page begins."""
        count = max(1, min(int(number(request, "count", _USUAL_CARDS)), _MAX_CARDS))
        after = Cursor(number(request, "at", math.inf), int(number(request, "number", 0)))
        with reading(self._history.path) as reader:
            visits = reader.visits(filter_of(request), count + 1, after)
            cards = [self._card(reader, visit, cursor.at)[0] for visit, cursor in visits[:count]]
        following = visits[count - 1][1]._asdict() if len(visits) > count else None
        return _json({"visits": cards, "next": following})

    def _answer_visit(self, request: Request) -> Response:
        """Send the card and the events of the visit that has the event `id`."""
        with reading(self._history.path) as reader:
            visit = reader.visit_of(request.query_params.get("id", ""))
            if visit is None:
                raise HTTPException(404, "This visit is not in the history. It may have been deleted with its video.")
            card, hits = self._card(reader, visit)
        return _json({**card, "events": hits})

    def _answer_picture(self, request: Request) -> Response:
        """Send the frame of the event `id`: whole, or with `small` cropped to its object."""
        with self._decoding, reading(self._history.path) as reader:
            hit = reader.event(request.query_params.get("id", ""))
            picture = picture_of(hit, reader, self._history.store) if hit else None
            jpeg = picture.jpeg if picture else None
            if hit and picture and "small" in request.query_params:
                jpeg = thumbnail(picture, hit.get("box"))
        if not jpeg:
            raise HTTPException(404)
        return Response(jpeg, headers=_KEPT_BY_THE_BROWSER, media_type="image/jpeg")

    async def _answer_correction(self, request: Request) -> Response:
        """Keep the clean frame of the event `id` as a correction, or with `undo`, remove it again."""
        body = await json_body(request)
        return await asyncio.to_thread(self._correct, str(body.get("id")), bool(body.get("undo")))

    def _correct(self, event_id: str, undo: bool) -> Response:
        with reading(self._history.path) as reader:
            hit = reader.event(event_id)
            if hit is None:
                raise HTTPException(404, "This event is not in the history.")
            picture = None if undo else picture_of(hit, reader, self._history.store, needs_clean=True)
        try:
            if undo:
                self._corrections.remove(hit)
            elif picture:
                self._corrections.add(hit, picture.jpeg)
            else:
                raise HTTPException(409, _NO_CLEAN_FRAME)
        except OSError as error:
            raise HTTPException(503, f"The corrections cannot be written: {reason_for(error)}.") from None
        return _json({"folder": str(self._corrections.path_of(hit).parent)})

    def _card(self, reader: HistoryReader, visit: int, at: float | None = None) -> tuple[dict[str, Any], list[Hit]]:
        """Return what a visit's card shows, and the visit's events. `at` is the time by which the card is sorted."""
        hits = [reader.located(event) for event in reader.events_of(visit)]
        first = hits[0]
        best = max(hits, key=_worth_as_a_picture)
        has_picture = "snapshot" in best or "recording" in best
        corrected = next((hit["id"] for hit in hits if self._is_corrected(hit)), None)
        card = {
            "id": first["id"],
            "source": first["source"],
            "label": best.get("label"),
            "track": first.get("track"),
            "score": best.get("score"),
            "reason": first.get("reason"),
            "at": first["at"] if at is None else at,
            "start": min(hit["at"] - hit.get("seconds", 0) for hit in hits),
            "end": _last_seen(hits),
            "is_going_on": reader.is_going_on(visit),
            "zones": _distinct(hits, "zone"),
            "crossings": list(dict.fromkeys((hit["line"], hit.get("direction")) for hit in hits if "line" in hit)),
            "alerts": _distinct(hits, "rule"),
            "picture": best["id"] if has_picture else None,
            "box": best.get("box"),
            "corrected": corrected,
        }
        return card, hits

    def _is_corrected(self, hit: Hit) -> bool:
        return "track" in hit and os.path.exists(self._corrections.path_of(hit))  # noqa: PTH110  # it never raises


def _worth_as_a_picture(hit: Hit) -> tuple[bool, bool, bool, float]:
    """Rank a visit's events: a sure, large object is best. At a `leave` the object has often gone from the frame."""
    has_picture = "snapshot" in hit or "recording" in hit
    merit = hit.get("score", 0) * math.sqrt(max(0, hit.get("size", 1)))
    return has_picture, hit["type"] != "leave", "snapshot" in hit, merit


def _last_seen(hits: Sequence[Hit]) -> float:
    """Return the time of a visit's end. A `leave` comes only when the object has been missed for some seconds."""
    entered: dict[str | None, float] = {}
    times = []
    for hit in hits:
        zone = hit.get("zone")
        if hit["type"] == "enter":
            entered[zone] = hit["at"]
        has_left = hit["type"] == "leave" and zone in entered
        times.append(min(hit["at"], entered.pop(zone) + hit.get("seconds", 0)) if has_left else hit["at"])
    return max(times)


def _distinct(hits: Sequence[Hit], key: str) -> list[str]:
    return list(dict.fromkeys(str(hit.get(key)) for hit in hits if key in hit))


def _json(content: Any) -> Response:
    """Return a JSON response in ASCII, which can hold even a file's name that is not valid text."""
    return Response(json.dumps(content), media_type="application/json")
