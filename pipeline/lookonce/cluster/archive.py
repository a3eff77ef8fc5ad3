"""Shares a folder of videos out among the workers, file by file. A rerun makes only the outputs that are missing."""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lookonce.cluster.archive_worker import DRAFT_NAME, OUTPUT_SUFFIXES, VideoJob, VideoOutcome
from lookonce.cluster.worker_handle import WorkerHandle, WorkerLost
from lookonce.runtime.base.line_file import STANDARD_OUTPUT
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import RunSettings
from lookonce.sources.files.finding import find_sources
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.settings.setting_types import flag_for

if TYPE_CHECKING:
    from lookonce.cluster.worker_pool import WorkerPool

log = logging.getLogger(__name__)

_MAX_TRIES = 3  # a video that crashes its worker's process must not crash them all


@dataclass
class ArchiveCounts:
    """Counts an archive's videos by what has become of them, and the frames of those that this run has done."""

    done_before: int
    left: int
    done: int = 0
    failed: int = 0
    frames: int = 0


class Archive:
    """Finds the videos that still lack an output, and has the workers process them."""

    def __init__(self, settings: RunSettings) -> None:
        jobs = _jobs_in(settings)
        _remove_drafts({path.parent for job in jobs for path in job.outputs.values()})
        if not settings.overwrite:
            jobs = [_without_existing_outputs(job) for job in jobs]
        if settings.blur and settings.record and (kept := sum("record" not in job.outputs for job in jobs)):
            log.warning(
                f"Recordings that exist already stay as they are, blurred or not: {kept}. "
                "If they were made without --blur, give --overwrite."
            )
        # Jobs are taken from the end, so the largest go first, and no node is left alone with a large one.
        self._waiting = sorted((job for job in jobs if job.outputs), key=lambda job: job.bytes)
        self.counts = ArchiveCounts(done_before=len(jobs) - len(self._waiting), left=len(self._waiting))

    def run(self, pool: "WorkerPool", stopping: threading.Event, on_progress: Callable[[float], object]) -> None:
        """Process videos until none is left or `stopping` is set. `on_progress` gets the finished share of bytes."""
        total_bytes = max(1, sum(job.bytes for job in self._waiting))
        finished_bytes = 0
        under_way: dict[WorkerHandle, VideoJob] = {}
        tries: Counter[str] = Counter()
        while self.counts.left and not stopping.is_set():
            for worker, reply in pool.replies():
                job = under_way.pop(worker, None)
                if job is None:
                    continue
                if isinstance(reply, WorkerLost):
                    if tries[job.video] < _MAX_TRIES:
                        self._waiting.append(job)
                        continue
                    reply = VideoOutcome(0, reply.reason, [])
                self._count(worker, job, reply)
                finished_bytes += job.bytes
                on_progress(finished_bytes / total_bytes)
            for worker in pool.workers.values():
                if worker.pending_call is None and self._waiting:
                    job = self._waiting.pop()
                    under_way[worker] = job
                    tries[job.video] += 1
                    worker.call("process", job, Path.cwd())

    def _count(self, worker: WorkerHandle, job: VideoJob, outcome: VideoOutcome) -> None:
        worker.log_messages(outcome.messages)
        self.counts.left -= 1
        self.counts.frames += outcome.frames
        if outcome.problem:
            self.counts.failed += 1
            log.error(f"Skipped {job.video}: {outcome.problem} [{worker}]")
        else:
            self.counts.done += 1


def _jobs_in(settings: RunSettings) -> list[VideoJob]:
    """Return a job for every video of the settings, after checking that no output would replace an input."""
    folders = _output_folders(settings)
    sources = find_sources([str(source) for source in settings.sources], settings.record)
    videos = [source.origins[0] for source in sources if source.is_video_file]
    if not videos:
        raise InputError("There are no videos there. For pictures, use `lookonce run`.")
    if len(videos) < len(sources):
        log.warning("Only videos are shared out. For the pictures, use `lookonce run`.")
    jobs = []
    for video in videos:
        outputs = {key: _output_path(folder / video.short_path, key) for key, folder in folders.items()}
        jobs.append(VideoJob(video.name, video.path.stat().st_size, outputs))
    all_outputs = [path for job in jobs for path in job.outputs.values()]
    check_outputs(all_outputs, [video.path for video in videos], overwrite=True)
    return jobs


def _output_folders(settings: RunSettings) -> dict[str, Path]:
    folders = {key: getattr(settings, key) for key in OUTPUT_SUFFIXES if getattr(settings, key)}
    if not folders:
        raise InputError("Say what to keep of each video: give a folder to --jsonl, --events or --record.")
    for key, folder in folders.items():
        is_a_file = folder.is_file() or (folder.suffix in (".jsonl", ".mp4") and not folder.is_dir())
        if is_a_file or folder == STANDARD_OUTPUT:
            raise InputError(f"In a cluster each video gets its own file, so {flag_for(key)} names a folder.")
    return folders


def _output_path(path: Path, key: str) -> Path:
    """Add the output's suffix after the video's own, so that the outputs of a.avi and a.mkv do not collide."""
    suffix = OUTPUT_SUFFIXES[key]
    return path if path.suffix == suffix else path.with_name(path.name + suffix)


def _without_existing_outputs(job: VideoJob) -> VideoJob:
    return job._replace(outputs={key: path for key, path in job.outputs.items() if not path.exists()})


def _remove_drafts(folders: Iterable[Path]) -> None:
    """Delete the unfinished outputs that a killed run has left."""
    for folder in filter(Path.is_dir, folders):
        for path in folder.iterdir():
            if DRAFT_NAME.fullmatch(path.name):
                path.unlink()
