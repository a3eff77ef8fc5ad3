"""Defines the keywords that describe a program's own frames, to `Pipeline` and to `Tracker`."""

from pydantic import Field

from lookonce.settings.areas import Areas
from lookonce.settings.ground import GroundSetting
from lookonce.settings.names import Name
from lookonce.settings.schema import Settings
from lookonce_engines.core.settings.setting_types import SizeSetting


class OwnFrameSettings(Settings):
    """Holds the name and the frame rate of a program's own frames, which bare arrays do not carry."""

    name: Name = "frames"  # the `source` of their results and events
    fps: float | None = Field(None, gt=0, le=10_000)  # for frames that come without a time


class TrackerSettings(OwnFrameSettings, Areas):
    """Holds the keywords of `Tracker`: the areas, and what `Pipeline` would learn from the model and the pictures."""

    conf: float = Field(0, ge=0, le=1)  # a detection that scores no more than this only continues a track
    ground: GroundSetting | None = None
    size: SizeSetting | None = None  # of the pictures, if they are not given
