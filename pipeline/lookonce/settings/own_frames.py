"""Defines the keywords that describe a program's own frames, to `Pipeline` and to `Tracker`."""

from pydantic import Field

from lookonce.settings.areas import Areas
from lookonce.settings.ground import GroundSetting
from lookonce.settings.names import Name
from lookonce.settings.schema import Settings
from lookonce_engines.core.settings.setting_types import SizeSetting


class OwnFrameSettings(Settings):
    """Says what a program's own frames cannot say themselves."""

    name: Name = "frames"  # the `source` of their results and events
    fps: float | None = Field(None, gt=0, le=10_000)  # for frames that come without a time


class TrackerSettings(OwnFrameSettings, Areas):
    """Adds the areas, and what `Pipeline` would know from the model and the pictures."""

    conf: float = Field(0, ge=0, le=1)  # a detection that scores no more than this only continues a track
    ground: GroundSetting | None = None
    size: SizeSetting | None = None  # of the pictures, if they are not given
