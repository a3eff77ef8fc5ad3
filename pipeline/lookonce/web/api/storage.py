"""Works out how much room the recordings take, and for how many days the disks will last."""

import math
import time
from collections import Counter
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from lookonce.history.videos.description import Role
from lookonce.history.videos.listing import VideoListing
from lookonce.history.videos.store import DiskSpace
from lookonce.history.writer import HistoryWriter
from lookonce.runtime.base.health import reason_for
from lookonce.settings.schema import RunSettings
from lookonce.web.api.requests import reading

_DAY = 86400
_LIMITS = ("keep_days", "keep_gb", "keep_clips_days", "keep_clips_gb")


class StorageApi:
    """Tells the page about the disks. `routes` are its paths."""

    def __init__(self, history: HistoryWriter, settings: RunSettings) -> None:
        self._history = history
        self._settings = settings
        self._began_at = time.time()
        self.routes = [Route("/storage", self._answer_storage)]

    def _answer_storage(self, _: Request) -> Response:
        try:
            disks = self._history.store.space()
        except OSError as error:
            raise HTTPException(503, f"The disks cannot be measured: {reason_for(error)}.") from None
        with reading(self._history.path) as reader:
            videos = reader.videos
            uses = [
                self._use(videos, source, role) for source in videos.sources() for role in self._history.store.roots
            ]
        uses = [use for use in uses if use["oldest"]]
        disks_of_role = Counter(role for disk in disks for role in disk.roles)
        return JSONResponse(
            {
                "disks": [self._forecast(disk, uses, disks_of_role) for disk in disks],
                "uses": uses,
                "limits": {key: getattr(self._settings, key) for key in _LIMITS},
            }
        )

    def _use(self, videos: VideoListing, source: str, role: Role) -> dict[str, Any]:
        """Return the size and the age of one camera's segments or clips, and how fast they grew in the last day."""
        now = time.time()
        size, _, oldest = videos.totals(source, role)
        recent_size, seconds, first = videos.totals(source, role, now - _DAY)
        if role == "clips" and first:  # unlike segments they do not follow one another, so the quiet time counts too
            seconds = max(seconds, now - min(first, max(self._began_at, now - _DAY)))
        rate = recent_size / max(1, seconds)
        return {"source": source, "role": role, "size": size, "oldest": oldest, "size_a_day": rate * _DAY}

    def _forecast(self, disk: DiskSpace, uses: list[dict[str, Any]], disks_of_role: Counter[Role]) -> dict[str, Any]:
        """Return a disk's figures. A cluster's videos are taken to be spread evenly over its disks."""
        settings = self._settings
        sizes = dict.fromkeys(disk.roles, 0.0)
        rates = dict.fromkeys(disk.roles, 0.0)
        for use in uses:
            if use["role"] in disk.roles:
                sizes[use["role"]] += use["size"] / disks_of_role[use["role"]]
                rates[use["role"]] += use["size_a_day"] / disks_of_role[use["role"]]
        days = {"record": settings.keep_days, "clips": settings.keep_clips_days or settings.keep_days}
        caps = {"record": math.inf, "clips": (settings.keep_clips_gb or math.inf) * 1e9}
        settled = sum(min(rate * (days[role] or math.inf), caps[role]) for role, rate in rates.items() if rate)
        growth = min(settled, (settings.keep_gb or math.inf) * 1e9) - sum(sizes.values())
        rate = sum(rates.values())
        return {
            **disk._asdict(),
            "size": sum(sizes.values()),
            "size_a_day": rate,
            "days_left": disk.free / rate if rate and growth > disk.free else None,  # None if it never fills
        }
