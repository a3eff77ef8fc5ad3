"""Connects the writing of segments and clips to retention and to the history."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lookonce.settings.output_paths import history_path, segments_folder
from lookonce.settings.schema import RunSettings
from lookonce.sinks.recording.ledger import VideoLedger, VideoObserver
from lookonce.sinks.recording.retention import Limits, Retention

if TYPE_CHECKING:
    from lookonce.history.videos.description import Role
    from lookonce.history.videos.store import LocalVideos


def video_roots(settings: RunSettings) -> "dict[Role, Path]":
    """Return the folders in which the run keeps segments and clips, by the name of their setting."""
    roots: dict[Role, Path | None] = {"record": segments_folder(settings), "clips": settings.clips}
    return {role: root for role, root in roots.items() if root}


class RunVideos:
    """Holds a run's retention, and its record of open and changed videos. Recorders report each video to `observer`."""

    def __init__(self, settings: RunSettings, is_live: bool) -> None:
        self._settings = settings
        limits = Limits(settings.keep_days, settings.keep_gb)
        clip_limits = Limits(settings.keep_clips_days, settings.keep_clips_gb)
        self.retention = Retention(limits, clip_limits) if is_live and any(limits + clip_limits) else None
        self._ledger = VideoLedger(self.retention)
        self.observer: VideoObserver | None = self.retention
        # The ledger would grow for ever if nobody took its changes. Only a history does, or a cluster's worker, which
        # starts without sources.
        if history_path(settings) or not settings.sources:
            self.observer = self._ledger
            if self.retention:
                self.retention.on_deleted = self._ledger.deleted

    @cached_property
    def store(self) -> "LocalVideos":
        """Return the store through which the history reads this machine's videos."""
        from lookonce.history.videos.store import LocalVideos  # a run without a history starts sooner

        return LocalVideos(video_roots(self._settings), self._ledger)

    def retain(self, file_names: Collection[str]) -> None:
        """Apply retention to the recordings and clips of the cameras with these folder names.

        Call it before anything is recorded into those folders.
        """
        if self.retention:
            self.retention.cover(root / name for root in video_roots(self._settings).values() for name in file_names)
