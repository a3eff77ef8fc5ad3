"""What a user would write for lookonce's other jobs, around the OpenVINO loop of `peers.py`. `breadth.py` runs them.

Each imports only what it needs, since some are timed as whole processes.
"""

import itertools
import json
import math
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from peers import CONF, IOU, draw, frames_of, openvino_loop, writer_for


def loop(model, size, conf=CONF):
    """Return the OpenVINO loop, for arguments as they come from a command line."""
    return openvino_loop(Path(model), tuple(map(int, size.split("x"))), conf, cache=f"{model}.cache")


def pictures(model, size, path):
    """Detect in one picture, or in all those of a folder."""
    paths = sorted(Path(path).iterdir()) if Path(path).is_dir() else [path]
    return {"boxes": sum(len(found) for _, found in loop(model, size)(map(cv2.imread, paths)))}


def for_supervision(detections):
    """Return the loop's detections as supervision's."""
    import supervision

    boxes, scores, classes = (np.array([each[n] for each in detections]) for n in range(3))
    boxes = boxes.reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return supervision.Detections(boxes, confidence=scores, class_id=classes)


def counting(model, size, video):
    """Count a video's objects at a line and in a zone, with ByteTrack and supervision."""
    import supervision
    import trackers

    detect = loop(model, size)
    tracker = trackers.ByteTrackTracker()
    capture = cv2.VideoCapture(video)
    width = capture.get(cv2.CAP_PROP_FRAME_WIDTH)
    height = capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
    line = supervision.LineZone(supervision.Point(0, 0.6 * height), supervision.Point(width, 0.6 * height))
    corners = np.array([(0.1, 0.1), (0.9, 0.1), (0.9, 0.9), (0.1, 0.9)]) * (width, height)
    zone = supervision.PolygonZone(corners.astype(int))
    frames = 0
    start = time.perf_counter()
    for _, detections in detect(frames_of(capture)):
        found = tracker.update(for_supervision(detections))
        line.trigger(found)
        zone.trigger(found)
        frames += 1
    return {"fps": frames / (time.perf_counter() - start)}


