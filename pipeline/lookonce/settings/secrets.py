"""Marks the settings whose values may hold a password or a token, so that no message repeats them."""

from typing import Any

from pydantic.fields import FieldInfo

from lookonce_engines.core.settings.setting_types import setting


def secret_setting(placeholder: str, description: str, default: Any = None) -> Any:
    """Declare a setting whose value is never shown."""
    return setting(default, placeholder, description, repr=False)


def is_secret(field: FieldInfo) -> bool:
    """Say whether a setting was declared with `secret_setting`."""
    return not field.repr
