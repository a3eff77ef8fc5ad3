"""How many true heads `--blur person` covers, how much of the picture it takes for that, and what it costs.

python benchmarks/blur.py [heads] [camera] [speed] [crowd] [KEY=VALUE]... [--model NAME] [--keep FOLDER]

If no trial is named, it runs `heads`. KEY=VALUE is a keyword of `Pipeline`, such as adaptive=true.
With blur=null, it shows that the encoder alone covers nothing.

Coverage is read from the pixels of the recorded video, beside those of the source. Each scene is recorded with nothing
reported, so that nothing is drawn. A place counts as blurred if it has lost most of its detail. Places that have none
to lose, such as a white wall, are not counted either way. A head is the middle half of the top seventh of a published
box, and is covered if nine tenths of it are blurred.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
import yaml

from lookonce import Pipeline
from lookonce.analytics.blur.timeline import BlurTimeline
from lookonce.media.frames import NO_FILE, BlurTargets, Frame, Origin
from lookonce.media.source import Source
from lookonce.media.yuv import ColourSpace, Orientation, YuvPicture

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from support.scoring import CAMPUS, PETS, SHOP, true_people

SCENES = {"PETS": PETS, "shop": SHOP, "campus": CAMPUS}
NOTHING_REPORTED = {"conf": 1}
_WIDTH = 768  # at most, at which detail is measured
_LEAST_DETAIL = 5.0  # levels of grey; the encoder's own noise of up to 1.7 would pass for the rest of any less
_DETAIL_LEFT = 0.35  # at most, in a blurred place
_COVERED_SHARE = 0.9


def greys(video):
    """Yield the time and the brightness of each frame, no wider than `_WIDTH`."""
    with av.open(str(video)) as container:
        for frame in container.decode(video=0):
            grey = frame.to_ndarray(format="yuv420p")[: frame.height]
            scale = min(1, _WIDTH / frame.width)
            yield frame.time, cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def detail_of(grey):
    """Return how far the pixels around each place lie from their local mean."""
    pixels = grey.astype(np.float32)
    return cv2.blur(cv2.absdiff(pixels, cv2.blur(pixels, (5, 5))), (3, 3))


def coverage(scene, pairs):
    """Describe the coverage in frames that are given as (number, unblurred grey, recorded grey)."""
    truth = true_people(scene)
    covered = []
    shares = []
    true_shares = []
    for number, plain, recorded in pairs:
        detail = detail_of(plain)
        has_detail = detail > _LEAST_DETAIL
        is_blurred = has_detail & (detail_of(recorded) < _DETAIL_LEFT * detail)
        shares.append(is_blurred.sum() / has_detail.sum())
        people = truth[number]
        is_a_person = np.zeros_like(has_detail)
        for left, top, right, bottom in people.boxes[people.counts] * plain.shape[1] / scene.size[0]:
            is_a_person[round(top) : round(bottom), round(left) : round(right)] = True
            quarter = (right - left) / 4
            head = np.s_[int(top) : int(top + (bottom - top) / 7) + 1, int(left + quarter) : int(right - quarter) + 1]
            if has_detail[head].any():
                covered.append(is_blurred[head].sum() >= _COVERED_SHARE * has_detail[head].sum())
        true_shares.append((is_a_person & has_detail).sum() / has_detail.sum())
    return (
        f"{np.mean(covered):.2%} of {len(covered)} heads; {np.mean(shares):.0%} of the picture is blurred, "
        f"and the true boxes take {np.mean(true_shares):.0%}"
    )


def record(source, target, **settings):
    """Record a source with nothing drawn on it, and return the run's figures."""
    pipeline = Pipeline(source, record=target, overwrite=True, **{**NOTHING_REPORTED, **settings})
    for _ in pipeline:
        pass
    return pipeline.stats


def heads(folder, settings):
    """Measure the coverage in the recording of each scene's file."""
    for name, scene in SCENES.items():
        record(scene.video, folder / f"{name}.mp4", **{"blur": "person", **settings})
        frames = enumerate(zip(greys(scene.video), greys(folder / f"{name}.mp4"), strict=True))
        print(f"{name}: {coverage(scene, ((number, plain, grey) for number, ((_, plain), (_, grey)) in frames))}")


def camera(folder, settings):
    """Measure the coverage in the recording of each scene as a camera, in real time. Try it with rate=5."""
    for name, scene in SCENES.items():
        plain = [grey for _, grey in greys(scene.video)]
        target = folder / f"{name}-camera.mp4"
        seconds = len(plain) / scene.frame_rate
        stats = record(f"replay:{scene.video}", target, blur="person", duration=seconds, **settings)
        numbered = ((round(at * scene.frame_rate), grey) for at, grey in greys(target))
        pairs = ((number, plain[number], grey) for number, grey in numbered if number < len(plain))
        (counts,) = stats["cameras"].values()
        print(f"{name}, {counts['inferred']} of {counts['captured']} frames examined: {coverage(scene, pairs)}")


def speed(folder, settings):
    """Time the recording of the 1080p scene, with and without --blur in turn."""
    rates = {None: [], "person": []}
    for blur in [*rates] * 3:
        rates[blur].append(record(SHOP.video, folder / "speed.mp4", blur=blur, conf=None, **settings)["fps"])
    print("1080p, frames a second:", json.dumps({f"blur={key}": statistics.median(fps) for key, fps in rates.items()}))


def crowd(folder, settings):
    """Time the following and the blurring of walking objects in 1080p frames, without a network or an encoder."""
    random = np.random.default_rng(0)
    planes = tuple(random.integers(0, 256, shape, np.uint8) for shape in ((1080, 1920), (540, 960), (540, 960)))
    picture = YuvPicture(planes, ColourSpace(), Orientation(), 1)
    origin = Origin("crowd", NO_FILE, NO_FILE, is_video=True)
    for count in (10, 500, 5000):
        corners = random.uniform(0, (1900, 1030), (count, 2))
        steps = random.uniform(-1, 1, (count, 2))
        frames = [Frame(Source("crowd"), origin, index, picture, index / 30) for index in range(90)]
        timeline = BlurTimeline()
        start = time.thread_time()
        for frame in frames:
            boxes = np.tile(corners + steps * frame.index, 2) + np.array((0, 0, 20, 50))
            frame.blur_targets = BlurTargets(np.float32(boxes), np.full(count, 2, np.float32), None)
            timeline.add(frame, frame.blur_targets)
            assert timeline.picture_of(frame).planes
        print(f"{count} objects: {1000 * (time.thread_time() - start) / len(frames):.1f} ms a frame")


def main():
    trials = {trial.__name__: trial for trial in (heads, camera, speed, crowd)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", metavar="TRIAL|KEY=VALUE")
    parser.add_argument("--model", default="builtin")
    parser.add_argument("--keep", type=Path, help="A folder in which the recordings stay, to be looked at.")
    arguments = parser.parse_args()
    given = (word.split("=") for word in arguments.words if word not in trials)
    settings = {"model": arguments.model, **{key: yaml.safe_load(value) for key, value in given}}
    with tempfile.TemporaryDirectory() as scratch:
        for name in [word for word in arguments.words if word in trials] or ["heads"]:
            trials[name](arguments.keep or Path(scratch), settings)


if __name__ == "__main__":
    main()
