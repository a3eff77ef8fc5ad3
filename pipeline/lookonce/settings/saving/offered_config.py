"""Writes a config for a run that was started without one, so that the zones drawn on its page outlast it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, SecretStr

from lookonce.settings.addresses import DEMO, Address
from lookonce.settings.alerts import DailySpan
from lookonce.settings.areas import Areas
from lookonce.settings.camera import CameraSettings
from lookonce.settings.saving.areas import area_values
from lookonce.settings.saving.yaml_text import as_yaml
from lookonce.settings.schema import RunSettings
from lookonce.settings.web import Listening

_HEADING = """\
# The settings and zones of a run of lookonce. Start the next one with
#     lookonce run --config lookonce.yaml
# and its page saves zones here.
"""


def offered_config(settings: RunSettings, camera_names: Sequence[str]) -> str:
    """Return the settings as the text of a config. Whatever may be secret is left to an environment variable.

    Visitors of the page get this text, so it holds nothing of an address but what the page shows anyway.
    """
    variables: list[str] = []
    names = iter(camera_names)
    sources: list[Any] = []
    for number, source in enumerate(settings.sources, start=1):
        if isinstance(source, str):
            sources.append(source if source == DEMO else str(Path(source).absolute()))
        else:
            sources.append(_camera_values(source.starting_from(Path.cwd()), next(names), f"CAMERA_{number}", variables))
    values = {"sources": sources, **dict(_given_values(settings, "LOOKONCE", variables, leave_out=["sources", "step"]))}
    needs = (
        "# Passwords are left out. Set these environment variables, or write their values in:\n" if variables else ""
    )
    return _HEADING + needs + "".join(f"#     {variable}\n" for variable in variables) + f"\n{as_yaml(values)}\n"


def _camera_values(camera: CameraSettings, name: str, prefix: str, variables: list[str]) -> dict[str, Any]:
    values = dict(_given_values(camera, prefix, variables, leave_out=["url", "user", "password"]))
    address = camera.address
    if address.kind in ("replay", "webcam") or address.shown == address.target:
        return {"url": address.shown, **values}
    if re.sub(r"//[^/?#]*@", "//", address.target, count=1) == address.shown:  # only its login is hidden
        variables += [f"{prefix}_USER: the login of {name}", f"{prefix}_PASSWORD"]
        return {"url": address.shown, **values, "user": f"${{{prefix}_USER}}", "password": f"${{{prefix}_PASSWORD}}"}
    variables.append(f"{prefix}_URL: the whole address of {name}")
    return {"url": f"${{{prefix}_URL}}", **values}


def _given_values(
    settings: BaseModel, prefix: str, variables: list[str], leave_out: Sequence[str]
) -> Iterator[tuple[str, Any]]:
    """Yield each setting that was given, as a config would have it. Add to `variables` those that stand for secrets."""
    for key in type(settings).model_fields:
        value = getattr(settings, key)
        if key in leave_out or key not in settings.model_fields_set:
            continue
        if isinstance(value, SecretStr | Address):
            variables.append(f"{prefix}_{key.upper()}")
            yield key, f"${{{variables[-1]}}}"
        elif key in Areas.model_fields and isinstance(settings, Areas):
            yield key, area_values(settings)[key]
        else:
            yield key, _plain(key, value)


def _plain(key: str, value: Any) -> Any:
    if isinstance(value, Path):
        is_a_name = str(value) == "-" or (key == "model" and not value.exists())
        return str(value if is_a_name else value.absolute()).replace("${", "$${")
    if isinstance(value, Listening):
        return value.port if value.host == "127.0.0.1" else f"[{value.host}]:{value.port}"
    if isinstance(value, DailySpan):
        return "-".join(f"{minutes // 60:02}:{minutes % 60:02}" for minutes in value)
    if isinstance(value, BaseModel):
        return dict(_given_values(value, "", [], leave_out=()))
    if type(value) is tuple:
        return [_plain(key, item) for item in value]
    if value is None:
        return False
    return value if isinstance(value, bool | int | float) else str(value)
