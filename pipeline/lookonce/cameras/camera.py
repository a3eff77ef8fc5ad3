"""One camera, kept connected for as long as the run lasts."""

import itertools
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import av

from lookonce.camera_settings import CameraOptions, CameraSettings
from lookonce.cameras.connection import Connection, Shot
from lookonce.cameras.feeds import FEEDS, CameraDown, ReplayFeed
from lookonce.cameras.timing import LiveClock
from lookonce.health import UP, Component
from lookonce.names import for_a_file
from lookonce.video.copier import Copy
from lookonce.video.frames import NO_FILE, CameraChange, LiveFrame, Origin, SourceEnd
from lookonce_engines.errors import InputError

MAX_CAMERAS = 256
# The first and the longest pause before another try. Cameras lock an account after a few wrong passwords.
_PAUSES = {"down": (0.25, 1.0), "refused": (30.0, 600.0)}
_REASONS = {
    av.error.HTTPNotFoundError: "it has no stream at this path",
    av.error.ExitError: "it does not answer",
    av.error.InvalidDataError: "it does not answer with video",
}


class Camera:
    def __init__(self, settings: CameraSettings, name: str, file_name: str) -> None:
        self.settings, self.feed = settings, FEEDS[settings.address.kind](settings)
        path = self.feed.path if isinstance(self.feed, ReplayFeed) else NO_FILE
        self.origin = Origin(name, path, Path(file_name), is_video=True)
        self.health = Component("camera", name, "connecting")  # then up, down or refused
        self._counts: Counter[str] = Counter(dict.fromkeys(("captured", "inferred", "damaged", "undecoded"), 0))
        self._counts.update(unrecorded=0, outages=0, predicted=0, postponed=0)
        self.on_change: Callable[[CameraChange], object] = lambda _: None
        self.newest: LiveFrame | None = None  # with a result
        self.decoding_seconds = self.recording_seconds = 0.0  # of CPU time
        self.stopping = threading.Event()
        self._clock = LiveClock()
        self._pause = 0.0

    def __str__(self) -> str:
        return self.origin.name

    @property
    def state(self) -> str:
        return self.health.state

    @property
    def changed_at(self) -> float:
        return self.health.changed_at

    @property
    def counts(self) -> Counter[str]:
        """Return what became of the frames. The stages add to it, except for losses, which come from `health`."""
        lost = self.health.lost
        self._counts["damaged"] = lost["damaged frames"]
        self._counts["undecoded"] = lost["undecoded frames"]
        self._counts["outages"] = self.health.failures
        return self._counts

    @property
    def cpu_seconds(self) -> float:
        return self.decoding_seconds + self.recording_seconds

    def read(self, copies: bool, worked: Callable[[float], None]) -> Iterator[LiveFrame | Copy | SourceEnd]:
        """Until `stopping`. A `SourceEnd` follows each connection. Only this thread may touch or close one."""
        while not self.stopping.is_set():
            try:
                with self.feed.open(audio=copies) as container, closing(self.feed.packets(container)) as packets:
                    yield from self._frames(Connection(container, self._clock, copies), packets, worked)
            except (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError):
                self._lost("refused", "it refuses the user or the password")
            except av.FFmpegError as error:
                self._lost("down", _REASONS.get(type(error)) or self._reason(error))
            except (CameraDown, InputError) as error:
                self._lost("down", str(error).rstrip("."))
            yield SourceEnd(self)
            self.stopping.wait(self._pause)

    def _frames(
        self, connection: Connection, packets: Iterator[Any], worked: Callable[[float], None]
    ) -> Iterator[LiveFrame | Copy]:
        spent = time.thread_time()  # waiting for the camera is not work
        for item in connection.read(itertools.takewhile(lambda _: not self.stopping.is_set(), packets)):
            if not isinstance(item, Shot):
                yield item
                continue
            index = self._counts["captured"]
            self._counts["captured"] += 1
            if item.picture is None:
                self.health.lose("undecoded frames")
                continue
            if not item.trusted:
                self.health.lose("damaged frames")
            elif self.state != UP:
                self._found(connection, item)
            frame = LiveFrame(self, self.origin, index, item.picture, item.time, self._clock.gap)
            frame.read_at, frame.captured_at, frame.trusted = (
                frame.read_at - item.age,
                time.time() - item.age,
                item.trusted,
            )
            before, spent = spent, time.thread_time()
            worked(spent - before)
            self.decoding_seconds += spent - before
            yield frame

    def _found(self, connection: Connection, first: Shot) -> None:
        assert first.picture
        stream = connection.stream
        stated = stream.average_rate if self.settings.address.kind != "http" else None
        rate = f" at {float(stated):.4g} FPS" if stated and stated <= 1000 else ""
        codec = stream.codec_context.codec.canonical_name
        codec = str(stream.codec_context.pix_fmt) if codec in ("rawvideo", "wrapped_avframe") else codec
        decoder = ", decoded in hardware" if stream.codec_context.is_hwaccel else ""
        self._pause = 0.0
        self.health.recover(UP, f"{codec}, {first.picture.size}{rate}{decoder}")
        self.on_change(CameraChange(self, None))

    def _lost(self, state: str, reason: str) -> None:
        first, longest = _PAUSES[state]
        self._pause = min(max(first, 2 * self._pause), longest)
        self.newest = None
        if self.stopping.is_set():
            return
        is_a_change = state != self.state
        self.health.fail(reason, state)
        if is_a_change:
            self.on_change(CameraChange(self, reason))

    def _reason(self, error: av.FFmpegError) -> str:
        """Never the error's own text, which holds the URL."""
        reason = str(error.strerror).lower()
        if self.feed.target.startswith(("rtsps", "https")) and self.settings.verify and reason == "input/output error":
            return f"{reason}. If it signs its own certificate, set `verify: false`"
        return reason


def named_cameras(entries: Sequence[CameraSettings], shared: CameraOptions) -> list[Camera]:
    if len(entries) > MAX_CAMERAS:
        raise InputError(f"There are {len(entries)} cameras, and the limit for one run is {MAX_CAMERAS}.")
    named = zip(entries, camera_names(entries), strict=True)
    return [Camera(entry.with_defaults(shared), *names) for entry, names in named]


def camera_names(entries: Sequence[CameraSettings]) -> list[tuple[str, str]]:
    """For each a name for results and another for files, neither of which any other has."""
    uses = Counter(entry.name.casefold() for entry in entries if entry.name)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise InputError(f"Two cameras are named '{repeated[0]}'. Give each its own name.")
    names = []
    for entry in entries:
        name, file_name = entry.name or "", for_a_file(entry.name or "")
        if not name:
            shown = entry.address.shown
            words = re.findall(r"\w+(?:\.\w+)*", f"webcam {shown}" if shown.isdecimal() else shown.rpartition("://")[2])
            name, file_name, number = shown, (plain := "-".join(words)[-50:]), 1
            while file_name.casefold() in uses:
                number += 1
                name, file_name = f"{shown} ({number})", f"{plain}-{number}"
            uses[file_name.casefold()] = 1
        names.append((name, file_name))
    return names
