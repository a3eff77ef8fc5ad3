"""From what the user names to sources of frames."""

import glob
import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Protocol

from av.codec.hwaccel import HWAccel

from lookonce.media.frames import Frame, Item, Origin, SourceEnd
from lookonce.runtime.machine import CORES
from lookonce.settings.addresses import DEMO, may_hold_a_secret
from lookonce.sources.files.demo import Demo
from lookonce.sources.files.folders import VIDEO_SUFFIXES, media_in
from lookonce.sources.files.video import MAX_DECODER_THREADS, VideoFile
from lookonce_engines.core.ahead import worked_ahead
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import require_file
from lookonce_engines.core.pictures import PICTURE_SUFFIXES, read_picture


class Source(Protocol):
    origins: list[Origin]
    length: int | None

    def read(self, report: Callable[[str], None], audio: bool = False, share: float = 1) -> Generator[Item]:
        """Frames, then one `SourceEnd`. Damage that it can read past goes to `report`."""


class Stills:
    """Pictures, read in order. Those of a folder are numbered."""

    def __init__(self, origins: list[Origin], numbered: bool) -> None:
        self.origins, self.numbered = origins, numbered
        self.length: int | None = len(origins)

    def __str__(self) -> str:
        return self.origins[0].name + (f" and {len(self.origins) - 1} more" if len(self.origins) > 1 else "")

    def read(self, report: Callable[[str], None], audio: bool = False, share: float = 1) -> Generator[Item]:
        threads = max(1, min(round(share * CORES), MAX_DECODER_THREADS))
        with closing(worked_ahead(read_picture, (origin.path for origin in self.origins), threads)) as pictures:
            for index, (origin, picture) in enumerate(zip(self.origins, pictures, strict=True)):
                try:
                    yield Frame(self, origin, index * self.numbered, picture.result())
                except InputError as error:
                    report(str(error))
        yield SourceEnd(self)


def find_sources(
    names: Sequence[str], leave_out: Path | None = None, watched: bool = False, hardware: HWAccel | None = None
) -> list[Source]:
    """`leave_out` is the run's own output, which may lie inside a folder that it reads.

    The demo keeps to real time if it is `watched`.
    """
    sources: list[Source] = []
    for name in (match for pattern in names for match in _expanded(pattern)):
        path = Path(name).expanduser()
        if name == DEMO and not path.exists():
            sources.append(Demo(paced=watched))
            continue
        if path.is_dir():
            sources += _folder_sources(path, Path(path.resolve().name if len(names) > 1 else ""), leave_out, hardware)
            continue
        require_file(path)
        origin = Origin(name, path, Path(path.name), path.suffix.lower() not in PICTURE_SUFFIXES)
        if origin.is_video:
            sources.append(VideoFile(origin, hardware))
        elif sources and isinstance(last := sources[-1], Stills) and not last.numbered:
            last.origins.append(origin)
            last.length = len(last.origins)
        else:
            sources.append(Stills([origin], numbered=False))
    return sources


def _expanded(name: str) -> list[str]:
    if os.path.exists(os.path.expanduser(name)):  # noqa: PTH110, PTH111  # Path's own raise for odd names
        return [name]
    # Config files and Windows have no shell to do this.
    matches = sorted(glob.glob(os.path.expanduser(name), recursive=True))  # noqa: PTH111, PTH207
    if "**" in name:  # it matches both a folder and what is in it, which would be read twice
        matches = [match for match in matches if not Path(match).is_dir()]
    if not matches and may_hold_a_secret(name):
        raise InputError(
            "A source is neither a file nor an address that begins with rtsp:// or http://. "
            "It is not repeated here, since it may hold a password."
        )
    return matches or [name]


def _folder_sources(folder: Path, prefix: Path, leave_out: Path | None, hardware: HWAccel | None) -> list[Source]:
    paths = media_in(folder, leave_out)
    origins = [Origin(str(p), p, prefix / p.relative_to(folder), p.suffix.lower() in VIDEO_SUFFIXES) for p in paths]
    stills = [origin for origin in origins if not origin.is_video]
    sources: list[Source] = [Stills(stills, numbered=True)] if stills else []
    return sources + [VideoFile(origin, hardware) for origin in origins if origin.is_video]
