"""The overlay window: the newest frame of each source, side by side."""

import contextlib
import math
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lookonce.cameras.camera import Camera
from lookonce.sinks import viewer
from lookonce.video.drawing import Canvas, annotated
from lookonce.video.frames import Frame, Item, LiveFrame
from lookonce_engines.errors import InputError
from lookonce_engines.geometry import Pixels, Size, place

_LARGEST = Size(1280, 800)
_REFRESH_SECONDS = 1 / 30
_FPS_FRAMES = 30
_EMPTY_TILE = (48, 48, 56)
_WHILE_AWAY = {"down": "No connection", "refused": "Login refused"}


class Window:
    """Painting has a thread of its own and skips frames, so a slow screen never holds up detection."""

    name = "window"

    def __init__(self, on_quit: Callable[[], None], cameras: Sequence[Camera] = ()) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", viewer.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the pipeline, which then closes the window
        )
        assert self._process.stdin and self._process.stdout
        self._pipe = self._process.stdin
        if not self._process.stdout.readline():
            self._process.communicate()
            raise InputError("--show cannot open a window: it needs a screen, and opencv-python rather than -headless.")
        self._on_quit, self._cameras = on_quit, cameras
        self._newest: dict[object, Frame] = {}
        self._ended: set[object] = set()
        self._arrivals: deque[float] = deque(maxlen=_FPS_FRAMES)
        self._closing = threading.Event()
        self._painter = ThreadPoolExecutor(1, "lookonce-painter")
        self._painting = self._painter.submit(self._paint_until_closed)

    def write(self, item: Item) -> None:
        if self._painting.done():
            self._painting.result()
        if not isinstance(item, Frame):
            self._ended.add(item.source)
            return
        self._arrivals.append(time.perf_counter())
        newest = {**self._newest, item.source: item}
        if item.source not in self._newest and self._ended:  # a new source takes a finished one's place
            newest.pop(self._ended.pop(), None)
        self._newest = newest

    def wait_for_quit(self, stopping: threading.Event) -> None:
        while not (self._painting.done() or stopping.wait(_REFRESH_SECONDS)):
            pass

    def close(self) -> None:
        self._closing.set()
        self._process.kill()
        self._painter.shutdown()
        with contextlib.suppress(OSError):
            self._process.communicate()

    def _paint_until_closed(self) -> None:
        shown, shown_away = self._newest, dict[object, str]()
        with contextlib.suppress(OSError):  # the viewer went away in the middle of a picture
            due = time.perf_counter()
            while not self._closing.wait(due - time.perf_counter()) and self._process.poll() is None:
                due = time.perf_counter() + _REFRESH_SECONDS
                # A camera's last picture would pass for a quiet scene.
                away: dict[object, str] = {
                    c: c.state for c in self._cameras if c.state != "up" or c not in self._newest
                }
                if self._newest is not shown or away != shown_away:
                    shown, shown_away = self._newest, away
                    tiles = {str(source): frame for source, frame in shown.items() if source not in away}
                    picture = compose(tiles, {str(camera): state for camera, state in away.items()}, self._fps())
                    self._pipe.writelines((viewer.HEADER.pack(*picture.shape[:2]), picture.data))
                    self._pipe.flush()
        self._on_quit()

    def _fps(self) -> float | None:
        arrivals = list(self._arrivals)
        return (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]) if arrivals and arrivals[-1] > arrivals[0] else None


def compose(frames: Mapping[str, Frame], away: Mapping[str, str], fps: float | None) -> Pixels:
    """Tiles go by name, so a camera keeps its place while it is `away`."""
    names = sorted({*frames, *away})
    columns = math.ceil(math.sqrt(len(names)))
    lines = math.ceil(len(names) / columns)
    first = frames[min(frames)].picture if frames else None
    shape, aspect = (first.size, first.pixel_aspect) if first else (Size(640, 360), 1)
    room = Size(min(_LARGEST.width // columns, max(shape.width, 640)), _LARGEST.height // lines)
    cell = place(shape, room, "fit", pixel_aspect=aspect).canvas
    sheet = np.zeros((lines * cell.height, columns * cell.width, 3), np.uint8)
    for number, name in enumerate(names):
        top, left = number // columns * cell.height, number % columns * cell.width
        tile = Canvas([pixels := sheet[top : top + cell.height, left : left + cell.width]])
        if frame := frames.get(name):
            placement = place(frame.picture.size, cell, "letterbox", pixel_aspect=frame.picture.pixel_aspect)
            placement.region_of(pixels)[:] = annotated(frame.picture, frame.overlay, cell)
            name = name if isinstance(frame, LiveFrame) else str(frame.origin.short_path)
        else:
            Canvas([pixels[2:-2, 2:-2]]).fill(_EMPTY_TILE)
            tile.label(_WHILE_AWAY.get(away[name], "Connecting"), (cell.width // 3, cell.height // 2), _EMPTY_TILE)
        tile.label(name.encode(errors="replace").decode(), (0, cell.height), (0, 0, 0))
    if fps is not None:
        Canvas([sheet]).label(f"{fps:.1f} FPS", (0, 0), (0, 0, 0))
    return sheet
