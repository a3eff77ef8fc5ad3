"""Looks at a live camera now and then, and more closely while something happens."""

import logging
import math
import time

from lookonce.learning.search import CLOSE_GAP, LEAST_GAP, may_look_closely, next_due
from lookonce.pipeline import Pipeline
from lookonce.settings.learning import LearnSettings
from lookonce.settings.schema import ModelSettings, RunSettings
from lookonce_engines.core.concurrency.signals import on_first_signal
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import StillPicture
from lookonce_engines.datasets.checks.inspection import ProgressCallback
from lookonce_engines.teaching.glimpses import Glimpses

log = logging.getLogger(__name__)


def watch_camera(settings: LearnSettings, seconds: float, glimpses: Glimpses, report: ProgressCallback) -> None:
    """Add frames of the settings' camera to `glimpses`, for so many seconds or until Ctrl-C."""
    gap = max(LEAST_GAP, seconds / glimpses.looks)
    # A config's camera may have a model and thresholds of its own, but it is the starting model's view that counts.
    # Its `blur` is left out too, since nothing can be learned from blurred objects.
    own_detection = dict.fromkeys(("model", "conf", "iou", "classes", "detect_url", "blur"))
    detected_stream = settings.cameras[0].sub_stream or settings.cameras[0]
    camera = detected_stream.model_copy(update={**own_detection, "rate": 1 / min(gap, CLOSE_GAP)})
    model = {key: getattr(settings, key) for key in ModelSettings.model_fields if key != "size"}
    run = {"sources": [camera], "duration": seconds, "conf": glimpses.lowest_conf, "look_closer": False}
    pipeline = Pipeline(RunSettings.combine(model | run))
    log.info(f"Watching the camera for {seconds / 60:.3g} min. Ctrl-C goes on with what has been seen by then.")
    due = -math.inf
    with on_first_signal(pipeline.stop), pipeline:
        began = time.monotonic()
        for result in pipeline:
            elapsed = time.monotonic() - began
            report("watching the camera", elapsed / seconds)
            is_due = elapsed >= due
            if is_due:
                due = next_due(due, elapsed, gap)
            has_news = glimpses.has_news(result.detections, Size(result.width, result.height))
            if is_due or (has_news and may_look_closely(glimpses, elapsed / seconds)):
                glimpses.add(StillPicture(result.image), result.detections, "camera", elapsed)
