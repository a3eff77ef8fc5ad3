"""Finds the objects that `--blur` hides, whether or not the run reports them."""

from copy import copy
from dataclasses import replace

import numpy as np

from lookonce.analytics.blur.changes import thumbnail_of
from lookonce.media.frames import BlurTargets, Frame, LiveFrame
from lookonce.media.sub_stream import SubStreamPicture
from lookonce.runtime.stages.small_objects import SmallObjectFinder
from lookonce.settings.camera import CameraOptions
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import Selection, class_numbers
from lookonce_engines.inference.tiles import concatenated
from lookonce_engines.models.contract import DEFAULT_IOU

_WEAK_SHARE = 0.2  # of the model's own threshold, down to which detections are blurred
_LEAST_CONF = 1e-6


class BlurFinder:
    """Selects one source's objects to blur from the network's candidates. It takes the examined frames in order.

    It has thresholds and a closer look of its own, so it neither depends on what is reported nor changes that.
    """

    def __init__(self, detector: PictureDetector, options: CameraOptions) -> None:
        """Make the finder for a source with this detector, whose `options` name the classes to blur."""
        assert options.blur
        info = detector.engines.model.info
        self._classes = class_numbers(options.blur, info.names, info.tree)
        self._conf = info.conf
        detector.engines.threshold = min(detector.engines.threshold, info.conf)
        # Without the tree, any class below a named one counts, whichever label its box is reported with.
        selection = Selection(info.names, _WEAK_SHARE * self._conf, DEFAULT_IOU, self._classes)
        self._detector = replace(detector, selection=selection)
        self._options = options.model_copy(update={"masks": ()})
        self._small_objects = SmallObjectFinder()

    def examine(self, frame: Frame) -> None:
        """Find the objects to blur in a frame that has passed NMS, and store them as its `blur_targets`."""
        own = copy(frame)  # to hold this finder's detections, so that the reported ones stay as they are
        own.crops = 0
        own.detections = self._detector.selection(frame.candidates, frame.placement)
        weak = own.detections
        if self._detector.tiles or self._options.look_closer:
            # The closer look searches only where nothing is known, so a weak box must not count as a known object.
            own.detections = weak[weak.scores > self._conf]
            self._small_objects.add_to(own, self._detector, self._options, self._conf)
            frame.crops += own.crops
        reported = frame.detections[np.isin(frame.detections.classes, self._classes)]
        found = concatenated([weak, own.detections, reported])
        _, distinct = np.unique(found.boxes, axis=0, return_index=True)
        found = found[distinct]
        boxes = found.boxes
        scores = found.scores
        if frame.cutoff > self._conf:  # the engine had no room for every sure candidate, so anyone may be missing
            boxes = np.array([(0, 0, *frame.picture.size)], np.float32)
            scores = np.zeros(1, np.float32)
        may_skip_frames = isinstance(frame, LiveFrame) or frame.thumbnail is not None
        thumbnail = thumbnail_of(frame.picture) if may_skip_frames else None
        sureness = scores / max(self._conf, _LEAST_CONF)
        frame.blur_targets = BlurTargets(boxes, sureness, thumbnail, isinstance(frame.picture, SubStreamPicture))
