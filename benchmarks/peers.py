"""The two loops that a user would write without lookonce. Each run prints one line of JSON.

Both detect on every frame, at the same size and thresholds as lookonce's defaults.
"""

import argparse
import json
import queue
import sys
import time
from pathlib import Path

import cv2
import numpy as np

# lookonce's default thresholds.
CONF = 0.25
IOU = 0.45


def frames_of(capture):
    """Yield the frames of an OpenCV capture until it ends."""
    while True:
        has_read, frame = capture.read()
        if not has_read:
            return
        yield frame


def suppressed(centres_and_sizes, scores, frame, conf=CONF):
    """Return the (box, score, class) of each detection that survives NMS, from relative boxes and their scores."""
    rows, classes = np.nonzero(scores > conf)
    boxes = centres_and_sizes[rows] * (frame.shape[1::-1] * 2)
    boxes[:, :2] -= boxes[:, 2:] / 2
    scores = scores[rows, classes]
    return [(boxes[i], scores[i], classes[i]) for i in cv2.dnn.NMSBoxesBatched(boxes, scores, classes, conf, IOU)]


def opencv_loop(model, size):
    """Return a function that yields each frame with its detections, through OpenCV's own Darknet reader."""
    network = cv2.dnn.readNetFromDarknet(str(model.with_suffix(".cfg")), str(model))
    outputs = network.getUnconnectedOutLayersNames()

    def detect(frames):
        for frame in frames:
            network.setInput(cv2.dnn.blobFromImage(frame, 1 / 255, size, swapRB=True))
            rows = np.concatenate(network.forward(outputs))
            rows = rows[rows[:, 4] > CONF]
            yield frame, suppressed(rows[:, :4], rows[:, 5:], frame)

    return detect


def openvino_loop(model, size, conf=CONF, cache=""):
    """Return a function that yields each frame with its detections, through OpenVINO with four frames in flight.

    `model` is an ONNX file with raw heads. Beside it lies a JSON file of each head's anchors and scale_x_y.
    """
    sys.modules["openvino_telemetry"] = None  # or importing OpenVINO would send a usage report
    import openvino as ov
    from openvino.preprocess import ColorFormat, PrePostProcessor

    heads = json.loads(model.with_suffix(".json").read_text())
    core = ov.Core()
    core.set_property({"CACHE_DIR": cache})
    steps = PrePostProcessor(core.read_model(model))
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC")).set_color_format(ColorFormat.BGR)
    steps.input().model().set_layout(ov.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(ov.Type.f32).convert_color(ColorFormat.RGB).scale(255.0)
    requests = ov.AsyncInferQueue(core.compile_model(steps.build(), "CPU", {"PERFORMANCE_HINT": "THROUGHPUT"}), 4)

    def decode(raw, anchors, scale_xy):
        """Return a row of a relative box and class scores for each cell of one head that passes the threshold."""
        raw = raw.reshape(len(anchors), -1, *raw.shape[2:])
        anchor, y, x = np.nonzero(raw[:, 4] > np.log(conf / (1 - conf)))
        rows = raw[anchor, :, y, x]
        sigmoids = 1 / (1 + np.exp(-rows))
        centres = (np.column_stack((x, y)) + scale_xy * (sigmoids[:, :2] - 0.5) + 0.5) / raw.shape[:1:-1]
        sizes = np.exp(rows[:, 2:4]) * np.array(anchors)[anchor] / size
        return np.hstack((centres, sizes, sigmoids[:, 4:5] * sigmoids[:, 5:]))

    def on_done(request, job):
        frame, answer = job
        rows = np.concatenate([decode(t.data, *head) for t, head in zip(request.output_tensors, heads, strict=True)])
        answer.put((frame, suppressed(rows[:, :4], rows[:, 4:], frame, conf)))

    requests.set_callback(on_done)

    def detect(frames):
        in_order = []
        for frame in frames:
            in_order.append(queue.SimpleQueue())
            requests.start_async([cv2.resize(frame, size)[None]], (frame, in_order[-1]))
            while in_order and not in_order[0].empty():
                yield in_order.pop(0).get()
        requests.wait_all()
        yield from (answer.get() for answer in in_order)

    return detect


def draw(frame, detections):
    """Draw boxes and labels on a BGR frame."""
    for box, score, index in detections:
        x, y, width, height = map(int, box)
        cv2.rectangle(frame, (x, y), (x + width, y + height), (0, 255, 0), 2)
        cv2.putText(frame, f"{index} {score:.2f}", (x, y - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 255, 0), 2)


def writer_for(capture, path):
    """Return OpenCV's usual writer, with the capture's size and rate."""
    shape = (int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT)))
    return cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"mp4v"), capture.get(cv2.CAP_PROP_FPS), shape)


def main():
    """Time one loop over a video."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loop", choices=("opencv", "openvino"))
    parser.add_argument("video")
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--size", type=int, nargs=2, required=True)
    parser.add_argument("--record")
    arguments = parser.parse_args()

    make_loop = opencv_loop if arguments.loop == "opencv" else openvino_loop
    detect = make_loop(arguments.model, tuple(arguments.size))
    list(detect([np.zeros((480, 640, 3), np.uint8)] * 4))  # first calls set kernels up, and are not timed
    capture = cv2.VideoCapture(arguments.video)
    writer = writer_for(capture, arguments.record) if arguments.record else None

    frames = 0
    boxes = 0
    start = time.perf_counter()
    for frame, detections in detect(frames_of(capture)):
        frames += 1
        boxes += len(detections)
        if writer:
            draw(frame, detections)
            writer.write(frame)
    if writer:
        writer.release()
    print(json.dumps({"frames": frames, "fps": frames / (time.perf_counter() - start), "found": {"all": boxes}}))


if __name__ == "__main__":
    main()
