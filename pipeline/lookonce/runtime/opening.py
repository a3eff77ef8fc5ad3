"""Turns the arguments of a `Pipeline` into a run that is ready to start."""

import inspect
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lookonce.runtime.plan import plan_run
from lookonce.runtime.run import Run
from lookonce.settings.area_keywords import with_full_areas
from lookonce.settings.own_frames import OwnFrameSettings
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from lookonce.sources.own.frames import OwnFrames
from lookonce.sources.own.sorting import frames_or_names
from lookonce_engines.core.errors import InputError


def open_run(
    sources: Any, config: str | Path | SettingsSource | None, keywords: dict[str, Any], stopping: threading.Event
) -> Run:
    """Check the arguments, load the model, and return the run. Setting `stopping` ends its reading.

    `sources` may be settings that the command line has read already, and `config` then says from where.
    """
    if isinstance(sources, RunSettings):
        return _run_of(sources, config if isinstance(config, SettingsSource) else SettingsSource({}), stopping)
    assert not isinstance(config, SettingsSource)
    keywords = with_full_areas(keywords)
    if inspect.iscoroutinefunction(keywords.get("step")):
        raise InputError("`step` runs on one of the pipeline's threads, so it must be a plain function and not async.")
    of_frames = {key: keywords.pop(key) for key in OwnFrameSettings.model_fields if key in keywords}
    sources = frames_or_names(sources, OwnFrameSettings.combine(of_frames))
    if isinstance(sources, OwnFrames):
        return _run_of_frames(sources, SettingsSource({**keywords, "sources": "frames"}, config, False), stopping)
    if of_frames:
        raise InputError(f"`{next(iter(of_frames))}` is only for a program's own frames, and not for files or cameras.")
    source = SettingsSource({"sources": sources, **keywords}, config, are_flags=False)
    return _run_of(source.read(RunSettings), source, stopping)


def _run_of(settings: RunSettings, source: SettingsSource, stopping: threading.Event) -> Run:
    if not settings.sources:
        raise InputError("There is nothing to read. Name a video, a picture, a folder or a camera, or try `demo`.")
    return Run(plan_run(settings, stopping), source)


def _run_of_frames(frames: OwnFrames, source: SettingsSource, stopping: threading.Event) -> Run:
    with ExitStack() as stack:
        stack.callback(frames.close)
        # The name goes in only after the check, which would take a name such as "0" for a camera.
        settings = source.read(RunSettings).model_copy(update={"sources": (frames.name,)})
        frames.join_run(stopping, settings.frames, needs_times=settings.tracks or settings.record is not None)
        run = Run(plan_run(settings, stopping, frames), source)
        stack.pop_all()
    return run
