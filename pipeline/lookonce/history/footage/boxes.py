"""Reads the results in a segment's log, from any position in the video."""

import bisect
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from lookonce.history.logs import LONGEST_LINE, parse_line
from lookonce_engines.core.detections import NO_TRACK, Detections

ResultLine = dict[str, Any]

HELD_SECONDS = 10  # the longest that a result's boxes are shown if no other follows; the web page does the same
_RESULT_KEYS = {"position", "width", "height", "detections"}
_BYTES_A_STEP = 32768  # of the search for a position


def results_from(log: BinaryIO, position: float) -> Iterator[ResultLine]:
    """Yield a log's results, beginning with the last one before `position`.

    A log can cover a whole day, so that place is found by a search and not by reading.
    """

    def position_after(offset: int) -> float:
        first = next(_results_after(log, offset), None)
        return first["position"] if first else position

    offsets = range(0, log.seek(0, os.SEEK_END), _BYTES_A_STEP)
    steps_before = max(0, bisect.bisect_left(offsets, position, key=position_after) - 1)
    held = None
    for result in _results_after(log, steps_before * _BYTES_A_STEP):
        if held and result["position"] > position:
            yield held
        held = result
    if held:
        yield held


def as_detections(entries: list[dict[str, Any]]) -> Detections:
    """Return the objects of a log's line, or of events, in the form that is drawn."""
    labels = {entry.get("class", 0): entry["label"] for entry in entries}
    tracks = [NO_TRACK if entry.get("track") is None else entry["track"] for entry in entries]
    return Detections(
        np.array([entry["box"] for entry in entries], np.float32).reshape(-1, 4),
        np.array([entry["score"] for entry in entries], np.float32),
        np.array([entry.get("class", 0) for entry in entries], np.int32),
        tuple(labels.get(number, "") for number in range(max(labels, default=0) + 1)),
        tracks=np.array(tracks, np.int64),
    )


def _results_after(log: BinaryIO, offset: int) -> Iterator[ResultLine]:
    """Yield the results on the whole lines after this byte."""
    log.seek(offset)
    while text := log.readline(LONGEST_LINE):
        line = parse_line(text)  # the rest of a line that began earlier is no JSON
        if line and line.keys() >= _RESULT_KEYS:
            yield line
