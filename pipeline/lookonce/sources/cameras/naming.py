"""Gives each camera of a run a name of its own, also those that the user has not named."""

import re
from collections import Counter
from collections.abc import Sequence

from lookonce.settings.camera import CameraSettings
from lookonce.settings.names import for_a_file, not_a_device
from lookonce_engines.core.errors import InputError


def camera_names(entries: Sequence[CameraSettings]) -> list[tuple[str, str]]:
    """For each a name for results and another for files, neither of which any other has."""
    uses = Counter(entry.name.casefold() for entry in entries if entry.name)
    if repeated := [name for name, count in uses.items() if count > 1]:
        raise InputError(f"Two cameras are named '{repeated[0]}'. Give each its own name.")
    names = []
    for entry in entries:
        name, file_name = entry.name or "", for_a_file(entry.name or "")
        if not name:
            shown = entry.address.shown
            words = re.findall(r"\w+(?:\.\w+)*", f"webcam {shown}" if shown.isdecimal() else shown.rpartition("://")[2])
            name, file_name, number = shown, (plain := not_a_device("-".join(words)[-50:])), 1
            while file_name.casefold() in uses:
                number += 1
                name, file_name = f"{shown} ({number})", f"{plain}-{number}"
            uses[file_name.casefold()] = 1
        names.append((name, file_name))
    return names
