"""Opens the sinks that a run's settings ask for, and finishes them."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lookonce.cameras.camera import Camera
from lookonce.config import RunSettings
from lookonce.events.clips import ClipSettings
from lookonce.events.sink import EventSink
from lookonce.sinks.jsonl import STANDARD_OUTPUT, JsonLines
from lookonce.sinks.recording import Recording
from lookonce.sinks.retention import Retention
from lookonce.sinks.sink import Sink
from lookonce.sinks.window import Window
from lookonce.video.frames import Event, Item, Origin
from lookonce.web.view import RunView


class RunSinks:
    def __init__(
        self, settings: RunSettings, report: Callable[[str], None], relay: Callable[[Sequence[Event]], None] | None
    ) -> None:
        """Events and previews are for another process, if there is a `relay`."""
        self._settings, self._report, self._relay = settings, report, relay
        self.view = RunView(settings)
        self._open = ExitStack()
        self.window: Window | None = None
        self.observers: list[Callable[[Item], None]] = [self.view.observe] if relay or settings.web else []
        self.web_url: str | None = None

    def open(
        self,
        cameras: Sequence[Camera],
        recordings: Mapping[Origin, Path],
        retention: Retention | None,
        stop: Callable[[], None],
    ) -> list[Sink]:
        settings, sinks = self._settings, list[Sink]()
        with ExitStack() as stack:

            def add(sink: Sink) -> None:
                sinks.append(sink)
                stack.callback(self._close_one, sink)

            if settings.show:  # first, since it is the one that may be refused
                self.window = Window(stop, cameras)
                add(self.window)
            if settings.publishes_events or self._relay:
                publish = self._relay or self._open_events(stack, cameras)
                rolls = settings.pre_roll, settings.post_roll
                clips = ClipSettings(settings.clips, *rolls, retention, self._report) if settings.clips else None
                add(EventSink(publish, clips))
            if recordings:
                add(Recording(recordings, settings.encoder == "auto"))
            if settings.jsonl:
                add(JsonLines(settings.jsonl, on_reader_gone=stop))
            self._open = stack.pop_all()
        return sinks

    def close(self) -> None:
        self._open.close()

    def write_stats(self, stats: dict[str, Any]) -> None:
        path = self._settings.stats
        if path == STANDARD_OUTPUT:
            print(json.dumps(stats))
        elif path:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(stats, indent=2) + "\n")
            except OSError as error:
                self._report(f"{path} could not be written: {error.strerror}.")

    def _open_events(self, stack: ExitStack, cameras: Sequence[Camera]) -> Callable[[Sequence[Event]], None]:
        from lookonce.events.outputs import EventOutputs  # a run without these starts sooner

        events = EventOutputs(self._settings, {str(camera): camera.settings for camera in cameras}, self._report)
        stack.callback(events.close)
        if self._settings.web:
            from lookonce.web.server import WebServer

            for camera in cameras:
                self.view.add(camera)
            server = WebServer(self._settings, self.view, events)
            stack.callback(server.close)
            self.web_url = server.url
        return events.publish

    def _close_one(self, sink: Sink) -> None:
        try:
            sink.close()
        except OSError as error:
            self._report(f"--{sink.name} could not finish its file: {error.strerror}.")
