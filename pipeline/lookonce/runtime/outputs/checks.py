"""Chooses and checks the paths that a run writes to before it starts, so that nothing is lost half way."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lookonce.events.log import EVENT_OPENING
from lookonce.media.encoder import CONTAINERS
from lookonce.media.frames import Origin
from lookonce.runtime.base.line_file import STANDARD_OUTPUT, is_log_of
from lookonce.settings.output_paths import is_a_folder
from lookonce.settings.overwriting import check_outputs
from lookonce.settings.schema import RunSettings
from lookonce.sinks.jsonl import RESULT_OPENING
from lookonce.sinks.recording.files import WRITABLE_PICTURES
from lookonce_engines.core.errors import InputError

_LARGEST_STATS = 1_000_000


def recording_targets(record: Path, origins: Sequence[Origin]) -> dict[Origin, Path]:
    """Return the file to which `--record` writes each video, picture or camera. Raise `InputError` if it cannot."""
    if len(set(origins)) < len(origins):
        raise InputError("A source is named twice, so its recordings would collide. Name it once.")
    if is_a_folder(record):
        return _inside_folder(record, origins)
    if len(origins) > 1:
        raise InputError(f"--record {record} is one file, but there are {len(origins)} to write. Give a folder.")
    allowed = tuple(CONTAINERS) if origins[0].is_video else WRITABLE_PICTURES
    if record.suffix.lower() not in allowed:
        raise InputError(f"{origins[0].name} cannot be recorded as {record.suffix}. Use {', '.join(allowed)}.")
    return {origins[0]: record}


def _inside_folder(folder: Path, origins: Sequence[Origin]) -> dict[Origin, Path]:
    targets: dict[Origin, Path] = {}
    uses: dict[str, int] = {}
    for origin in origins:
        wanted = folder / origin.short_path
        if origin.is_video or wanted.suffix.lower() not in WRITABLE_PICTURES:
            wanted = wanted.with_suffix(".mp4" if origin.is_video else ".jpg")
        target = wanted
        key = str(wanted).casefold()  # some file systems ignore letter case
        while str(target).casefold() in uses:
            uses[key] += 1
            target = wanted.with_stem(f"{wanted.stem}-{uses[key]}")
        uses[str(target).casefold()] = 1
        targets[origin] = target
    return targets


def check_run_outputs(settings: RunSettings, recordings: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raise `InputError` if an output would overwrite an input, another output or an existing file.

    `recordings` are the files that `--record` will write. Logs that an earlier run left are continued, and need no
    `--overwrite`: those of events always, and that of results in a run with cameras.
    """
    event_logs = [path for path in (settings.events, settings.alert_log) if path and path != STANDARD_OUTPUT]
    logs = [path for path in (settings.jsonl, settings.stats) if path and path != STANDARD_OUTPUT] + event_logs
    folders = [settings.clips] if settings.clips else []
    if settings.cameras and settings.record and is_a_folder(settings.record):
        folders.append(settings.record)
    continued = list(event_logs)
    if settings.history:
        logs.append(settings.history)
        continued.append(settings.history)
    if settings.stats and _is_stats_report(settings.stats):
        continued.append(settings.stats)
    if settings.cameras and settings.jsonl and is_log_of(settings.jsonl, RESULT_OPENING):
        continued.append(settings.jsonl)
    # A folder may be named for two outputs, so each gets a file name of its own.
    in_folders = [folder / f"new video {number}" for number, folder in enumerate(folders, start=1)]
    # A disk that is read-only for now must not keep cameras from being watched. Its outputs report it, and recover.
    check_outputs(
        [*recordings, *in_folders, *logs],
        inputs,
        settings.overwrite,
        continued,
        must_be_writable=not settings.cameras,
    )
    if settings.history:
        from lookonce.history.database import check_history_path  # a run without a history starts sooner

        check_history_path(settings.history)
    for path in event_logs:
        if not is_log_of(path, EVENT_OPENING):
            raise InputError(f"{path} is not a log of events, so none are added to it. Choose another name.")


def _is_stats_report(path: Path) -> bool:
    """Say whether the file is an earlier `--stats` report, or a part of one, which may be replaced without asking."""
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_STATS:
            return False
        content = path.read_bytes().strip(b"\0")
    except OSError:
        return False
    start = b"".join(content.split())
    return bool(re.match(rb'\{"frames":\d+,"inferred":', start)) or b'{"frames":'.startswith(start)
