"""Lists and measures the recordings in a folder, for retention."""

import contextlib
import itertools
import math
import os
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path

from lookonce.sinks.recording.naming import clean_frame_of, log_of, snapshot_of, video_name_for


@dataclass(eq=False, slots=True)
class Recording:
    """Describes a finished video with its log and snapshots."""

    folder: Path
    name: str
    file_names: list[str]
    size: int
    modified: float  # as its files say
    finished: float  # on the steady clock
    is_ours: bool | None = None  # None until its header has been read

    @property
    def path(self) -> Path:
        """Return the path of its video."""
        return self.folder / self.name

    @property
    def is_clip(self) -> bool:
        """Say whether it is a clip, which unlike a segment has snapshots."""
        return any(name.endswith(".jpg") for name in self.file_names)


class RecordingQueue:
    """Holds recordings of one kind, oldest first, and their total size."""

    def __init__(self) -> None:
        self._recordings: deque[Recording] = deque()
        self.bytes = 0

    @property
    def oldest_end(self) -> float:
        """Return when the oldest was finished, on the steady clock, or infinity if there is none."""
        return self._recordings[0].finished if self._recordings else math.inf

    def append(self, recording: Recording) -> None:
        """Add a recording as the newest."""
        self._recordings.append(recording)
        self.bytes += recording.size

    def pop_oldest(self) -> Recording:
        """Remove the oldest recording from the queue, and return it."""
        self.bytes -= self._recordings[0].size
        return self._recordings.popleft()


def files_by_video_in(folder: Path) -> dict[str, list[str]]:
    """Return the names of the files that belong to each video in a folder, by the video's name."""
    groups = defaultdict(list)
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208  # a Path for each of 100,000 names would take a second
            if video_name := video_name_for(name):
                groups[video_name].append(name)
    return {video_name: names for video_name, names in groups.items() if video_name in names}


def file_names_of(video: Path) -> list[str]:
    """Return the file names of a video that this run wrote, its log and its snapshots, without listing the folder."""
    numbered = (snapshot_of(video, number) for number in itertools.count(1))
    snapshots = list(itertools.takewhile(Path.exists, numbered))
    return [path.name for path in (video, log_of(video), *snapshots, *map(clean_frame_of, snapshots))]


def measure(folder: Path, name: str, file_names: list[str]) -> Recording:
    """Return a recording with the total size and the latest change of those of its files that exist."""
    recording = Recording(folder, name, file_names, size=0, modified=-math.inf, finished=math.inf)
    for file_name in file_names:
        with contextlib.suppress(OSError):
            status = os.stat(f"{folder}/{file_name}")  # noqa: PTH116
            recording.size += status.st_size
            recording.modified = max(recording.modified, status.st_mtime)
    return recording
