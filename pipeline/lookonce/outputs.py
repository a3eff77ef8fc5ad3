"""Where a run writes, settled before it starts so that nothing is lost half way."""

import json
from collections.abc import Sequence
from pathlib import Path

from lookonce.sinks.recording import WRITABLE_PICTURES
from lookonce.video.encoder import CONTAINERS
from lookonce.video.frames import Origin
from lookonce_engines.errors import InputError

_MEDIA_SUFFIXES = {*CONTAINERS, *WRITABLE_PICTURES, ".avi", ".webm", ".gif", ".mpg", ".ts", ".wmv", ".flv"}


def recording_targets(record: Path, origins: Sequence[Origin]) -> dict[Origin, Path]:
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


def is_a_folder(record: Path) -> bool:
    return record.is_dir() or record.suffix.lower() not in _MEDIA_SUFFIXES


def _inside_folder(folder: Path, origins: Sequence[Origin]) -> dict[Origin, Path]:
    targets: dict[Origin, Path] = {}
    uses: dict[str, int] = {}
    for origin in origins:
        wanted = folder / origin.short_path
        if origin.is_video or wanted.suffix.lower() not in WRITABLE_PICTURES:
            wanted = wanted.with_suffix(".mp4" if origin.is_video else ".jpg")
        target, key = wanted, str(wanted).casefold()  # some file systems ignore letter case
        while str(target).casefold() in uses:
            uses[key] += 1
            target = wanted.with_stem(f"{wanted.stem}-{uses[key]}")
        uses[str(target).casefold()] = 1
        targets[origin] = target
    return targets


def is_stats_report(path: Path) -> bool:
    """An earlier run's report may be replaced without asking: it holds nothing that cannot be measured again."""
    try:
        return path.is_file() and path.stat().st_size < 1e6 and "bottleneck" in dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, OSError):
        return False