def blurring(model, size, video, recording):
    """Record a video with each box blurred and drawn. It follows nothing, so it covers less than lookonce does."""
    detect = loop(model, size)
    capture = cv2.VideoCapture(video)
    writer = writer_for(capture, recording)
    frames = 0
    start = time.perf_counter()
    for frame, detections in detect(frames_of(capture)):
        for box, _, _ in detections:
            x, y, width, height = box.clip(0).astype(int)
            region = frame[y : y + height, x : x + width]
            if region.size:
                region[:] = cv2.blur(region, (width // 4 + 1, height // 4 + 1))
        draw(frame, detections)
        writer.write(frame)
        frames += 1
    writer.release()
    return {"fps": frames / (time.perf_counter() - start)}


def summing(log):
    """Count a log's events by hour, source, type, area, class and direction with pandas. It gives no stays."""
    import pandas as pd

    events = pd.read_json(log, lines=True)
    events["start"] = pd.to_datetime(events["at"], unit="s").dt.floor("h")
    keys = ["start", "source", "type", "zone", "line", "label", "direction"]
    return {"csv": events.groupby(keys, dropna=False).size().to_csv()}


def searching(log):
    """Find the trucks' crossings in a log with pandas, in their order in time."""
    import pandas as pd

    events = pd.read_json(log, lines=True).query("label == 'truck' and type == 'cross'")
    return {"lines": events.sort_values("at").to_json(orient="records", lines=True)}


def tracking(model, size, video, log, recording=None):
    """Follow a video's objects with ByteTrack, log them, and perhaps record the video."""
    import trackers

    detect = loop(model, size)
    tracker = trackers.ByteTrackTracker()
    capture = cv2.VideoCapture(video)
    writer = writer_for(capture, recording) if recording else None
    frames = 0
    start = time.perf_counter()
    with Path(log).open("w") as file:
        for frame, detections in detect(frames_of(capture)):
            found = tracker.update(for_supervision(detections))
            columns = (column.tolist() for column in (found.xyxy, found.confidence, found.class_id, found.tracker_id))
            print(json.dumps([*zip(*columns, strict=True)]), file=file)
            frames += 1
            if writer:
                draw(frame, detections)
                writer.write(frame)
    return {"fps": frames / (time.perf_counter() - start)}


def tiling(model, size, video):
    """Detect in each whole frame and in tiles that overlap by a fifth, and merge the boxes by NMS alone."""
    detect = loop(model, size)
    capture = cv2.VideoCapture(video)
    width, height = map(int, size.split("x"))

    def starts(side, length):
        steps = math.ceil((length - side) / (0.8 * side))
        return np.linspace(0, length - side, steps + 1).astype(int)

    lefts = starts(width, capture.get(cv2.CAP_PROP_FRAME_WIDTH))
    tops = starts(height, capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
    corners = list(itertools.product(lefts, tops))

    def parts():
        for frame in frames_of(capture):
            yield frame
            yield from (frame[y : y + height, x : x + width] for x, y in corners)

    frames = 0
    start = time.perf_counter()
    answers = detect(parts())
    for _, found in answers:
        for (x, y), (_, in_tile) in zip(corners, answers, strict=False):
            found.extend((box + np.array((x, y, 0, 0)), score, index) for box, score, index in in_tile)
        if found:
            cv2.dnn.NMSBoxesBatched(*map(np.array, zip(*found, strict=True)), CONF, IOU)
        frames += 1
    return {"fps": frames / (time.perf_counter() - start)}


def changed_frames(capture):
    """Yield the frames that differ from the last one yielded, and one every two seconds in any case."""
    longest_gap = 2 * capture.get(cv2.CAP_PROP_FPS)
    last = None
    last_index = -math.inf
    for index, frame in enumerate(frames_of(capture)):
        thumbnail = cv2.blur(cv2.cvtColor(cv2.resize(frame, (160, 90)), cv2.COLOR_BGR2GRAY), (3, 3))
        if index - last_index >= longest_gap or np.count_nonzero(cv2.absdiff(thumbnail, last) > 15) > 15:
            last = thumbnail
            last_index = index
            yield frame


def gating(model, size, video):
    """Detect and track only in a video's frames that have changed."""
    import trackers

    detect = loop(model, size)
    tracker = trackers.ByteTrackTracker()
    capture = cv2.VideoCapture(video)
    frames = capture.get(cv2.CAP_PROP_FRAME_COUNT)
    start = time.perf_counter()
    for _, detections in detect(changed_frames(capture)):
        tracker.update(for_supervision(detections))
    return {"fps": frames / (time.perf_counter() - start)}


def cameras(model, size, seconds, *urls, frames_from=frames_of, use=lambda frame, detections: None, waits=False):
    """Detect in several streams for some seconds. A thread for each keeps its newest frame.

    OpenCV opens one stream at a time. With `waits`, the clock starts only when each has given a frame.
    """
    detect = loop(model, size)
    newest = {}  # the frame that waits, by the camera's number
    changed = threading.Condition()
    ended = threading.Event()

    def read(number):
        for frame in frames_from(cv2.VideoCapture(urls[number], cv2.CAP_FFMPEG, (cv2.CAP_PROP_N_THREADS, 1))):
            with changed:
                newest[number] = frame
                changed.notify()
            if ended.is_set():
                return

    def fresh_frames():
        while time.monotonic() < deadline:
            with changed:
                changed.wait_for(lambda: newest)
                frame = newest.pop(next(iter(newest)))
            yield frame
        ended.set()

    results = 0
    with ThreadPoolExecutor(len(urls)) as pool:
        pool.map(read, range(len(urls)))
        with changed:
            changed.wait_for(lambda: not waits or len(newest) == len(urls))
        cpu_at_start = time.process_time()
        start = time.monotonic()
        deadline = start + float(seconds)
        for frame, detections in detect(fresh_frames()):
            use(frame, detections)
            results += 1
    cpu = time.process_time() - cpu_at_start
    return {"cpu_ms_per_frame": 1000 * cpu / results, "cpu_cores": cpu / (time.monotonic() - start)}


def quiet_cameras(*arguments):
    """Detect only in the streams' frames that have changed. It tracks nothing."""
    return cameras(*arguments, frames_from=changed_frames, waits=True)


def watched_camera(*arguments):
    """Track one stream's objects, and draw and encode a preview of every second result. It has no server or history."""
    import trackers

    tracker = trackers.ByteTrackTracker()
    is_previewed = itertools.cycle((True, False))

    def track_and_preview(frame, detections):
        tracker.update(for_supervision(detections))
        if next(is_previewed):
            draw(frame, detections)
            cv2.imencode(".jpg", frame, (cv2.IMWRITE_JPEG_QUALITY, 75))

    return cameras(*arguments, use=track_and_preview)


def labelling(teacher, video, count):
    """Run the teacher on so many frames from all over a video. It chooses and stores nothing, so it is a floor."""
    from lookonce import Detector

    detect = Detector(teacher)
    capture = cv2.VideoCapture(video)
    step = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)) // int(count)
    frames = itertools.islice(frames_of(capture), 0, step * int(count), step)
    return {"boxes": sum(len(detect(frame)) for frame in frames)}


def scoring(model, size, instances):
    """Score the model on a COCO set with faster-coco-eval, which is several times as fast as pycocotools."""
    from faster_coco_eval import COCO, COCOeval_faster

    truth = COCO(instances)
    ids = sorted(truth.imgs)
    categories = sorted(truth.cats)
    found = []
    frames = (cv2.imread(Path(instances).parent / "images" / truth.imgs[n]["file_name"]) for n in ids)
    for picture, (_, detections) in zip(ids, loop(model, size, 0.005)(frames), strict=True):
        found += (
            {"image_id": picture, "category_id": categories[index], "bbox": box.tolist(), "score": float(score)}
            for box, score, index in detections
        )
    scorer = COCOeval_faster(truth, truth.loadRes(found), "bbox")
    scorer.run()
    return {"ap50": scorer.stats[1]}


def labels_of(picture):
    """Return the rows of a picture's YOLO label file."""
    text = (picture.parent.parent / "labels" / f"{picture.stem}.txt").read_text()
    return [[*map(float, line.split())] for line in text.splitlines()]


def checking(folder):
    """Read each label and decode each picture on all cores. It checks next to nothing, so it is a floor."""

    def is_sound(picture):
        return cv2.imread(picture) is not None and all(len(row) == 5 for row in labels_of(picture))

    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        return {"sound": sum(pool.map(is_sound, Path(folder, "images").iterdir()))}


def anchors(folder):
    """Find five anchors with SciPy's k-means, taking the pictures' sizes from their headers."""
    from PIL import Image
    from scipy.cluster.vq import kmeans

    sizes = []
    for picture in Path(folder, "images").iterdir():
        with Image.open(picture) as header:
            width, height = (416 * side / max(header.size) for side in header.size)
        sizes += [(row[3] * width, row[4] * height) for row in labels_of(picture)]
    return {"anchors": kmeans(np.array(sizes), 5, iter=5, seed=0)[0].tolist()}


def building(weights, model, size, picture):
    """Export the model plainly, compile it once, and detect in one picture."""
    from compare import export_raw_heads
    from lookonce_engines.models.model import open_model

    export_raw_heads(open_model(Path(weights)), Path(model))
    return pictures(model, size, picture)


_DETECTING = (pictures, tracking, counting, blurring, tiling, gating, scoring, building, labelling)
_LIVE = (cameras, quiet_cameras, watched_camera)
JOBS = {job.__name__: job for job in (*_DETECTING, *_LIVE, checking, anchors, summing, searching)}

if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    print(json.dumps(JOBS[name](*arguments)))
