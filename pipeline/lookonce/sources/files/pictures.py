"""Reads picture files as a source."""

from collections.abc import Callable, Generator
from contextlib import closing

from typing_extensions import override

from lookonce.media.frames import Frame, Item, Origin, SourceEnd
from lookonce.media.holding.policy import HoldPolicy
from lookonce.sources.files.base import FileSource, decoder_threads
from lookonce_engines.core.concurrency.parallel import submit_ahead
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.pictures import read_picture


class PictureFiles(FileSource):
    """Reads pictures in order, and decodes the next few on other threads."""

    def __init__(self, origins: list[Origin], numbered: bool) -> None:
        """Take the pictures. If they are `numbered`, as those of a folder are, each frame's index is its place."""
        first, *others = origins
        name = f"{first.name} and {len(others)} more" if others else first.name
        super().__init__(name, origins, len(origins))
        self._numbered = numbered

    @override
    def read(
        self, report: Callable[[str], None], audio: bool = False, share: float = 1, policy: HoldPolicy | None = None
    ) -> Generator[Item]:
        threads = decoder_threads(share)
        with closing(submit_ahead(read_picture, (origin.path for origin in self.origins), threads)) as pictures:
            for index, (origin, picture) in enumerate(zip(self.origins, pictures, strict=True)):
                try:
                    yield Frame(self, origin, index if self._numbered else 0, picture.result())
                except InputError as error:
                    report(str(error))
        yield SourceEnd(self)
