"""The sink that gives events their files, and passes them on."""

from collections.abc import Callable, Sequence

from lookonce.events.clips import Clips, ClipSettings
from lookonce.names import for_a_file
from lookonce.video.frames import Event, Frame, Item, LiveFrame, Notice

CLIPS, EVENTS = "clips", "events"  # it has the first name if it needs every frame


class EventSink:
    def __init__(self, publish: Callable[[Sequence[Event]], None], clips: ClipSettings | None) -> None:
        self.name, self._publish, self._settings = CLIPS if clips else EVENTS, publish, clips
        self._clips: dict[object, Clips] = {}

    def write(self, item: Item | Notice) -> None:
        if self._settings and isinstance(item, Frame) and item.origin.is_video:
            if item.source not in self._clips:
                path = item.origin.short_path
                name = path.name if isinstance(item, LiveFrame) else for_a_file(path.stem[:50])
                self._clips[item.source] = Clips(name, self._settings)
            self._clips[item.source].add(item, self._publish)
            return
        if item.events:
            self._publish(item.events)
        if isinstance(item, Notice) and item.is_a_break and item.source in self._clips:
            self._clips.pop(item.source).close()

    def close(self) -> None:
        while self._clips:
            self._clips.popitem()[1].close()
