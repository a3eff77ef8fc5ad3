"""Defines `FileSource`, the base class of sources that have an end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import ClassVar

from lookonce.media.frames import Item, Origin
from lookonce.media.holding.policy import HoldPolicy
from lookonce.media.source import Source
from lookonce.runtime.base.machine import CORES

_MAX_DECODER_THREADS = 8  # for one source


def decoder_threads(share: float) -> int:
    """Return how many threads a source should decode with, if it may use this share of the machine's cores."""
    return max(1, min(round(share * CORES), _MAX_DECODER_THREADS))


class FileSource(Source, ABC):
    """Reads frames from start to end, and drops none. A new kind derives from this, and `find_sources` picks it."""

    is_video_file: ClassVar[bool] = False  # it is one video on disk, which can be replayed or sent to another machine

    def __init__(self, name: str, origins: list[Origin], length: int | None) -> None:
        super().__init__(name)
        self.origins = origins
        self.length = length  # in frames, for the progress bar; None while it is not known

    @property
    def is_video(self) -> bool:
        """Say whether the frames follow one another in time, as separate pictures do not."""
        return self.origins[0].is_video

    @property
    def is_ready(self) -> bool:
        """Say whether the next frame can be read without waiting for whoever makes it."""
        return True

    @abstractmethod
    def read(
        self, report: Callable[[str], None], audio: bool = False, share: float = 1, policy: HoldPolicy | None = None
    ) -> Generator[Item]:
        """Yield every frame that can be read, and then one `SourceEnd`.

        Damage that can be read past is described to `report`. With `audio`, the frames carry the sound.
        `share` is the part of the machine's cores that this source may use for decoding. A `policy` lets a video
        leave frames undecoded until their pixels are needed.
        """
