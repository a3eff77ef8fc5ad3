"""Searching recordings that are too long to be decoded whole."""

import numpy as np
import pytest

from lookonce import Detector
from lookonce.learning import search
from lookonce.sources.files.finding import find_sources
from lookonce_engines.teaching.glimpses import Glimpses
from support.patch_footage import RED, frame_with
from support.videos import write_video


@pytest.mark.parametrize("suffix", [".mp4", ".ts", ".h264"])
def test_long_recordings_are_looked_at_all_over_and_closely_where_something_moves(spotter, suffix, tmp_path):
    quiet = [frame_with()] * 100
    busy = [frame_with((n % 16, 2, RED)) for n in range(100)]
    (folder := tmp_path / "recordings").mkdir()
    for name, pictures in (("1", quiet), ("3", busy)):
        write_video(folder / f"{name}{suffix}", pictures, codec_options={"g": "10", "preset": "ultrafast"})
    (folder / "2.mp4").write_text("never finished")
    glimpses = Glimpses(tmp_path, conf=0.25, looks=10)
    with Detector(**spotter) as detector:
        footage_search = search.FootageSearch(detector._detector, glimpses, 600, lambda *_: None)
        footage_search.add_videos([source.origins[0] for source in find_sources([str(folder)])])
    quiet_times, busy_times = ([g.time for g in glimpses.all if bool(g.found) == sees] for sees in (False, True))
    assert 4 <= len(quiet_times) <= 6 and max(quiet_times) > 0.7 * max(busy_times)
    assert np.diff(busy_times).min() > 0
    if suffix != ".h264":  # a bare stream has no times to seek by, and is read through
        assert len(busy_times) >= 3 * len(quiet_times)
