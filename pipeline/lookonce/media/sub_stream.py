"""Pairs each picture of a camera's small sub-stream with the main stream's picture of the same moment."""

import math
import threading
from collections import deque
from typing import NamedTuple

import cv2
from typing_extensions import override

from lookonce.media.holding.gop import HeldPicture
from lookonce.media.yuv import YuvPicture
from lookonce_engines.core.geometry import Pixels, Rectangle, Size

_KEPT_SECONDS = 2.0  # either stream may arrive this much later than the other
_KEPT_DECODED = 8  # pictures of the main stream, at megabytes each
_NEAR_SECONDS = 0.25  # a picture that is further off shows another moment
_WAIT_SECONDS = 0.5  # for a picture of the main stream that is still on its way


class SubStreamPicture(YuvPicture):
    """Presents a sub-stream's picture at the main stream's size.

    Resized pixels come from the sub-stream, and pixels at full size from the main stream.
    """

    def __init__(self, small: YuvPicture, size: Size, pixel_aspect: float) -> None:
        self._take_form_of(small)
        self.size = size
        self.pixel_aspect = pixel_aspect
        self.small = small
        self._main: YuvPicture | None = None
        self._unpaired = threading.Lock()  # it is held until `pair_with`; an Event takes ten times as long to make
        self._unpaired.acquire()

    def pair_with(self, main: YuvPicture | None) -> None:
        """Attach the main stream's picture of the same moment, or None if there is none. Call this once."""
        self._main = main
        self._unpaired.release()

    @property
    @override
    def planes(self) -> tuple[Pixels, ...]:
        return self.small.planes

    @property
    @override
    def is_held(self) -> bool:
        return self.small.is_held

    @override
    def sharpest(self) -> YuvPicture:
        """Return the main stream's picture, which is decoded now, or the small one if the main stream lacks it."""
        if self._unpaired.acquire(timeout=_WAIT_SECONDS):
            self._unpaired.release()
        main = self._main
        if main is None or (isinstance(main, HeldPicture) and not main.decode()):
            return self.small
        return main

    @override
    def resized_rgb(self, size: Size, into: Pixels | None = None) -> Pixels:
        return self.small.resized_rgb(size, into)

    @override
    def bgr(self) -> Pixels:
        sharpest = self.sharpest()
        pixels = sharpest.bgr()
        return pixels if sharpest.size == self.size else cv2.resize(pixels, self.size).astype(pixels.dtype, copy=False)

    @override
    def cropped(self, part: Rectangle) -> YuvPicture:
        across = self.small.size.width / self.size.width
        down = self.small.size.height / self.size.height
        left, top = math.floor(part.left * across), math.floor(part.top * down)
        right, bottom = math.ceil(part.right * across), math.ceil(part.bottom * down)
        crop = SubStreamPicture(self.small.cropped(Rectangle(left, top, right, bottom)), part.size, self.pixel_aspect)
        crop.pair_with(None)
        return crop


class _Timed(NamedTuple):
    time: float
    picture: YuvPicture


class PicturePairing:
    """Keeps the main stream's latest pictures, and the sub-stream's that are ahead of them. Times are on one clock."""

    def __init__(self) -> None:
        self._form: tuple[Size, float] | None = None  # the main stream's size and shape of pixel, once it is known
        self._main: deque[_Timed] = deque()
        self._ahead: deque[tuple[float, SubStreamPicture]] = deque()

    @property
    def knows_the_size(self) -> bool:
        """Say whether the main stream has ever given a picture."""
        return self._form is not None

    def add_main(self, picture: YuvPicture, time: float) -> None:
        """Keep the main stream's next picture, and pair it with any of the sub-stream's that were waiting for it."""
        self._form = (picture.size, picture.pixel_aspect)
        kept = self._main
        kept.append(_Timed(time, picture))
        while kept[0].time < time - _KEPT_SECONDS or (len(kept) > _KEPT_DECODED and not kept[0].picture.is_held):
            kept.popleft()
        self._pair_until(time)

    def end_main(self) -> None:
        """Record that the main stream has failed. The results keep its size."""
        self._pair_until(math.inf)
        self._main.clear()

    def paired(self, small: YuvPicture, time: float) -> YuvPicture:
        """Return the sub-stream's next picture at the main stream's size, or as it is while that is unknown."""
        if self._form is None:
            return small
        picture = SubStreamPicture(small, *self._form)
        self._ahead.append((time, picture))
        latest = self._main[-1].time if self._main else -math.inf
        is_coming = time - latest < _KEPT_SECONDS
        self._pair_until(latest if is_coming else math.inf)
        return picture

    def _pair_until(self, until: float) -> None:
        while self._ahead and self._ahead[0][0] <= until:
            time, picture = self._ahead.popleft()
            picture.pair_with(self._nearest(time))

    def _nearest(self, time: float) -> YuvPicture | None:
        best = None
        best_distance = _NEAR_SECONDS
        for main in reversed(self._main):
            if abs(main.time - time) <= best_distance:
                best = main.picture
                best_distance = abs(main.time - time)
            if main.time <= time:
                break
        return best
