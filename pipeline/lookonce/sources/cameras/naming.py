"""Gives each camera of a run a name of its own, also those that the user has not named."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lookonce.settings.camera import CameraSettings
from lookonce.settings.names import MAX_NAME, for_a_file, not_a_device
from lookonce_engines.core.errors import InputError


class CameraNames(NamedTuple):
    """Holds the two names of one camera."""

    name: str  # in results, events and messages
    file_name: str  # of the folder of its recordings and clips


def camera_names(entries: Sequence[CameraSettings]) -> list[CameraNames]:
    """Return the names of each camera. No two are the same, even on a disk that ignores case."""
    uses = Counter(entry.name.casefold() for entry in entries if entry.name)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise InputError(f"Two cameras are named '{repeated[0]}'. Give each its own name.")
    taken = set(uses)
    all_names = []
    for entry in entries:
        if entry.name:
            names = CameraNames(entry.name, for_a_file(entry.name))
        else:
            names = _names_from_address(entry.address.shown, taken)
            taken.add(names.file_name.casefold())
        all_names.append(names)
    return all_names


def _names_from_address(shown: str, taken: set[str]) -> CameraNames:
    """Name a camera after its address, with a number if that name is taken."""
    description = f"webcam {shown}" if shown.isdecimal() else shown.rpartition("://")[2]
    words = re.findall(r"\w+(?:\.\w+)*", description)
    file_name = not_a_device("-".join(words)[-MAX_NAME:])  # the end of an address is what tells cameras apart
    names = CameraNames(shown, file_name)
    number = 1
    while names.file_name.casefold() in taken:
        number += 1
        names = CameraNames(f"{shown} ({number})", f"{file_name}-{number}")
    return names
