"""Keeps the frames on which a user says that the model was wrong, for `lookonce learn`."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path

from lookonce.events.event import Event
from lookonce.history.storing import storable
from lookonce.settings.names import MAX_NAME, for_a_file
from lookonce_engines.core.files import write_atomically


class Corrections:
    """Keeps each correction as a clean JPEG, with its event beside it as JSON, in a folder for each camera."""

    def __init__(self, root: Path) -> None:
        self._root = root.absolute()

    def path_of(self, event: Event) -> Path:
        """Return where the picture of an event's correction is, or would be."""
        video = str(event.get("clip") or event.get("recording") or "")
        folder = video.partition("/")[0]  # the camera's, which is a good name also where its own is an address
        if not folder or folder.startswith(".") or "\\" in folder:
            folder = for_a_file(storable(event["source"])[-MAX_NAME:])
        digest = hashlib.sha256(event["id"].encode()).hexdigest()[:8]
        return self._root / folder / f"{datetime.fromtimestamp(event['at'], UTC):%Y-%m-%d_%H-%M-%SZ}_{digest}.jpg"

    def add(self, event: Event, jpeg: bytes) -> Path:
        """Keep the event's clean frame, and return its path."""
        path = self.path_of(event)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path.with_suffix(".json"), f"{json.dumps(event)}\n".encode())
        write_atomically(path, jpeg)
        return path

    def remove(self, event: Event) -> None:
        """Take a correction back."""
        path = self.path_of(event)
        path.unlink(missing_ok=True)
        path.with_suffix(".json").unlink(missing_ok=True)
