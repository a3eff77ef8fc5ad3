"""Calls a Python program's own step on each frame, before the tracker, the events and the recordings get it."""

import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from lookonce.analytics.labels import ClassNumbering
from lookonce.media.arrays import ArrayPicture, as_bgr
from lookonce.media.frames import Frame, Item
from lookonce.media.source import Source
from lookonce.media.yuv import YuvPicture
from lookonce.result import Result
from lookonce.runtime.base.health import Component, reason_for
from lookonce.runtime.base.threads import Stage, ThreadGroup
from lookonce.runtime.stages.detect import fail_frames
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError, RunError
from lookonce_engines.core.pictures import Picture

Step = Callable[[Result], Detections | None]


class OwnStep:
    """Lets a `step` replace a frame's detections and draw on its picture. One thread at a time may use it.

    In a run with cameras, which passes a `health`, a frame on which the step fails is lost, and the run goes on.
    """

    def __init__(self, step: Step, threads: ThreadGroup, health: Component | None) -> None:
        self._stage = Stage("step")
        threads.stages.append(self._stage)
        self._step = step
        self._health = health
        self._numberings: weakref.WeakKeyDictionary[Source, ClassNumbering] = weakref.WeakKeyDictionary()

    def apply(self, items: Sequence[Item]) -> Sequence[Item]:
        """Call the step on each frame among these items of a run without tracking, and return the items."""
        for item in items:
            if isinstance(item, Frame):
                item.picture = self._call(item)
        return items

    @contextmanager
    def around_tracking(self, frame: Frame) -> Iterator[None]:
        """Call the step for a frame that is tracked inside the `with` block.

        The tracker gets the step's detections, but the picture without the step's drawing.

        A frame that the network has skipped gets its boxes from the tracker, so there the step runs last and only
        draws.
        """
        drawn = self._call(frame) if frame.measured else None
        yield
        frame.picture = drawn or self._call(frame)

    def _call(self, frame: Frame) -> Picture:
        """Call the step, give the frame the detections that it returns, and return the picture as it has left it."""
        if frame.has_failed:
            return frame.picture
        try:
            with self._stage.working(on=frame):
                return self._call_unguarded(frame)
        except RunError as error:
            cause = error.__cause__ or error
            failure = RunError(f"`step` failed on {frame}: {reason_for(cause)}")
            failure.__cause__ = cause
        fail_frames([frame], failure, self._stage, self._health)
        return frame.picture

    def _call_unguarded(self, frame: Frame) -> Picture:
        result = Result(frame)
        returned = self._step(result)
        if frame.measured:
            if frame.source not in self._numberings:
                self._numberings[frame.source] = ClassNumbering(frame.detections.names)
            found = result.detections if returned is None else returned
            frame.detections = self._numberings[frame.source].adopt(found, frame.detections.tree)
        return _picture_after(result, frame.picture)


def _picture_after(result: Result, original: Picture) -> Picture:
    """Return what a step has drawn on the result's image as a picture, or the original if it has drawn nothing."""
    if "image" not in vars(result):  # it is converted on first use
        return original
    image = as_bgr(result.image, "`result.image`")
    if image.shape[1::-1] != original.size:
        raise InputError(f"`result.image` must stay {original.size}.")
    if np.array_equal(image, original.bgr()):
        return original
    image = image.copy()  # the program may keep it, and draw on it again
    if isinstance(original, YuvPicture):  # an encoder expects the same kind of YUV in every frame
        return ArrayPicture(image, original.sharpest().colours, original.pixel_aspect)
    return ArrayPicture(image)
