"""Defines the worker that processes an archive's videos, one at a time."""

import logging
import os
import re
import uuid
from contextlib import chdir, nullcontext
from pathlib import Path
from typing import NamedTuple

from lookonce.cluster.worker import LogMessage, Worker
from lookonce.events.periods import periods_beside
from lookonce.pipeline import Pipeline
from lookonce_engines.core.errors import LookonceError

OUTPUT_SUFFIXES = {"record": ".mp4", "events": ".events.jsonl", "jsonl": ".jsonl"}  # by the setting that asks for each
DRAFT_NAME = re.compile(r"\.lookonce-[0-9a-f]{32}\..*")  # of an output that is not yet whole


class VideoJob(NamedTuple):
    """Names a video, and the outputs that are to be made of it."""

    video: str
    bytes: int
    outputs: dict[str, Path]  # by the setting that asks for each


class VideoOutcome(NamedTuple):
    """Says how a `VideoJob` went."""

    frames: int
    problem: str | None
    messages: list[LogMessage]


class ArchiveWorker(Worker):
    """Processes videos on one node. An output gets its name only once it is whole."""

    def process(self, job: VideoJob, working_folder: Path) -> VideoOutcome:
        """Make the job's outputs. Relative paths start from the coordinator's `working_folder`."""
        stem = f".lookonce-{uuid.uuid4().hex}"
        drafts = {key: path.with_name(stem + OUTPUT_SUFFIXES[key]) for key, path in job.outputs.items()}
        with chdir(working_folder) if working_folder.is_dir() else nullcontext():
            try:
                frames = self._write_drafts(job.video, drafts)
                for key, draft in drafts.items():
                    _rename_durably(draft, job.outputs[key])
                return VideoOutcome(frames, None, self._take_warnings())
            except (LookonceError, OSError) as error:
                return VideoOutcome(0, str(error), self._take_warnings())
            finally:
                for draft in filter(os.path.isfile, (*drafts.values(), *map(periods_beside, drafts.values()))):
                    draft.unlink()

    def _write_drafts(self, video: str, drafts: dict[str, Path]) -> int:
        """Run the pipeline over a video, and return the number of frames."""
        outputs = {key: drafts.get(key) for key in OUTPUT_SUFFIXES}
        # Tracking stays as it was, also when the output that implied it exists already.
        changes = {**outputs, "sources": (video,), "track": self._settings.tracks}
        return sum(1 for _ in Pipeline(self._settings.model_copy(update=changes)))

    def _take_warnings(self) -> list[LogMessage]:
        """Return the new messages without the errors, since those come back as the video's problem."""
        return [(level, text) for level, text in self._take_log_messages() if level != logging.ERROR]


def _rename_durably(draft: Path, path: Path) -> None:
    """Give a draft its name once it is on the disk. One that nothing was written to becomes an empty file."""
    draft.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("ab") as file:
        os.fsync(file.fileno())
    draft.replace(path)
