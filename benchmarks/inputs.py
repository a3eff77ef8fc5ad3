"""Small and large inputs for `breadth.py`, made from the test data. Each is made once, and then found in its folder."""

import functools
import itertools
import json
import shutil
import subprocess
import sys

import cv2
import numpy as np

from compare import DATA, ROOT, export_raw_heads
from lookonce_engines.models.model import open_model
from quiet_clips import quiet_clip

sys.path.append(str(ROOT / "tests"))
from support.networks import SPOTTER_CFG, write_spotter
from support.videos import write_video

FOLDER = ROOT / "out/benchmark-inputs"
CROWD_SIZE = (1024, 576)


def made_once(name):
    """Turn a function that fills a path into one that returns it. The path takes its name only when it is whole."""

    def decorate(make):
        @functools.wraps(make)
        def path():
            if not (FOLDER / name).exists():
                drafts = FOLDER / "drafts"
                shutil.rmtree(drafts, ignore_errors=True)
                drafts.mkdir(parents=True)
                make(drafts / name)
                (drafts / name).rename(FOLDER / name)
            return FOLDER / name

        return path

    return decorate


def video(name, source, options, repeats=1):
    """Return a function that gives the path of a test video, converted with these options of ffmpeg."""

    def make(path):
        reading = ["-stream_loop", str(repeats - 1), "-i", DATA / "videos" / source]
        subprocess.run(["ffmpeg", "-v", "error", *reading, "-an", *options.split(), path], check=True)

    return made_once(name)(make)


_H264 = "-c:v libx264 -preset veryfast -pix_fmt yuv420p"
small = video("240p.mp4", "highway-540p.mp4", f"-vf scale=426:240 {_H264}", repeats=6)
large = video("4k.mp4", "highway-540p.mp4", f"-frames:v 200 -vf scale=3840:2160,noise=alls=4:allf=t -b:v 25M {_H264}")
h265 = video("h265.mp4", "dashcam-720p-h265.mp4", "-c copy", repeats=20)
short = video("short.mp4", "highway-540p.mp4", "-frames:v 30 -c copy")
once = video("room1.mp4", "one-by-one-person-detection.mp4", "-c copy")
ten_times = video("room10.mp4", "one-by-one-person-detection.mp4", "-c copy", repeats=10)
camera = video("camera.mp4", "highway-540p.mp4", f"-vf fps=10,scale=640:360 -g 10 -bf 0 {_H264}")
few_large = video("4k-short.mp4", "highway-540p.mp4", f"-frames:v 20 -vf scale=3840:2160 {_H264}")


def quiet(width):
    """Return the path of two minutes of a noisy room, to which one person comes."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    return quiet_clip(FOLDER, width)


def raw_heads(model):
    """Return the path of the model as the peers take it, and its input size."""
    opened = open_model(model)
    path = FOLDER / f"{model.stem}.raw.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        export_raw_heads(opened, path)
    return path, opened.info.size


def linked(originals, folder, count):
    """Give a few pictures `count` names in a new folder, and yield each name with its original."""
    copies = shutil.copytree(originals, folder.parent / "originals")
    folder.mkdir()
    for number, original in zip(range(count), itertools.cycle(sorted(copies.rglob("*.*")))):
        link = folder / f"{number}.jpg"
        link.hardlink_to(original)
        yield link, original


@made_once("pictures")
def pictures(folder):
    """Make a folder of 10,000 photos."""
    list(linked(DATA / "coco-val/images", folder, 10_000))


@made_once("coco")
def coco(folder):
    """Make a COCO set of 5000 labelled photos."""
    document = json.loads((DATA / "coco-val/instances.json").read_text())
    originals = {image["file_name"]: image for image in document["images"]}
    images = []
    annotations = []
    for number, (link, original) in enumerate(linked(DATA / "coco-val/images", folder / "images", 5000), start=1):
        image = originals[original.name]
        images.append({**image, "id": number, "file_name": link.name})
        annotations += ({**a, "image_id": number} for a in document["annotations"] if a["image_id"] == image["id"])
    annotations = [{**annotation, "id": number} for number, annotation in enumerate(annotations, start=1)]
    (folder / "instances.json").write_text(json.dumps({**document, "images": images, "annotations": annotations}))


@made_once("labels")
def labels(folder):
    """Make 100,000 small pictures, each with a label file of three boxes."""
    random = np.random.default_rng(0)
    (folder / "labels").mkdir(parents=True)
    for link, _ in linked(DATA / "imagenet-1-per-class", folder / "images", 100_000):
        boxes = np.hstack((random.uniform(0.3, 0.7, (3, 2)), random.uniform(0.05, 0.6, (3, 2))))
        lines = (f"{n} {x:.6f} {y:.6f} {w:.6f} {h:.6f}\n" for n, (x, y, w, h) in enumerate(boxes))
        (folder / "labels" / f"{link.stem}.txt").write_text("".join(lines))
    (folder / "data.yaml").write_text("train: images\nnames: [a, b, c]\n")


@made_once("crowd")
def crowd(folder):
    """Make a 1080p video of 500 swaying dots, and a network so light that the time goes to what follows it."""
    folder.mkdir()
    cfg = SPOTTER_CFG.replace("width=128\nheight=128", "width={}\nheight={}".format(*CROWD_SIZE))
    write_spotter(folder).with_suffix(".cfg").write_text(cfg.replace("anchors=8,8", "anchors=24,24"))

    def picture(number):
        dots = np.zeros((*CROWD_SIZE[::-1], 3), np.uint8)
        for dot in range(500):
            row, column = divmod(dot, 31)
            x = 32 * column + 16 + round(8 * np.sin(number / 20 + row))
            y = 32 * row + 24
            dots[y : y + 8, x : x + 9] = (0, 255, 0) if dot % 2 else (0, 0, 255)
        return cv2.resize(dots, (1920, 1080))

    write_video(folder / "crowd.mp4", [*map(picture, range(150))], rate=25, codec_options={"preset": "veryfast"})
