"""Adds to a frame's detections the objects that are too small for the whole picture, by tiles or by a closer look."""

import math
from dataclasses import replace

from lookonce.analytics.closer_look.follower import CloserLook, is_worth_a_closer_look
from lookonce.analytics.motion_gate import is_time_for_small_movers
from lookonce.media.frames import Frame
from lookonce.media.sub_stream import SubStreamPicture
from lookonce.settings.camera import CameraOptions
from lookonce_engines.inference.detector import PictureDetector


class SmallObjectFinder:
    """Finds the small objects of one source. It takes the source's frames in order."""

    def __init__(self) -> None:
        self._closer_look: CloserLook | None = None
        self._examined_at = -math.inf
        self._has_small_movers = False

    def wants(self, frame: Frame) -> bool:
        """Say whether a file's frame that --adaptive has skipped needs the network after all.

        A file's motion gate runs ahead of the results, so it cannot know that small objects are moving. A camera's gate
        learns that from the results, and sends such frames to the network itself.
        """
        return self._has_small_movers and is_time_for_small_movers(frame.time - self._examined_at)

    def add_to(self, frame: Frame, detector: PictureDetector, options: CameraOptions, conf: float) -> None:
        """Add the small objects to the frame's detections, if the settings and the picture's size call for it.

        `conf` is the source's threshold. The detector's own is lower if it feeds a tracker.
        """
        if detector.tiles:
            frame.detections = detector.merge_tiles(frame.picture.size, frame.detections, frame.tiles)
        elif options.look_closer and frame.origin.is_video and _has_detail_to_spare(frame):
            self._closer_look_for(frame, options, conf).examine(frame, detector)
        self._has_small_movers = frame.has_small_movers
        self._examined_at = frame.time

    def _closer_look_for(self, frame: Frame, options: CameraOptions, conf: float) -> CloserLook:
        """Return the source's closer look, which starts again if the picture's size, the masks or the clock change."""
        known = self._closer_look
        is_later = frame.time >= self._examined_at
        if known and is_later and known.placement == frame.placement and known.masks == options.masks:
            return known
        self._closer_look = CloserLook(frame, options, conf)
        return self._closer_look


def _has_detail_to_spare(frame: Frame) -> bool:
    """Say whether crops can show the network more. Those of a sub-stream have only that stream's pixels."""
    if isinstance(frame.picture, SubStreamPicture):
        return is_worth_a_closer_look(replace(frame.placement, picture=frame.picture.small.size))
    return is_worth_a_closer_look(frame.placement)
