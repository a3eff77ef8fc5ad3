"""Implements `--show`: a window with the newest frame of each source, side by side."""

import contextlib
import math
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping

import numpy as np

from lookonce.media.canvas import Canvas
from lookonce.media.drawing import annotated
from lookonce.media.frames import Frame, Item, LiveFrame
from lookonce.media.source import Source
from lookonce.runtime.base.health import UP, Component, reason_for
from lookonce.sinks import viewer
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Pixels, Size, place

_LARGEST = Size(1280, 800)
_USUAL_TILE = Size(640, 360)
_REFRESH_SECONDS = 1 / 30
_REOPEN_SECONDS = 5
_FPS_FRAMES = 30
_EMPTY_TILE = (48, 48, 56)
_WORDS_FOR_STATE = {"down": "No connection", "refused": "Login refused"}


class Window:
    """Shows the newest frames. Painting has a thread of its own and skips frames, so it never holds up detection."""

    def __init__(self, on_quit: Callable[[], None], camera_states: Callable[[], Mapping[str, str]]) -> None:
        """Open the window, or raise `InputError` if there is no screen.

        `on_quit` is called when the user closes it. `camera_states` returns each camera's state by its name.
        """
        self.health = Component("output", "--show")
        self._on_quit = on_quit
        self._camera_states = camera_states
        self._newest: dict[Source, Frame] = {}  # replaced and never changed, since the painter reads it
        self._ended: set[Source] = set()
        self._arrivals: deque[float] = deque(maxlen=_FPS_FRAMES)
        self._closing = threading.Event()
        self._viewer = _start_viewer()
        self._painter = threading.Thread(target=self._run, name="lookonce-window", daemon=True)
        self._painter.start()

    def observe(self, item: Item) -> None:
        """Remember a result, to be shown unless a newer one comes first."""
        if not isinstance(item, Frame):
            self._ended.add(item.source)
            return
        if item.has_failed:
            return
        self._arrivals.append(time.perf_counter())
        newest = {**self._newest, item.source: item}
        if item.source not in self._newest and self._ended:  # a new source takes a finished one's place
            newest.pop(self._ended.pop(), None)
        self._newest = newest

    def wait_for_quit(self, stopping: threading.Event) -> None:
        """Wait until the user closes the window, the run is stopped, or the window fails."""
        while self.health.is_working and not stopping.wait(_REFRESH_SECONDS):
            pass

    def close(self) -> None:
        """Close the window, and end its process."""
        self._closing.set()
        self._viewer.kill()
        self._painter.join()

    def _run(self) -> None:
        """Paint until the user closes the window, which ends the run. A window that fails is opened again."""
        while True:
            try:
                self._paint_until_closed()
            except Exception as error:
                self._viewer.kill()
                self.health.fail(reason_for(error))
            has_quit = self._viewer.poll() == 0
            with contextlib.suppress(OSError):
                self._viewer.communicate()
            if has_quit:
                self._on_quit()
                return
            if not self._reopen():
                return

    def _reopen(self) -> bool:
        """Try every few seconds to open a new window after a failure. Return False if the run ends first."""
        if self.health.is_working and not self._closing.is_set():
            self.health.fail("its window has crashed, or its screen has gone")
        while not self._closing.wait(_REOPEN_SECONDS):
            with contextlib.suppress(InputError, OSError):
                self._viewer = _start_viewer()
                self.health.recover()
                return True
        return False

    def _paint_until_closed(self) -> None:
        assert self._viewer.stdin
        shown: object = None
        due = time.perf_counter()
        while not self._closing.wait(due - time.perf_counter()) and self._viewer.poll() is None:
            due = time.perf_counter() + _REFRESH_SECONDS
            frames = {source.name: frame for source, frame in self._newest.items()}
            # A camera's last picture would pass for a quiet scene.
            away = {name: state for name, state in self._camera_states().items() if state != UP or name not in frames}
            if (frames or away) and (frames, away) != shown:
                shown = (frames, away)
                picture = compose({name: frames[name] for name in frames.keys() - away.keys()}, away, self._fps())
                with contextlib.suppress(OSError):  # the viewer went away in the middle of a picture
                    self._viewer.stdin.writelines((viewer.HEADER.pack(*picture.shape[:2]), picture.data))
                    self._viewer.stdin.flush()

    def _fps(self) -> float | None:
        arrivals = list(self._arrivals)
        return (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]) if arrivals and arrivals[-1] > arrivals[0] else None


def _start_viewer() -> "subprocess.Popen[bytes]":
    process = subprocess.Popen(
        [sys.executable, "-P", viewer.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the pipeline, which then closes the window
    )
    assert process.stdout
    if not process.stdout.readline():
        process.communicate()
        raise InputError("--show cannot open a window: it needs a screen, and opencv-python rather than -headless.")
    return process


def compose(frames: Mapping[str, Frame], away: Mapping[str, str], fps: float | None) -> Pixels:
    """Draw the sources' annotated frames as a grid in one BGR picture, ordered by name.

    `away` has the state of each camera that gives no picture now. Such a camera keeps its cell, which shows its state.
    """
    names = sorted({*frames, *away})
    columns = math.ceil(math.sqrt(len(names)))
    rows = math.ceil(len(names) / columns)
    cell = _tile_size(frames[min(frames)] if frames else None, columns, rows)
    sheet = np.zeros((rows * cell.height, columns * cell.width, 3), np.uint8)
    for number, name in enumerate(names):
        top = number // columns * cell.height
        left = number % columns * cell.width
        pixels = sheet[top : top + cell.height, left : left + cell.width]
        tile = Canvas([pixels])
        caption = name
        if frame := frames.get(name):
            placement = place(frame.picture.size, cell, "letterbox", pixel_aspect=frame.picture.pixel_aspect)
            placement.region_of(pixels)[:] = annotated(frame.picture, frame.overlay, cell)
            caption = name if isinstance(frame, LiveFrame) else str(frame.origin.short_path)
        else:
            Canvas([pixels[2:-2, 2:-2]]).fill(_EMPTY_TILE)
            words = _WORDS_FOR_STATE.get(away[name], "Connecting")
            tile.label(words, (cell.width // 3, cell.height // 2), _EMPTY_TILE)
        tile.label(caption.encode(errors="replace").decode(), (0, cell.height), (0, 0, 0))
    if fps is not None:
        Canvas([sheet]).label(f"{fps:.1f} FPS", (0, 0), (0, 0, 0))
    return sheet


def _tile_size(first: Frame | None, columns: int, rows: int) -> Size:
    """Return the size of each cell in the window's grid of sources. A cell has the shape of the frame `first`."""
    shape = first.picture.size if first else _USUAL_TILE
    pixel_aspect = first.picture.pixel_aspect if first else 1
    room = Size(min(_LARGEST.width // columns, max(shape.width, _USUAL_TILE.width)), _LARGEST.height // rows)
    return place(shape, room, "fit", pixel_aspect=pixel_aspect).canvas
