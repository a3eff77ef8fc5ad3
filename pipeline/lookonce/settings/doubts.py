"""Warns of settings that are valid, but will hardly do what the user meant."""

from lookonce.settings.output_paths import segments_folder
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.settings.setting_types import flag_for
from lookonce_engines.core.text.keywords import logger_with_keywords

log = logger_with_keywords(__name__)


def warn_of_doubtful_settings(settings: RunSettings) -> None:
    """Warn of settings that have no effect in this run, and of zones whose corners are out of order.

    Raises `InputError` for a recording's setting that `--record` cannot obey.
    """
    _warn_of_idle_settings(settings)
    twisted = (zone.name for options in settings.options_in_use for zone in options.zones if zone.crosses_itself)
    for name in dict.fromkeys(twisted):
        log.warning(f"The edges of the zone '{name}' cross each other. Give its corners in their order around it.")


def _warn_of_idle_settings(settings: RunSettings) -> None:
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
