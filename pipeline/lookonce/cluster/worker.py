"""Defines what the workers for cameras and for videos have in common."""

import importlib.metadata
import logging
import logging.handlers
import queue
from typing import NamedTuple

from lookonce.runtime.base.machine import tame_opencv
from lookonce.runtime.models import make_detector
from lookonce.settings.schema import RunSettings
from lookonce_engines import cache
from lookonce_engines.backends.gpus import driver
from lookonce_engines.backends.openvino.cpu import cpu_identity
from lookonce_engines.core.pictures import USUAL_PICTURE
from lookonce_engines.core.text.keywords import as_written

LogMessage = tuple[int, str]  # a level of `logging`, and a text
CacheEntries = dict[str, bytes]  # the content of files in the cache, by their names


class WorkerPlatform(NamedTuple):
    """Describes a worker's software and hardware. Workers with equal platforms can use each other's engines."""

    version: str  # of lookonce
    hardware: str  # a digest of the CPU, the GPUs and their driver


class Worker:
    """Runs on a node as a Ray actor. It gets an engine for the model, and collects its log for the coordinator."""

    def __init__(self) -> None:
        tame_opencv()
        self._log_records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
        for package in ("lookonce", "lookonce_engines"):
            logger = logging.getLogger(package)
            logger.addHandler(logging.handlers.QueueHandler(self._log_records))
            logger.setLevel(logging.INFO)
            logger.propagate = False

    def platform(self) -> WorkerPlatform:
        """Describe this worker's software and hardware."""
        gpus = [gpu.name for gpu in driver().gpus], driver().cuda_version
        return WorkerPlatform(importlib.metadata.version("lookonce"), cache.digest(cpu_identity(), gpus))

    def build(self, settings: RunSettings, model: bytes, engine_files: CacheEntries) -> CacheEntries:
        """Store the model and another worker's `engine_files` in the cache, and load the engine.

        If `engine_files` is empty, build the engine, and return the files that other workers need.
        """
        model_path = cache.keep(settings.model.name, model)
        for name, content in engine_files.items():
            cache.keep(name, content)
        self._settings = settings.model_copy(update={"model": model_path})
        with cache.noting_entries() as used_paths:
            detector = make_detector(self._settings, low_latency=False)
            detector.engines.load(detector.place(USUAL_PICTURE).canvas)
            detector.engines.close()
        return {} if engine_files else {path.name: path.read_bytes() for path in used_paths}

    def _take_log_messages(self) -> list[LogMessage]:
        records = (self._log_records.get() for _ in range(self._log_records.qsize()))
        return [(record.levelno, as_written(record)) for record in records]
