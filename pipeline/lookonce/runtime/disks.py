"""Watches the disks that a run writes to."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from lookonce.runtime.base.health import Component, Health

_FULL_BYTES = 100_000  # too little for a second of video


class Disks:
    """Reports in the run's health whether each file system that the run writes to is full, read-only or unreachable.

    What is lost on a full disk is counted by the outputs, and not here.
    """

    def __init__(self, paths: Iterable[Path], health: Health) -> None:
        self._paths = [path.absolute() for path in paths]
        self._health = health
        self._components: dict[Path, Component] = {}  # by mount point

    def check(self) -> None:
        """Check each disk's free space. The mount points are looked up each time, since a disk can be mounted late."""
        mount_points: dict[Path, list[Path]] = {}
        for path in self._paths:
            mount_points.setdefault(_mount_point(path), []).append(path)
        for gone in self._components.keys() - mount_points:
            self._health.remove(self._components.pop(gone))
        for mount_point, paths in mount_points.items():
            if mount_point not in self._components:
                self._components[mount_point] = Component("disk", f"The disk at {mount_point}")
                self._health.add(self._components[mount_point])
            _check_room(mount_point, paths, self._components[mount_point])


def _mount_point(path: Path) -> Path:
    real = Path(os.path.realpath(path))
    return next((folder for folder in (real, *real.parents) if os.path.ismount(folder)), Path(real.anchor))


def _check_room(mount_point: Path, paths: Iterable[Path], component: Component) -> None:
    try:
        usage = shutil.disk_usage(mount_point)
    except OSError as error:
        component.fail(str(error.strerror), "unreachable")
        return
    if usage.total and usage.free < _FULL_BYTES:  # a file system of devices, such as /proc, has no size
        component.fail("it has no room left", "full")
    elif closed := next((path for path in paths if os.path.isdir(path) and not os.access(path, os.W_OK)), None):  # noqa: PTH112
        component.fail(f"{closed} cannot be written", "read-only")  # an output would notice only at its next file
    else:
        component.recover()
