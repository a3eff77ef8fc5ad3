"""Defines what the web server needs from the run or the cluster that it shows."""

from collections.abc import Collection, Sequence
from typing import Any, Protocol

from lookonce.runtime.base.health import HealthReport
from lookonce.settings.areas import Areas
from lookonce.settings.camera import CameraOptions


class View(Protocol):
    """Answers the web server, which calls these methods on threads of its own."""

    def sources(self) -> dict[str, dict[str, Any]]:
        """Return each source's `state`, its counts `results` and `inferred`, and its `idle` seconds since a result."""

    def health(self) -> list[HealthReport]:
        """Return the health of every camera, output, receiver and disk."""

    def previews(self, names: Collection[str]) -> dict[str, bytes]:
        """Return a JPEG of the newest result of each of these sources that has one."""

    def still(self, name: str, with_boxes: bool) -> bytes:
        """Return a large JPEG of a source's newest result, or empty bytes if it has none."""


class CameraConfig(Protocol):
    """Lets the web server read and change the cameras' areas. A change that cannot be made raises `InputError`."""

    problem: str | None  # why the config file's latest edit is not, or not wholly, in effect

    def has_camera(self, name: str) -> bool:
        """Say whether the source of this name is a camera. Only a camera's areas can change while it runs."""

    def options_of(self, name: str) -> CameraOptions:
        """Return the settings of a source, among them its zones, lines and masks."""

    def class_names(self, name: str) -> Sequence[str]:
        """Return the classes of a source's model."""

    def file_for(self, name: str) -> str | None:
        """Return the name of the config file in which a camera's areas are saved, if there is one."""

    def check_areas(self, name: str, areas: Areas) -> None:
        """Raise `InputError` if a run could not start with these areas for this source."""

    def catch_up(self) -> None:
        """Take in an edit of the config file now."""

    def set_areas(self, name: str, areas: Areas) -> None:
        """Put a camera's new areas into effect, and save them if it has a config file."""

    def offered_config(self) -> str:
        """Return the text of a config with the run's settings and areas, and without its secrets."""
