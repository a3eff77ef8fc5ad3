"""The jobs of `breadth.py` on a fixed camera's scene: streams, tiles, `--adaptive`, and labelling for `learn`."""

import contextlib
import operator
import sys
import time
from functools import partial

import inputs
from compare import DATA, ROOT
from interfaces import FASTEST, LOOKONCE, PEER, by_command, by_web, each_interface, ms_a_frame, report, seconds

sys.path.append(str(ROOT / "tests"))
from support import rig

_CAMERA_SECONDS = 10
_TEACHER = "detr-resnet50"


@contextlib.contextmanager
def _streams(scratch, clip, count):
    """Yield the addresses of so many RTSP cameras on loopback, which all play the clip."""
    with contextlib.closing(rig.Server(scratch, DATA.parent / "mediamtx.yml")) as server:
        urls = [server.publish(clip, f"camera{n}") for n in range(count)]
        time.sleep(1 + count / 10)
        yield urls


def _by_peer(job, urls):
    return report(*PEER, job, *inputs.raw_heads(FASTEST), _CAMERA_SECONDS, *urls)


def cameras(scratch, count):
    """Measure the CPU time for each result of RTSP cameras."""
    cost = operator.itemgetter("cpu_ms_per_frame")
    with _streams(scratch, inputs.camera(), count) as urls:
        ours = each_interface(cost, sources=urls, model=FASTEST, duration=_CAMERA_SECONDS)
        return cost(_by_peer("cameras", urls)), *ours


def watched_camera(scratch):
    """Measure the same for one camera with a viewer, beside a peer that also tracks and makes previews."""
    cost = operator.itemgetter("cpu_ms_per_frame")
    with _streams(scratch, inputs.camera(), 1) as urls:
        by_command(sources=urls, model=FASTEST, frames=1)  # builds the engine
        ours = by_web(sources=urls, model=FASTEST, duration=_CAMERA_SECONDS)
        return cost(_by_peer("watched_camera", urls)), None, None, cost(ours)


def quiet_cameras(scratch, count):
    """Measure the cores that 1080p cameras of an empty room take."""
    cost = operator.itemgetter("cpu_cores")
    with _streams(scratch, inputs.quiet(1920), count) as urls:
        ours = each_interface(cost, sources=urls, model=FASTEST, adaptive=True, duration=_CAMERA_SECONDS)
        return cost(_by_peer("quiet_cameras", urls)), *ours


def video(_, clip, peer, **settings):
    """Measure the milliseconds for each frame of a video."""
    ours = each_interface(ms_a_frame, sources=[clip()], model=FASTEST, **settings)
    return ms_a_frame(report(*PEER, peer, *inputs.raw_heads(FASTEST), clip())), *ours


def labelling(scratch, pictures):
    """Time a whole process that finds and labels so many frames. The floor is the teacher alone on as many."""
    footage = DATA / "videos/vtest.avi"
    for model in ("builtin", _TEACHER):  # builds the engines
        by_command(sources=[footage], model=model, frames=1)
    ours = seconds(*LOOKONCE, "learn", footage, "--out", scratch / "learned", "--labels-only", "--pictures", pictures)
    return seconds(*PEER, "labelling", _TEACHER, footage, pictures), ours


_TILES = partial(video, peer="tiling", tiles=True)
_ADAPTIVE = partial(video, peer="gating", adaptive=True)
JOBS = {
    "camera": ("1 camera; ms of CPU a result", partial(cameras, count=1)),
    "camera-watched": ("The same, and the peer tracks and makes previews", watched_camera),
    "cameras": ("32 cameras", partial(cameras, count=32)),
    "tiles": ("540p in 8 tiles; ms a frame", partial(_TILES, clip=lambda: DATA / "videos/highway-540p.mp4")),
    "tiles-4k": ("4K in 135 tiles", partial(_TILES, clip=inputs.few_large)),
    "quiet": ("A quiet room at 360p, `--adaptive`", partial(_ADAPTIVE, clip=partial(inputs.quiet, 640))),
    "quiet-1080p": ("The same at 1080p", partial(_ADAPTIVE, clip=partial(inputs.quiet, 1920))),
    "quiet-camera": ("1 quiet camera at 1080p; cores", partial(quiet_cameras, count=1)),
    "quiet-cameras": ("10 of them", partial(quiet_cameras, count=10)),
    "labels": ("`learn --labels-only`, 20 pictures; s", partial(labelling, pictures=20)),
    "labels-200": ("The same, 200 pictures", partial(labelling, pictures=200)),
}
