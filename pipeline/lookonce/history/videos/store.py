"""Gives the history and the page their access to a run's segments and clips."""

import contextlib
import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from lookonce.events.event import Event
from lookonce.history.storing import storable
from lookonce.history.videos.description import Role, StoredFile, Video, describe, events_beside
from lookonce.sinks.recording.ledger import VideoLedger

_SUFFIXES = (".mp4", ".jpg", ".jsonl")


class VideoChanges(NamedTuple):
    """Lists the videos that are being written, and those that were finished or deleted since the last such list."""

    open: frozenset[StoredFile] = frozenset()
    changed: frozenset[StoredFile] = frozenset()


class DiskSpace(NamedTuple):
    """Says how large the disk under a root folder is, and how much of it is free."""

    path: str
    roles: tuple[Role, ...]  # the roles whose root folders are on this disk
    total: int  # bytes
    free: int


class VideoStore(Protocol):
    """Reaches the videos of a run, on this machine or on a cluster's nodes. Any method may raise `OSError`."""

    @property
    def roots(self) -> Mapping[Role, Path]:
        """Return the absolute folders of `--record` and `--clips`, where the run has them."""

    @property
    def version(self) -> int:
        """Return a number that changes whenever a disk joins or leaves. It is 0 until there is one."""

    def listed_roots(self, role: Role) -> set[str]:
        """Return the root folders that can be listed now. A video under another `root` may exist, but be unlisted."""

    def take_changes(self) -> VideoChanges:
        """Return which videos are open or have changed."""

    def folders(self, role: Role) -> set[str]:
        """Return the names of the cameras' folders."""

    def names(self, role: Role, folder: str) -> set[str]:
        """Return the names of the files in a camera's folder that may be its videos."""

    def describe(self, files: Collection[StoredFile]) -> list[Video]:
        """Describe those of these videos that exist and that lookonce wrote."""

    def events(self, file: StoredFile) -> list[Event]:
        """Return the events in a video's log."""

    def open(self, file: StoredFile) -> BinaryIO:
        """Open a video, a log or a snapshot for reading."""

    def space(self) -> list[DiskSpace]:
        """Return the size and the free space of each disk that holds a root folder."""


class LocalVideos:
    """Reaches the videos in this machine's folders, as `VideoStore` describes."""

    version = 1

    def __init__(self, roots: Mapping[Role, Path], ledger: VideoLedger) -> None:
        """Take the root folders as the recorders have them."""
        self.roots = {role: root.absolute() for role, root in roots.items()}
        self._recorders_roots = roots
        self._ledger = ledger

    def listed_roots(self, role: Role) -> set[str]:
        """Return the role's root folder, as a `Video` has it."""
        return {storable(str(self.roots[role]))} if role in self.roots else set()

    def take_changes(self) -> VideoChanges:
        """Return which videos are open or have changed. It does not touch the disk."""
        return VideoChanges(*map(self._files_at, self._ledger.take_changes()))

    def folders(self, role: Role) -> set[str]:
        """Return the names of the cameras' folders."""
        return {name for name in _listing(self.roots[role]) if (self.roots[role] / name).is_dir()}

    def names(self, role: Role, folder: str) -> set[str]:
        """Return the names of the files in a camera's folder that may be its videos."""
        prefix = f"{folder}_"
        return {
            name for name in _listing(self.roots[role] / folder) if name.endswith(".mp4") and name.startswith(prefix)
        }

    def describe(self, files: Collection[StoredFile]) -> list[Video]:
        """Describe those of these videos that exist and that lookonce wrote."""
        videos = []
        for file in files:
            is_open = self._ledger.is_open(self._recorders_roots[file.role] / file.folder / file.name)
            if video := describe(self.roots[file.role], file, is_open):
                videos.append(video)
        return videos

    def events(self, file: StoredFile) -> list[Event]:
        """Return the events in a video's log."""
        return list(events_beside(self.roots[file.role] / file.folder / file.name))

    def open(self, file: StoredFile) -> BinaryIO:
        """Open a video, a log or a snapshot. Any other file, and any path through a link, counts as missing."""
        if file.role in self.roots and file.name.startswith(f"{file.folder}_") and file.name.endswith(_SUFFIXES):
            with contextlib.suppress(ValueError):  # a NUL in the name
                path = self.roots[file.role].resolve() / file.folder / file.name
                if path.parent.name == file.folder and path.resolve() == path and path.is_file():
                    return path.open("rb")
        raise FileNotFoundError(str(file))

    def space(self) -> list[DiskSpace]:
        """Return the size and the free space of each disk that holds a root folder."""
        disks: dict[int, DiskSpace] = {}
        for role, root in self.roots.items():
            nearest = next(folder for folder in (root, *root.parents) if folder.exists())
            usage = shutil.disk_usage(nearest)
            device = nearest.stat().st_dev
            disk = disks.get(device, DiskSpace(str(root), (), usage.total, usage.free))
            disks[device] = disk._replace(roles=(*disk.roles, role))
        return list(disks.values())

    def _files_at(self, paths: Collection[Path]) -> frozenset[StoredFile]:
        return frozenset(
            StoredFile(role, path.parent.name, path.name)
            for path in paths
            for role, root in self._recorders_roots.items()
            if path.parent.parent == root
        )


def _listing(folder: Path) -> list[str]:
    """Return the names in a folder that are valid text. A folder that is missing, or closed to this user, has none."""
    try:
        names = os.listdir(folder)  # noqa: PTH208  # a Path for each of 100,000 names would take a second
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    return [name for name in names if name.isascii() or storable(name) == name]
