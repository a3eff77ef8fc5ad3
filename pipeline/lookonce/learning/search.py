"""Looks at a camera's recordings here and there, and more closely where something happens."""

import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import TypeVar

import numpy as np

from lookonce.learning.disputes import disputed_objects
from lookonce.learning.seeking import SeekableVideo, TimedPicture
from lookonce.media.frames import Frame, Origin
from lookonce_engines.core.concurrency.parallel import submit_ahead
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import sibling_file
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.checks.inspection import ProgressCallback
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.teaching.glimpses import Glimpses
from lookonce_engines.teaching.labelling import LEAST_FRAMES

log = logging.getLogger(__name__)

LEAST_GAP = 0.06  # seconds between looks; nearer frames are too alike
CLOSE_GAP = 0.3  # seconds between looks while something happens, which is near enough to follow an object
_CLOSE_LOOKS = 5  # in a row
_SPARE_LOOKS = 20  # the close looks that may be taken before their turn
_LOOKS_AT_ONCE = 3  # each has its own core, where there are so many

T = TypeVar("T")


def may_look_closely(glimpses: Glimpses, progress: float) -> bool:
    """Say whether there are looks to spare at this share of the footage. A busy morning must not use up the day's."""
    return len(glimpses.all) < 2 * glimpses.looks * progress + _SPARE_LOOKS


def next_due(due: float, now: float, gap: float) -> float:
    """Return when the next look is due. One that comes a little late does not delay the others."""
    return max(due, now - gap / 2) + gap


class FootageSearch:
    """Adds frames from all over some videos and pictures to `glimpses`. A file that cannot be read is passed over."""

    def __init__(self, detector: PictureDetector, glimpses: Glimpses, seconds: float, report: ProgressCallback) -> None:
        """Prepare to search with the starting model's `detector`, for at most about so many `seconds`."""
        self._detector = detector
        self._glimpses = glimpses
        self._began = time.monotonic()
        self._time_limit = seconds
        self._report = report
        self._length = 0.0  # of all the videos, in seconds
        self._length_done = 0.0  # of those that have been searched

    def add_pictures(self, origins: Sequence[Origin]) -> None:
        """Look at every correction, and at an even spread of the other pictures.

        A correction is a frame that a user has marked as wrong. It has its event in a JSON file beside it.
        """
        corrections = {origin for origin in origins if sibling_file(origin.path, ".json")}
        others = set(_spread([origin for origin in origins if origin not in corrections], self._glimpses.looks))
        for number, origin in enumerate(origins):
            progress = number / len(origins)
            if origin in corrections or (origin in others and not self._is_late(progress)):
                self._report("searching the pictures", progress)
                try:
                    self._add_picture(origin)
                except InputError as error:
                    log.warning(error)

    def _add_picture(self, origin: Origin) -> None:
        picture = read_picture(origin.path)
        found = self._detector.detect(picture)
        event_file = sibling_file(origin.path, ".json")
        disputed = disputed_objects(event_file, picture.size, found.names) if event_file else None
        self._glimpses.add(picture, found, origin.name, 0, disputed)

    def add_videos(self, origins: Sequence[Origin]) -> None:
        """Look at frames that are evenly spaced through all the videos together."""
        videos = list(_opened(_spread(origins, self._glimpses.looks)))
        self._length = max(LEAST_GAP, sum(video.seconds for video in videos))
        gap = max(LEAST_GAP, self._length / self._glimpses.looks)
        for video in videos:
            try:
                if video.can_seek and gap > CLOSE_GAP:
                    self._seek_through(video, np.arange(-self._length_done % gap, video.seconds, gap).tolist())
                else:
                    self._read_through(video, gap)
            except InputError as error:
                log.warning(error)
            self._length_done += video.seconds

    def _read_through(self, video: SeekableVideo, gap: float) -> None:
        def examine(frame: TimedPicture) -> tuple[TimedPicture, Detections]:
            return frame, self._detector.detect(frame[1])

        with closing(video.read(log.warning)) as items:
            frames = ((item.time, item.picture) for item in items if isinstance(item, Frame))
            with closing(submit_ahead(examine, _spaced(frames, gap), _LOOKS_AT_ONCE)) as looks:
                for look in looks:
                    frame, found = look.result()
                    if self._is_late(progress=1):
                        log.warning(f"There is no time to read {video} past {frame[0]:.0f} s. Give more --minutes.")
                        return
                    self._keep(frame, found, video.name)

    def _seek_through(self, video: SeekableVideo, times: Sequence[float]) -> None:
        latest = -math.inf
        with closing(video.excerpts(times)) as excerpts:
            for wanted, frames in zip(times, excerpts, strict=False):
                if wanted <= latest or self._is_late(self._progress(wanted)):
                    continue
                for number, (seconds, picture) in enumerate(_spaced(frames, CLOSE_GAP), start=1):
                    if seconds <= latest:  # the keyframes are further apart than the times
                        break
                    latest = seconds
                    has_news = self._keep((seconds, picture), self._detector.detect(picture), video.name)
                    may_go_on = number < _CLOSE_LOOKS and may_look_closely(self._glimpses, self._progress(seconds))
                    if not (has_news and may_go_on):
                        break

    def _keep(self, frame: TimedPicture, found: Detections, footage: str) -> bool:
        """Keep a frame with what was `found` in it, and say whether something has come or moved since the last one."""
        seconds, picture = frame
        self._report("searching the footage", self._progress(seconds))
        has_news = self._glimpses.has_news(found, picture.size)
        self._glimpses.add(picture, found, footage, seconds)
        return has_news

    def _progress(self, seconds: float) -> float:
        """Return the share of all the videos that lies before this time in the present one."""
        return min(1, (self._length_done + seconds) / self._length)

    def _is_late(self, progress: float) -> bool:
        """Say whether more than this share of the time limit has gone, and there are enough frames to skip some."""
        has_enough = len(self._glimpses.all) > 4 * LEAST_FRAMES * progress
        return has_enough and time.monotonic() - self._began > progress * self._time_limit


def _opened(origins: Iterable[Origin]) -> Iterator[SeekableVideo]:
    for origin in origins:
        try:
            yield SeekableVideo(origin)
        except InputError as error:
            log.warning(error)


def _spread(items: Sequence[T], count: int) -> list[T]:
    """Return up to `count` of the items, evenly spaced from the first to the last."""
    return [items[index] for index in np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)]


def _spaced(frames: Iterable[TimedPicture], gap: float) -> Iterator[TimedPicture]:
    """Yield the first frame in each span of `gap` seconds."""
    due = -math.inf
    for seconds, picture in frames:
        if seconds >= due:
            due = next_due(due, seconds, gap)
            yield seconds, picture
