"""Shares videos out, file by file. An output has its name only once it is whole, so a rerun does what is missing."""

import logging
import os
import re
import threading
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lookonce.cluster.members import Lost, Member
from lookonce.cluster.worker import Message, Worker
from lookonce.pipeline import Pipeline
from lookonce.runtime.line_file import STANDARD_OUTPUT
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import RunSettings
from lookonce.sources.files.finding import find_sources
from lookonce_engines.core.errors import InputError, LookonceError
from lookonce_engines.core.settings.setting_types import flag_for

if TYPE_CHECKING:
    from lookonce.cluster.fleet import Fleet

log = logging.getLogger(__name__)

_SUFFIXES = {"record": ".mp4", "events": ".events.jsonl", "jsonl": ".jsonl"}
_DRAFT = re.compile(r"\.lookonce-[0-9a-f]{32}\..*")
_MOST_TRIES = 3  # a file that ends its worker's process must not end them all


class Job(NamedTuple):
    video: str
    bytes: int
    outputs: dict[str, Path]  # by setting


class Outcome(NamedTuple):
    frames: int
    problem: str | None
    messages: list[Message]


class ArchiveWorker(Worker):
    def process(self, job: Job, folder: Path) -> Outcome:
        """Paths start from the coordinator's `folder`."""
        name = f".lookonce-{uuid.uuid4().hex}"
        drafts = {key: path.with_name(name + _SUFFIXES[key]) for key, path in job.outputs.items()}
        changes = {**dict.fromkeys(_SUFFIXES), **drafts, "sources": (job.video,), "track": self._settings.tracks}
        with chdir(folder) if folder.is_dir() else nullcontext():
            try:
                frames = sum(1 for _ in Pipeline(self._settings.model_copy(update=changes)))
                for key, draft in drafts.items():
                    draft.parent.mkdir(parents=True, exist_ok=True)
                    with draft.open("ab") as file:
                        os.fsync(file.fileno())
                    draft.replace(job.outputs[key])
                return Outcome(frames, None, self._warnings())
            except (LookonceError, OSError) as error:
                return Outcome(0, str(error), self._warnings())
            finally:
                for draft in filter(os.path.isfile, drafts.values()):
                    draft.unlink()

    def _warnings(self) -> list[Message]:
        """An error comes back as the file's problem."""
        return [(level, text) for level, text in self._messages() if level != logging.ERROR]


class Archive:
    def __init__(self, settings: RunSettings) -> None:
        folders = {key: folder for key in _SUFFIXES if (folder := getattr(settings, key))}
        if not folders:
            raise InputError("Say what to keep of each video: give a folder to --jsonl, --events or --record.")
        for key, folder in folders.items():
            is_a_file = folder.is_file() or (folder.suffix in (".jsonl", ".mp4") and not folder.is_dir())
            if is_a_file or folder == STANDARD_OUTPUT:
                raise InputError(f"In a cluster each video gets its own file, so {flag_for(key)} names a folder.")
        sources = find_sources([str(source) for source in settings.sources], settings.record)
        videos = [source.origins[0] for source in sources if source.is_video_file]
        if not videos:
            raise InputError("There are no videos there. For pictures, use `lookonce run`.")
        if len(videos) < len(sources):
            log.warning("Only videos are shared out. For the pictures, use `lookonce run`.")
        jobs = [
            Job(v.name, v.path.stat().st_size, {key: _output(at / v.short_path, key) for key, at in folders.items()})
            for v in videos
        ]
        outputs = [path for job in jobs for path in job.outputs.values()]
        check_outputs(outputs, [video.path for video in videos], overwrite=True)
        for folder in filter(Path.is_dir, {path.parent for path in outputs}):
            for draft in (path for path in folder.iterdir() if _DRAFT.fullmatch(path.name)):
                draft.unlink()  # left by a kill
        if not settings.overwrite:
            jobs = [job._replace(outputs={k: p for k, p in job.outputs.items() if not p.exists()}) for job in jobs]
        # The largest are taken first, so that no node is left alone with one at the end.
        self.waiting = sorted((job for job in jobs if job.outputs), key=lambda job: job.bytes)
        self.counts = Counter(earlier=len(jobs) - len(self.waiting), done=0, failed=0, frames=0)

    def run(self, fleet: "Fleet", stopping: threading.Event, progress: Callable[[float], object]) -> None:
        total, finished = max(1, sum(job.bytes for job in self.waiting)), 0
        under_way: dict[Member, Job] = {}
        tries: Counter[str] = Counter()
        while (self.waiting or under_way) and not stopping.is_set():
            for member, answer in fleet.answers():
                if (job := under_way.pop(member, None)) is None:
                    continue
                if isinstance(answer, Lost) and tries[job.video] < _MOST_TRIES:
                    self.waiting.append(job)
                    continue
                self._note(member, job, Outcome(0, answer.reason, []) if isinstance(answer, Lost) else answer)
                finished += job.bytes
                progress(finished / total)
            for member in fleet.members.values():
                if member.call is None and self.waiting:
                    under_way[member] = job = self.waiting.pop()
                    tries[job.video] += 1
                    member.ask("process", job, Path.cwd())
        self.waiting += under_way.values()

    def _note(self, member: Member, job: Job, outcome: Outcome) -> None:
        member.pass_on(outcome.messages)
        self.counts.update({"failed" if outcome.problem else "done": 1, "frames": outcome.frames})
        if outcome.problem:
            log.error(f"Skipped {job.video}: {outcome.problem} [{member}]")


def _output(path: Path, key: str) -> Path:
    """The video's own suffix stays, so that a.avi and a.mkv do not collide."""
    return path if path.suffix == _SUFFIXES[key] else path.with_name(path.name + _SUFFIXES[key])
