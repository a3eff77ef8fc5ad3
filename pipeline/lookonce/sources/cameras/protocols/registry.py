"""Says which feed reads which kind of address.

A new protocol is a file in this folder, a line here, and a line in `CAMERA_SCHEMES` in `settings/addresses.py`.
"""

from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.protocols.base import Feed
from lookonce.sources.cameras.protocols.http import HttpFeed
from lookonce.sources.cameras.protocols.lavfi import LavfiFeed
from lookonce.sources.cameras.protocols.replay import ReplayFeed
from lookonce.sources.cameras.protocols.rtmp import RtmpFeed
from lookonce.sources.cameras.protocols.rtsp import RtspFeed
from lookonce.sources.cameras.protocols.srt import SrtFeed
from lookonce.sources.cameras.protocols.webcam import WebcamFeed

FEEDS: dict[str, type[Feed]] = {
    "rtsp": RtspFeed,
    "http": HttpFeed,
    "rtmp": RtmpFeed,
    "srt": SrtFeed,
    "webcam": WebcamFeed,
    "lavfi": LavfiFeed,
    "replay": ReplayFeed,
}


def feed_for(settings: CameraSettings) -> Feed:
    """Return a feed for the camera's address. It has not connected yet."""
    return FEEDS[settings.address.kind](settings)
