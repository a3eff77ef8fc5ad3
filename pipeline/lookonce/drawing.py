"""Draws detections on a Python program's own pictures."""

from collections.abc import Sequence

import numpy as np

from lookonce.analytics.labels import require_detections
from lookonce.media.arrays import as_bgr
from lookonce.media.drawing import draw_on_array
from lookonce.media.frames import Overlay, Stroke
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import AnyPixels, Size


def annotate(image: AnyPixels, detections: Detections) -> AnyPixels:
    """Draw boxes and labels on a BGR image, in place, and return it. A label shows the track id, or else the score.

    cv2.imwrite("boxes.jpg", annotate(image.copy(), detector(image)))
    """
    require_detections(detections)
    return draw_in_place(image, detections)


def draw_in_place(
    image: AnyPixels, found: Detections, strokes: Sequence[Stroke] = (), size: Size | None = None
) -> AnyPixels:
    """Draw on a program's image, and return it. The coordinates are in a picture of `size`, by default the image's."""
    if as_bgr(image, "The image") is not image or not image.flags.writeable:
        raise InputError("Drawing needs a writable BGR image. Copy it, or convert it with cv2.cvtColor.")
    bgr = np.ascontiguousarray(image)  # OpenCV cannot draw on a view such as image[..., ::-1]
    draw_on_array(bgr, Overlay(size or Size(image.shape[1], image.shape[0]), found, strokes))
    if bgr is not image:
        image[:] = bgr
    return image
