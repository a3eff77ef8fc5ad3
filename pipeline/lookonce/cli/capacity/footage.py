"""Gets the footage that simulated cameras replay: a given video, or a few seconds of a real camera."""

from pathlib import Path
from typing import Any, NamedTuple

import av

from lookonce.cli.capacity.rtsp_server import AddressOf
from lookonce.pipeline import Pipeline
from lookonce.settings.areas import Areas
from lookonce.settings.camera import CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce.sources.files.base import FileSource
from lookonce.sources.files.finding import find_sources
from lookonce.sources.files.video import open_video
from lookonce_engines.core.errors import InputError

_SAMPLE_SECONDS = 10
_SLOWEST_START_SECONDS = 60
_USUAL_FRAME_RATE = 25  # for a video that states none
_GOLDEN_RATIO = 1.618034  # the fractions of its multiples are evenly spread, however many are taken
# These settings of a camera change what it costs.
_KEPT_SETTINGS = {"model", "rate", "conf", "iou", "classes", "look_closer", "blur", *Areas.model_fields}


class Footage(NamedTuple):
    """Describes the videos that stand in for a camera's streams."""

    videos: dict[str, Path]  # by the camera's setting: `url`, and perhaps `detect_url`
    seconds: float
    rate: float  # results a second that such a camera should get
    camera_settings: dict[str, Any]

    def camera(self, number: int, count: int, address_of: AddressOf, spread: float = 0) -> CameraSettings:
        """Return the settings of simulated camera `number` of `count`.

        Each starts at another place, so that together they show the whole video, and are not all busy at once. Their
        beginnings are spread over `spread` seconds, since real cameras do not send their keyframes at the same moment.
        """
        start = self.seconds * number / count
        delay = spread * (number * _GOLDEN_RATIO % 1)
        addresses = {key: address_of(video, start, delay) for key, video in self.videos.items()}
        own = {"name": str(number), "start": start, "transport": "tcp"}
        return CameraSettings.model_validate(addresses | own | self.camera_settings)


def footage_of(source: str | CameraSettings, settings: RunSettings, folder: Path) -> Footage:
    """Return the footage of a source. A camera is recorded into `folder`, since it would not serve many connections."""
    if isinstance(source, str):
        videos = {"url": _find_video(source)}
        camera_settings = {}
    else:
        streams = {"url": source.model_copy(update={"detect_url": None}), "detect_url": source.sub_stream}
        videos = {key: _sample(stream, settings, folder / key) for key, stream in streams.items() if stream}
        camera_settings = {key: getattr(source, key) for key in source.model_fields_set & _KEPT_SETTINGS}
    for video in videos.values():  # the last is the one that gives the results
        with open_video(video.origins[0]) as container:
            if not container.streams.video:
                raise InputError(f"{video} has no video in it.")
            frame_rate = float(container.streams.video[0].average_rate or _USUAL_FRAME_RATE)
            seconds = (container.duration or 0) / av.time_base
    # With --adaptive, every frame gets a result.
    max_rate = None if settings.adaptive else camera_settings.get("rate", settings.rate)
    paths = {key: video.origins[0].path for key, video in videos.items()}
    return Footage(paths, seconds, min(max_rate or frame_rate, frame_rate), camera_settings)


def _find_video(name: str) -> FileSource:
    first, *others = find_sources([name])
    if others or not first.is_video_file:
        raise InputError(f"--cameras needs a camera or one video, and {name} is neither.")
    return first


def _sample(camera: CameraSettings, settings: RunSettings, folder: Path) -> FileSource:
    """Return the file that a stream replays, or else record a few seconds of the stream."""
    if camera.address.kind == "replay":
        return _find_video(str(Path(camera.address.target).expanduser()))
    changes = {
        "sources": (camera.model_copy(update={"blur": None}),),  # the trials must decode the camera's own video
        "record": folder,
        "record_mode": "copy",
        "duration": _SAMPLE_SECONDS + _SLOWEST_START_SECONDS,
        "clips": None,
        "rate": None,
    }
    with Pipeline(settings.model_copy(update=changes)) as pipeline:
        first_time = None
        for result in pipeline:
            if first_time is None:
                first_time = result.time
            if result.time - first_time >= _SAMPLE_SECONDS:
                break
    largest_segment = max(folder.glob("*/*.mp4"), key=lambda path: path.stat().st_size)
    return _find_video(str(largest_segment))
