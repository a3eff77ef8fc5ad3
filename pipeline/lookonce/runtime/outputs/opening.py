"""Opens the outputs that a run's settings ask for, and finishes them."""

import json
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lookonce.media.frames import Item, Origin, OutputItem
from lookonce.runtime.base.health import Component, reason_for
from lookonce.runtime.base.line_file import STANDARD_OUTPUT, LineFile
from lookonce.runtime.base.threads import Stage
from lookonce.runtime.cameras.following import FollowedCameras
from lookonce.runtime.cameras.registry import CameraRegistry, RunParts
from lookonce.runtime.outputs.thread import OutputThread
from lookonce.runtime.videos import RunVideos
from lookonce.runtime.view import RunView
from lookonce.sinks.base import Sink
from lookonce.sinks.clips import ClipSink
from lookonce.sinks.events import EventSink, EventTarget
from lookonce.sinks.jsonl import JsonLines
from lookonce.sinks.recording.clips import ClipSettings
from lookonce.sinks.recording.files import FileRecorder
from lookonce.sinks.window import Window

if TYPE_CHECKING:
    from lookonce.events.publisher import EventPublisher

_QUEUED_LIVE_RESULTS = 32
_QUEUED_CLIP_FRAMES = 64  # they gather while the pre-rolls of several cameras are decoded and encoded
_QUEUED_FILE_RESULTS = 1  # a queued frame is megabytes, and a file can wait


class RunOutputs:
    """Holds a run's window, web server, event outputs, recordings of files and log of results."""

    def __init__(self, parts: RunParts, cameras: CameraRegistry, videos: RunVideos, is_live: bool, batch: int) -> None:
        self.view = RunView(cameras, parts.health)
        self.publisher: EventPublisher | None = None
        self.window: Window | None = None
        self.web_url: str | None = None
        self.observers: list[Callable[[Item], None]] = []  # called at once for each result, so they must be quick
        self._threads: list[OutputThread[OutputItem]] = []
        self._parts = parts
        self._cameras = cameras
        self._videos = videos
        self._is_live = is_live
        self._batch = batch
        self._open = ExitStack()

    def open(
        self,
        followed: FollowedCameras,
        recordings: Mapping[Origin, Path],
        event_target: EventTarget | None,
        stop: Callable[[], None],
    ) -> None:
        """Open every output that the settings ask for.

        `recordings` names the file for each annotated video or picture, and `stop` lets an output end the run. Events
        go to `event_target` if there is one, and else to the log and receivers in the settings. The window and the web
        server are opened first, so that no file has been made yet if they are refused.
        """
        settings = self._parts.settings
        if settings.show:
            self.window = self._open.enter_context(closing(Window(stop, self._camera_states)))
            self._parts.health.add(self.window.health)
            self.observers.append(self.window.observe)
        if event_target is None and settings.publishes_events:
            event_target = self._open_publisher(followed)
        if event_target:
            self._start_events(event_target)
        recorder = None
        if recordings:
            recorder = self._start(FileRecorder(recordings, may_use_gpu=settings.encoder == "auto"), "record")
        if settings.jsonl:
            # When `| head` has seen enough the run is over, unless it has other work.
            has_other_work = settings.record or settings.show or settings.publishes_events
            log = self._start(JsonLines(settings.jsonl, settings.overwrite, None if has_other_work else stop), "jsonl")
            # The log follows the recorder, so that after a kill it does not list frames that were never encoded.
            # With cameras, the log must not wait for another output.
            if recorder and not self._is_live:
                recorder.follower = log

    @property
    def leading_threads(self) -> list[OutputThread[OutputItem]]:
        """Return the outputs that need to be given results. The others get theirs from one of these."""
        followers = [thread.follower for thread in self._threads]
        return [thread for thread in self._threads if thread not in followers]

    def join(self) -> None:
        """Wait until each output has written what it was given."""
        for thread in self._threads:
            thread.join()

    def close(self) -> None:
        """Close the window and the web server, and try for a short time to deliver the events that still wait."""
        self._open.close()

    def write_stats(self, stats: dict[str, Any]) -> None:
        """Write the `--stats` report, if there is to be one."""
        path = self._parts.settings.stats
        if path is None:
            return
        text = json.dumps(stats, indent=None if path == STANDARD_OUTPUT else 2)
        try:
            with closing(LineFile(path, replaces_content=True)) as file:
                file.write(f"{text}\n")
        except OSError as error:
            health = Component("output", "--stats")
            health.fail(reason_for(error))
            health.lose("reports")
            self._parts.health.add(health)

    def _camera_states(self) -> dict[str, str]:
        return {reader.camera.name: reader.camera.state for reader in self._cameras.readers}

    def _open_publisher(self, followed: FollowedCameras) -> EventTarget:
        from lookonce.runtime.outputs.publishing import Publishing  # a run without events starts sooner

        parts = self._parts
        publishing = Publishing(self._open, parts.settings, followed, lambda: self._videos.store, parts.health)
        self.publisher = publishing.events
        self.web_url = publishing.serve(self.view)
        if self.web_url:
            self.observers.append(self.view.observe)
        return self.publisher

    def _start_events(self, target: EventTarget) -> None:
        settings = self._parts.settings
        clips = None
        if settings.clips:
            can_correct = bool(settings.web or settings.corrections)
            clips = ClipSink(
                ClipSettings(settings.clips, settings.pre_roll, settings.post_roll, self._videos.observer, can_correct)
            )
            # It must be fed and joined before the events, which wait for it.
            self._start(clips, "clips", _QUEUED_CLIP_FRAMES)
        self._start(EventSink(target, clips), "events")

    def _start(
        self, sink: Sink[OutputItem], stage_name: str, live_capacity: int = _QUEUED_LIVE_RESULTS
    ) -> OutputThread[OutputItem]:
        self._parts.health.add(sink.health)
        capacity = live_capacity if self._is_live else _QUEUED_FILE_RESULTS
        thread = OutputThread(sink, self._parts.threads, Stage(stage_name), capacity, self._is_live, self._batch)
        self._threads.append(thread)
        return thread
