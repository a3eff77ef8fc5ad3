"""What every worker does: it takes the model, builds an engine or is given one, and passes its messages on."""

import hashlib
import importlib.metadata
import logging
import logging.handlers
import queue
from typing import NamedTuple

from lookonce.runtime.machine import tame_opencv
from lookonce.runtime.models import make_detector
from lookonce.settings.schema import RunSettings
from lookonce_engines import cache
from lookonce_engines.backends.gpus import driver
from lookonce_engines.backends.openvino.cpu import cpu_identity
from lookonce_engines.core.pictures import USUAL_PICTURE
from lookonce_engines.inference.detector import PictureDetector

Message = tuple[int, str]  # a level and a text
Built = dict[str, bytes]  # entries of the cache


class Kind(NamedTuple):
    """Workers of one kind can use each other's engines."""

    version: str
    machine: str


class Worker:
    def __init__(self) -> None:
        tame_opencv()
        self._records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
        for package in ("lookonce", "lookonce_engines"):
            logging.getLogger(package).addHandler(logging.handlers.QueueHandler(self._records))
            logging.getLogger(package).setLevel(logging.INFO)
            logging.getLogger(package).propagate = False

    def kind(self) -> Kind:
        gpus = [gpu.name for gpu in driver().gpus], driver().cuda_version
        return Kind(importlib.metadata.version("lookonce"), cache.digest(cpu_identity(), gpus))

    def build(self, settings: RunSettings, model: bytes, built: Built) -> Built:
        """Returns what others of its kind need, unless it was given that."""
        own_copy = cache.keep(hashlib.sha256(model).hexdigest()[:32] + settings.model.suffix, model)
        for name, content in built.items():
            cache.keep(name, content)
        self._settings = settings.model_copy(update={"model": own_copy})
        with cache.noting_entries() as used:
            self._loaded_detector().engines.close()
        return {} if built else {path.name: path.read_bytes() for path in used}

    def _loaded_detector(self) -> PictureDetector:
        detector = make_detector(self._settings, low_latency=False)
        detector.engines.load(detector.place(USUAL_PICTURE).canvas)
        return detector

    def _messages(self) -> list[Message]:
        records = (self._records.get() for _ in range(self._records.qsize()))
        return [(record.levelno, record.getMessage()) for record in records]
