"""Sends the model to the workers, and has its engine built only once for each platform."""

import importlib.metadata
import logging
from pathlib import Path
from typing import NamedTuple

import ray

from lookonce.cluster.model_files import pack
from lookonce.cluster.worker import CacheEntries, WorkerPlatform
from lookonce.cluster.worker_handle import Call, WorkerHandle
from lookonce.settings.schema import RunSettings
from lookonce_engines import cache
from lookonce_engines.core.errors import InputError
from lookonce_engines.models.model import Model

log = logging.getLogger(__name__)

_ENGINE_SETTINGS = {"backend", "device", "precision", "conf"}  # all else that shapes an engine is in the model's file
_IN_THE_MODELS_FILE = ("cfg", "names", "layout", "calibrate")  # so the nodes need not have these files


class _Build(NamedTuple):
    builder: WorkerHandle
    call: Call


class EngineSharing:
    """Lets the first worker of each platform build the engine, and passes the result on to the others."""

    def __init__(self, settings: RunSettings, model: Model) -> None:
        packed = pack(model, settings)
        self._model = ray.put(packed.content)  # Ray sends it to each node once
        self._engine_key = packed.name, settings.model_dump(include=_ENGINE_SETTINGS)
        self._settings = settings.model_copy(update={**dict.fromkeys(_IN_THE_MODELS_FILE), "model": Path(packed.name)})
        self._builds: dict[WorkerPlatform, _Build] = {}  # those under way

    def start_build(self, worker: WorkerHandle, platform: WorkerPlatform) -> None:
        """Call the worker's `build`, with the engine's files if they exist or another worker is making them."""
        own_version = importlib.metadata.version("lookonce")
        if platform.version != own_version:
            raise InputError(f"it has lookonce {platform.version}, and this is {own_version}")
        log.info(f"Preparing the engine on {worker}")
        if platform in self._builds:
            # Ray holds a call back until its arguments are ready, so this worker waits for the first one's engine.
            worker.call("build", self._settings, self._model, self._builds[platform].call)
            return
        engine_files = cache.kept_set(self._cache_name(platform))
        worker.call("build", self._settings, self._model, engine_files)
        if not engine_files:
            self._builds[platform] = _Build(worker, worker.pending_call)

    def finish_build(self, worker: WorkerHandle, engine_files: CacheEntries) -> None:
        """Keep what a worker has built, for workers that join later, also in another run."""
        for platform, build in self._builds.items():
            if build.builder is worker:
                cache.keep_set(self._cache_name(platform), engine_files)
        self.forget(worker)

    def forget(self, worker: WorkerHandle) -> None:
        """Let no further worker wait for this one's build."""
        self._builds = {platform: build for platform, build in self._builds.items() if build.builder is not worker}

    def _cache_name(self, platform: WorkerPlatform) -> str:
        return cache.digest(platform, self._engine_key)
