"""Videos of a scene that is still for a long time, as a camera would encode them."""

import numpy as np

from support.videos import scene, write_video

RATE = 10
GOP = 10
_X264 = f"keyint={GOP}:min-keyint={GOP}:scenecut=0:b-adapt=0"
_X265 = f"keyint={GOP}:min-keyint={GOP}:scenecut=0:b-adapt=0:log-level=none:pools=none"
# The codec and its options for each way of arranging frames.
STRUCTURES = {
    "h264": ("libx264", {"x264-params": f"{_X264}:bframes=0"}),
    "h264 B-frames": ("libx264", {"x264-params": f"{_X264}:bframes=3"}),
    "h264 open GOP": ("libx264", {"x264-params": f"{_X264}:bframes=3:open-gop=1"}),
    "h264 open GOP, one B-frame": ("libx264", {"x264-params": f"{_X264}:bframes=1:open-gop=1"}),
    "h265": ("libx265", {"x265-params": f"{_X265}:bframes=0:open-gop=0", "preset": "ultrafast"}),
    "h265 open GOP": ("libx265", {"x265-params": f"{_X265}:bframes=3:open-gop=1", "preset": "ultrafast"}),
}


def empty_room(width=320, height=240):
    """Return the scene without its patches."""
    return np.full_like(scene(width, height), 110)


def noisy_rooms(count, width=320, height=240):
    """Return so many pictures of the empty room, each with a sensor's noise."""
    noise = np.random.default_rng(0).normal(0, 2, (count, height, width, 1))
    return list((empty_room(width, height) + noise).astype(np.uint8))


def quiet_video(path, seconds, visits=(), structure="h264", size=(320, 240), **more):
    """Write the empty room, in which the scene's patches stand during each (start, end) of `visits`."""
    room = empty_room(*size)
    visited = scene(*size)
    times = np.arange(round(seconds * RATE)) / RATE + 0.001
    pictures = [visited if any(start <= time < end for start, end in visits) else room for time in times]
    return write_camera_video(path, pictures, structure, **more)


def write_camera_video(path, pictures, structure="h264", **more):
    """Write pictures with a keyframe each second. Further keywords are options of the encoder."""
    codec, options = STRUCTURES[structure]
    return write_video(path, pictures, codec=codec, rate=RATE, codec_options={"preset": "veryfast", **options, **more})
