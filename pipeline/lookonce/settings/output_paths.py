"""What a run's settings imply about its outputs."""

import logging
from pathlib import Path

import platformdirs

from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.settings.setting_types import flag_for

log = logging.getLogger(__name__)

# A path with one of these is meant as a file, also where lookonce cannot write that kind.
_VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".ts", ".wmv", ".flv"}
_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif"}


def is_a_folder(record: Path) -> bool:
    """Say whether this value of `--record` names a folder rather than one file."""
    return record.is_dir() or record.suffix.lower() not in _VIDEO_SUFFIXES | _PICTURE_SUFFIXES


def state_folder(settings: RunSettings) -> Path:
    """Return the folder in which waiting events and open visits outlast a run."""
    return settings.queue or platformdirs.user_state_path("lookonce")


def warn_of_idle_settings(settings: RunSettings) -> None:
    """Name each setting that has nothing to act on. Refuse those that contradict the output that they are for."""
    has_cameras = bool(settings.cameras)
    records_segments = has_cameras and settings.record is not None and is_a_folder(settings.record)
    has_retention = records_segments or (has_cameras and settings.clips is not None)
    needs = {
        ("record_mode", "segment"): (records_segments, "cameras that are recorded into a folder"),
        ("keep_days", "keep_gb"): (has_retention, "cameras with a --record folder or --clips"),
        ("encoder",): (settings.record is not None, "--record"),
        ("pre_roll", "post_roll"): (settings.clips is not None, "--clips"),
        ("webhook_sends",): (settings.webhook is not None, "--webhook"),
        ("web_token",): (settings.web is not None, "--web"),
        ("queue",): (settings.publishes_events, "events"),
        ("rate", "transport", "verify", "capture_size", "capture_rate"): (has_cameras, "cameras"),
    }
    if not has_cameras and any(rule.hours for rule in settings.alerts):
        log.warning("An alert rule's `hours` go by this machine's clock, and not by when a video was made.")
    for keys, (is_met, purpose) in needs.items():
        for key in keys:
            if is_met or getattr(settings, key) == RunSettings.model_fields[key].default:
                continue
            if settings.record and key in ("record_mode", "segment", "keep_days", "keep_gb"):
                raise InputError(f"{flag_for(key)} is for {purpose}.")
            log.warning(f"{flag_for(key)} has no effect here: it is for {purpose}.")
