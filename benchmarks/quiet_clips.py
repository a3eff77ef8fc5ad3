"""Makes the clips for quiet.py: an empty scene with sensor noise at 25 FPS, to which someone comes now and then."""

import random
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.scoring import DATA

ROOM = DATA / "videos/one-by-one-person-detection.mp4"
CAMPUS = DATA / "videos/vtest.avi"
RATE = 25
VISIT_STARTS = 61  # seconds into the quiet clip
_ONE_VISIT = "tpad=start_duration=59:start_mode=clone:stop_duration=45:stop_mode=clone"
_X264 = "-c:v libx264 -sc_threshold 0"
_X265 = "-c:v libx265 -x265-params keyint=50:min-keyint=50:scenecut=0:log-level=none"
_USUAL = f"{_X264} -preset veryfast -g 50 -bf 0"
# The strength of the noise, and the encoder's options.
ENCODINGS = {
    "h264": (4, f"{_USUAL} -crf 23"),
    "h264-b-frames": (6, f"{_X264} -preset veryfast -g 100 -bf 2 -b_strategy 0 -crf 27"),
    "h264-baseline": (2, f"{_X264} -preset superfast -profile:v baseline -slices 4 -g 50 -crf 25"),
    "h265": (3, f"{_X265} -preset ultrafast -crf 26"),
}
_WAYS = ("glides", "emerges", "stands")
_VISITORS = 6
_SECONDS_APART = 12  # which is enough for the scene to become quiet again
_HEIGHT = 40
_PATH_WIDTH = 80


class Visitor(NamedTuple):
    """Describes a figure that is in view for one second between two keyframes."""

    way: str
    first_frame: int
    left: int
    top: int
    step: float  # pixels a frame

    @property
    def time(self):
        """Return the second at which it comes."""
        return self.first_frame / RATE


def quiet_clip(folder, width=1920, is_constant=False, seconds=120):
    """Return a clip with a keyframe every 2 s, in which one person comes at 61 s and has gone at 75 s."""
    path = folder / f"quiet-{width}-{'cbr' if is_constant else 'vbr'}.mp4"
    height = width * 9 // 16
    kbit = width * height // 500
    variable = f"-crf 23 -maxrate {kbit}k -bufsize {2 * kbit}k"
    constant = f"-b:v {kbit}k -minrate {kbit}k -maxrate {kbit}k -bufsize {kbit}k"
    if not path.exists():
        filters = f"{_ONE_VISIT},scale={width}:{height},fps={RATE},noise=alls=4:allf=t"
        options = f"-t {seconds} {_USUAL} {constant if is_constant else variable}"
        subprocess.run(_ffmpeg(["-ss", "4", "-t", "17", "-i", ROOM], filters, options, path), check=True)
    return path


def campus_clip(folder):
    """Return a 1080p clip on which no constant was chosen: a lawn and a road, with people on them from 40 s to 54 s.

    It has less noise than the room, more detail, and a keyframe every 3 s.
    """
    path = folder / "campus.mp4"
    if not path.exists():
        # The median of frames that lie far apart shows nobody.
        empty = "framestep=30,tmedian=radius=10,trim=end_frame=1,loop=-1:1,setpts=N/10/TB"
        visit = "trim=duration=14,setpts=PTS+40/TB"
        filters = (
            f"crop=768:432:0:60,split[a][b];[a]{empty}[empty];[b]{visit}[visit];[empty][visit]overlay=eof_action=pass,"
            f"scale=1920:1080,fps={RATE},noise=alls=3:allf=t"
        )
        options = f"-t 120 {_X264} -preset veryfast -g 75 -bf 0 -crf 24"
        subprocess.run(_ffmpeg(["-i", CAMPUS], filters, options, path), check=True)
    return path


def visitors_clip(folder, encoding):
    """Return a 1080p clip and its visitors, who are 40 pixels tall. Rigid figures add fewer bytes than walkers do."""
    path = folder / f"visitors-{encoding}.mp4"
    chance = random.Random(encoding)
    visitors = [
        Visitor(
            _WAYS[number % len(_WAYS)],
            (number + 1) * _SECONDS_APART * RATE + chance.randrange(1, RATE),
            chance.randrange(100, 1800),
            chance.randrange(200, 960),
            chance.uniform(0.8, 2),
        )
        for number in range(_VISITORS)
    ]
    if not path.exists():
        noise, options = ENCODINGS[encoding]
        inputs = f"-f rawvideo -pix_fmt yuv420p -s 1920x1080 -r {RATE} -i -".split()
        command = _ffmpeg(inputs, f"noise=alls={noise}:allf=t", options, path)
        with subprocess.Popen(command, stdin=subprocess.PIPE) as encoder:
            for planes in _frames_with(visitors):
                encoder.stdin.write(planes.data)
    return path, visitors


def _ffmpeg(inputs, filters, options, path):
    return ["ffmpeg", "-v", "error", *inputs, "-an", "-vf", filters, *options.split(), "-pix_fmt", "yuv420p", path]


def _frames_with(visitors):
    """Yield the room's frames in YUV, until a few seconds after the last visitor."""
    room, figure = _room_and_figure()
    empty = cv2.cvtColor(room, cv2.COLOR_BGR2YUV_I420)
    for index in range(visitors[-1].first_frame + 4 * RATE):
        visitor = next((each for each in visitors if 0 <= index - each.first_frame < RATE), None)
        if visitor is None:
            yield empty
            continue
        travelled = 0 if visitor.way == "stands" else visitor.step * (index - visitor.first_frame)
        hidden = figure.shape[1] if visitor.way == "emerges" else 0  # as if behind a door
        moved = cv2.warpAffine(figure, np.array([[1.0, 0, travelled - hidden], [0, 1, 0]]), (_PATH_WIDTH, _HEIGHT))
        alpha = moved[..., 3:] / 255
        picture = room.copy()
        place = picture[visitor.top : visitor.top + _HEIGHT, visitor.left : visitor.left + _PATH_WIDTH]
        place[:] = (place * (1 - alpha) + moved[..., :3] * alpha).round()
        yield cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)


def _room_and_figure():
    """Return the empty room at 1080p as BGR, and a person cut out of it as BGRA."""
    with av.open(ROOM) as container:
        room, visited = (each.to_ndarray(format="bgr24") for each in container.decode() if each.time in (4, 10))
    is_person = cv2.absdiff(room, visited).max(axis=2) > 40
    alpha = cv2.morphologyEx(255 * is_person.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9)))
    person = np.dstack([visited, alpha])[12:395, 380:515]
    scale = _HEIGHT / len(person)
    return cv2.resize(room, (1920, 1080)), cv2.resize(person, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
