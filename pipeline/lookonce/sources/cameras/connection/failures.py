"""Says why a connection failed, in words that follow "NAME is down:" and that never hold the camera's address."""

import av

from lookonce.settings.addresses import may_hold_a_secret
from lookonce_engines.core.errors import InputError


class CameraDown(Exception):
    """Says why a camera gives no pictures. Its text follows "NAME is down:" in the log."""


class CameraRefuses(CameraDown):
    """Says that a camera rejects the login, so that it is tried only seldom."""


_REASONS = {
    av.error.HTTPNotFoundError: "it has no stream at this path",
    av.error.InvalidDataError: "it does not answer with video",
    av.error.HTTPForbiddenError: "it refuses the user or the password",
    # FFmpeg sends no login at all if the last Digest challenge names another algorithm than MD5.
    av.error.HTTPUnauthorizedError: (
        "it refuses the user or the password, or it asks for Digest login with SHA-256, which FFmpeg cannot give. "
        "In that case, set the camera's digest algorithm to MD5 alone"
    ),
}
_REFUSALS = (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError, CameraRefuses)


def is_a_refusal(error: Exception) -> bool:
    """Say whether the camera has rejected the login."""
    return isinstance(error, _REFUSALS)


def failure_reason(error: Exception, checks_certificate: bool) -> str:
    """Put the error of a connection into words. The error's own text is used only if it cannot hold an address."""
    if isinstance(error, CameraDown | InputError):
        return str(error).rstrip(".")
    if not isinstance(error, av.FFmpegError):
        reason = f"reading it raised {type(error).__name__}"
        may_show_text = str(error) and not may_hold_a_secret(str(error))
        return f"{reason}: {error}" if may_show_text else reason
    reason = _REASONS.get(type(error)) or str(error.strerror).lower()
    if checks_certificate and reason == "input/output error":  # FFmpeg says no more about a failed check
        return f"{reason}. If it signs its own certificate, set `verify: false`"
    return reason
