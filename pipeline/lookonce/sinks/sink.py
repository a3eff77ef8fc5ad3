"""What every sink offers."""

from typing import Protocol

from lookonce.video.frames import Item


class Sink(Protocol):
    """Each has its own thread and queue. It must not change the items, which other sinks share.

    An `OSError` means that its output has failed. That ends the sink and is reported, but detection goes on.
    """

    name: str

    def write(self, item: Item) -> None: ...

    def close(self) -> None:
        """Always called, also after an error, and perhaps twice."""
