"""Turns the files, folders and patterns that the user names into sources. A new kind of file is chosen here."""

import glob
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from av.codec.hwaccel import HWAccel

from lookonce.media.frames import Origin
from lookonce.settings.addresses import DEMO, may_hold_a_secret
from lookonce.sources.files.base import FileSource
from lookonce.sources.files.demo import Demo
from lookonce.sources.files.folders import VIDEO_SUFFIXES, media_in
from lookonce.sources.files.pictures import PictureFiles
from lookonce.sources.files.video import VideoFile
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import require_file
from lookonce_engines.core.pictures import PICTURE_SUFFIXES


def find_sources(
    names: Sequence[str], leave_out: Path | None = None, watched: bool = False, hardware: HWAccel | None = None
) -> list[FileSource]:
    """Return the sources that these files, folders and patterns stand for, in their order.

    `leave_out` is the run's own output, which may lie inside a folder that it reads.
    The demo keeps to real time if it is `watched`. Videos are decoded by `hardware`, if there is some.
    """
    found: list[FileSource | Origin] = []  # an origin is a picture that was named by itself
    for name in itertools.chain.from_iterable(map(_expanded, names)):
        path = Path(name).expanduser()
        if name == DEMO and not path.exists():
            found.append(Demo(paced=watched))
        elif path.is_dir():
            # Beside other sources, a folder's annotated copies go into a folder of its name.
            prefix = Path(path.resolve().name) if len(names) > 1 else Path()
            found += _folder_sources(path, prefix, leave_out, hardware)
        else:
            require_file(path)
            origin = Origin(name, path, Path(path.name), is_video=path.suffix.lower() not in PICTURE_SUFFIXES)
            found.append(VideoFile(origin, hardware) if origin.is_video else origin)
    return _with_pictures_joined(found)


def _with_pictures_joined(found: list[FileSource | Origin]) -> list[FileSource]:
    """Join consecutive single pictures into one source, so that they are decoded ahead as a folder's are."""
    sources: list[FileSource] = []
    pictures: list[Origin] = []
    for entry in found:
        if isinstance(entry, Origin):
            pictures.append(entry)
            continue
        if pictures:
            sources.append(PictureFiles(pictures, numbered=False))
            pictures = []
        sources.append(entry)
    if pictures:
        sources.append(PictureFiles(pictures, numbered=False))
    return sources


def _expanded(name: str) -> list[str]:
    """Return the paths that match a pattern, or the name itself if it exists or nothing matches."""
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


def _folder_sources(folder: Path, prefix: Path, leave_out: Path | None, hardware: HWAccel | None) -> list[FileSource]:
    """Return one source for all the pictures in a folder, and then one for each video."""
    origins = [
        Origin(str(path), path, prefix / path.relative_to(folder), is_video=path.suffix.lower() in VIDEO_SUFFIXES)
        for path in media_in(folder, leave_out)
    ]
    pictures = [origin for origin in origins if not origin.is_video]
    sources: list[FileSource] = [PictureFiles(pictures, numbered=True)] if pictures else []
    return sources + [VideoFile(origin, hardware) for origin in origins if origin.is_video]
