"""Works out the paths that a run's settings imply, and warns of settings that have no effect."""

import hashlib
import os
from pathlib import Path

import platformdirs

from lookonce.runtime.base.line_file import STANDARD_OUTPUT
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.settings.setting_types import flag_for
from lookonce_engines.core.text.keywords import logger_with_keywords

log = logger_with_keywords(__name__)

# A path with one of these is meant as a file, also where lookonce cannot write that kind.
_VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".ts", ".wmv", ".flv"}
_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif"}


def is_a_folder(record: Path) -> bool:
    """Say whether this value of `--record` names a folder rather than one file."""
    return record.is_dir() or record.suffix.lower() not in _VIDEO_SUFFIXES | _PICTURE_SUFFIXES


def state_folder(settings: RunSettings) -> Path:
    """Return the folder in which waiting events and open visits outlast a run."""
    return settings.queue or platformdirs.user_state_path("lookonce")


def history_path(settings: RunSettings) -> Path | None:
    """Return the file of the run's history, if it keeps one.

    The default one is named after the run's main output. So a later run finds it again, and an unrelated one does not.
    """
    if settings.history or not settings.web:
        return settings.history
    outputs = (segments_folder(settings), settings.clips, settings.events)
    owner = next((path for path in outputs if path and path != STANDARD_OUTPUT), Path.cwd())
    digest = hashlib.sha256(os.fsencode(os.path.realpath(owner))).hexdigest()[:16]
    return state_folder(settings) / f"history-{digest}.sqlite"


def segments_folder(settings: RunSettings) -> Path | None:
    """Return the folder of `--record`, unless that names one file."""
    return settings.record if settings.record and is_a_folder(settings.record) else None


def warn_of_idle_settings(settings: RunSettings) -> None:
    """Warn of each setting that has no effect in this run. Refuse a recording's setting that `--record` cannot obey."""
    has_cameras = bool(settings.cameras)
    records_segments = has_cameras and segments_folder(settings) is not None
    has_retention = records_segments or (has_cameras and settings.clips is not None)
    needs = {
        ("record_mode", "segment"): (records_segments, "cameras that are recorded into a folder"),
        ("keep_days", "keep_gb"): (has_retention, "cameras with a --record folder or --clips"),
        ("keep_clips_days", "keep_clips_gb"): (has_cameras and settings.clips is not None, "cameras with --clips"),
        ("start_time",): (len(settings.cameras) < len(settings.sources) and settings.tracks, "the events of videos"),
        ("encoder",): (settings.record is not None, "--record"),
        ("pre_roll", "post_roll"): (settings.clips is not None, "--clips"),
        ("webhook_sends",): (settings.webhook is not None, "--webhook"),
        ("web_token", "corrections"): (settings.web is not None, "--web"),
        ("queue",): (settings.publishes_events, "events"),
        ("rate", "transport", "verify", "capture_size", "capture_rate"): (has_cameras, "cameras"),
    }
    if not (has_cameras or settings.start_time) and any(rule.hours for rule in settings.alerts):
        log.warning("An alert rule's `hours` go by this machine's clock. Give --start-time for when a video was made.")
    for keys, (is_met, purpose) in needs.items():
        for key in keys:
            if is_met or getattr(settings, key) == RunSettings.model_fields[key].default:
                continue
            if settings.record and key in ("record_mode", "segment", "keep_days", "keep_gb"):
                raise InputError(f"{flag_for(key)} is for {purpose}.")
            log.warning(f"{flag_for(key)} has no effect here: it is for {purpose}.")
