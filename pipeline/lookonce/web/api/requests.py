"""Reads the parameters and bodies of the page's requests, and opens the history for them."""

import asyncio
import contextlib
import math
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from lookonce.events.event import LATEST_TIME
from lookonce.history.filters import EventFilter
from lookonce.history.reader import HistoryReader
from lookonce.runtime.base.health import reason_for
from lookonce.web.request_timeout import REQUEST_SECONDS
from lookonce_engines.core.errors import InputError

_MAX_VALUES = 256  # of one filter


def number(request: Request, name: str, default: float | None = None) -> float:
    """Return a parameter that is a number, or its default. Refuse the request if there is neither."""
    text = request.query_params.get(name)
    if not text and default is not None:
        return default
    with contextlib.suppress(ValueError):
        if 0 <= (value := float(text or "")) < LATEST_TIME:
            return value
    raise HTTPException(400, f"`{name}` should be a number.")


def span_of(request: Request, longest: float) -> tuple[float, float]:
    """Return the Unix times `since` and `until`, which must lie at most so many seconds apart."""
    since = number(request, "since")
    until = number(request, "until")
    if not 0 < until - since <= longest:
        raise HTTPException(400, f"The end should be after the start, by {longest / 3600:g} hours at most.")
    return since, until


def filter_of(request: Request) -> EventFilter:
    """Return the filter that the request's parameters state."""
    choices = [request.query_params.getlist(name) for name in ("source", "label", "area", "type")]
    if max(map(len, choices)) > _MAX_VALUES:
        raise HTTPException(400, f"A filter can have {_MAX_VALUES} values at most.")
    sources, labels, areas, types = choices
    return EventFilter(
        sources, labels, areas, types, number(request, "since", -math.inf), number(request, "until", math.inf)
    )


async def json_body(request: Request) -> dict[str, Any]:
    """Return the JSON object in the request's body."""
    with contextlib.suppress(ValueError, RecursionError, TimeoutError, ClientDisconnect):
        if isinstance(body := await asyncio.wait_for(request.json(), REQUEST_SECONDS), dict):
            return body
    raise HTTPException(400, "The body should be a JSON object.")


@contextlib.contextmanager
def reading(history: Path) -> Iterator[HistoryReader]:
    """Yield a reader of the history. Answer 503 if it cannot be read."""
    try:
        with HistoryReader(history) as reader:
            yield reader
    except sqlite3.Error as error:
        raise HTTPException(503, f"The history cannot be read ({reason_for(error)}).") from None
    except InputError as error:
        raise HTTPException(503, str(error)) from None
