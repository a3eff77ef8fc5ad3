"""Declares the settings of `lookonce learn`."""

from pathlib import Path

from lookonce.settings.camera import CameraSettings
from lookonce.settings.schema import ModelSettings
from lookonce.settings.secrets import secret_setting
from lookonce.settings.sources import Sources
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.settings.setting_types import SizeSetting, UserPath, setting
from lookonce_engines.models.zoo import builtin


class LearnSettings(ModelSettings):
    """Says what footage a model learns from, who labels it, and how long that may take."""

    sources: Sources = secret_setting(
        "SOURCE", "One camera's videos, pictures or folders, oldest first, or its address.", ()
    )
    out: UserPath = setting(..., "FOLDER", "Where best.onnx, the labelled frames and the report go.")
    model: UserPath = setting(
        Path(builtin.NAME), "NAME|FILE", "The model to start from: a zoo name or a .weights file."
    )
    teacher: UserPath = setting(Path("detr-resnet50"), "NAME|FILE", "The slow, accurate model that labels the frames.")
    minutes: float = setting(10, "N", "The most time to take. Fewer frames and steps are fitted into it.", gt=0)
    watch: float | None = setting(
        None, "MINUTES", "Watch a live camera for so long, before --minutes begin. Default: 30% of them.", gt=0
    )
    pictures: int = setting(100, "N", "How many frames the teacher labels.", ge=20, le=1000)
    steps: int = setting(1400, "N", "How many training steps to take.", ge=1, le=100_000)
    size: SizeSetting | None = setting(
        None, "416|416x256", "The learned model's input. Default: the smallest that keeps the accuracy."
    )
    labels_only: bool = setting(False, "", "Stop after labelling.")
    overwrite: bool = setting(False, "", "Replace outputs in --out that `learn` did not write.")

    @property
    def cameras(self) -> list[CameraSettings]:
        """Return the sources that are cameras."""
        return [source for source in self.sources if isinstance(source, CameraSettings)]

    def check(self) -> None:
        """Refuse several cameras."""
        if len(self.cameras) > 1:
            raise InputError(f"A model learns one camera, and there are {len(self.cameras)}. Run `learn` for each.")
