import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import Detector, InputError, Pipeline
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Rectangle, Size
from lookonce_engines.inference.tiles import TileGrid, merge_parts
from support.videos import write_video

pytestmark = pytest.mark.quick

sizes = st.builds(Size, st.integers(32, 900), st.integers(32, 900))
PICTURE = Size(1000, 600)
TILES = TileGrid(Size(300, 300), 0.2).tiles_of(PICTURE)


def detections(boxes, classes=None, score=0.9):
    classes = [0] * len(boxes) if classes is None else classes
    scores = np.full(len(boxes), score, np.float32)
    return Detections(np.float32(boxes).reshape(-1, 4), scores, np.int32(classes), ("a", "b"))


def seen_in(tile, boxes):
    """Return what a faultless network finds of these objects in a tile."""
    clipped = np.float32(boxes).clip(tile[:2] * 2, tile[2:] * 2)
    return detections(clipped[(clipped[:, 2:] > clipped[:, :2]).all(axis=1)])


@given(sizes, sizes, st.floats(0, 0.5))
def test_tiles_cover_the_picture_and_overlap_as_asked(picture, size, overlap):
    tiles = TileGrid(size, overlap).tiles_of(picture)
    if picture.width <= size.width and picture.height <= size.height:
        assert tiles == []
        return
    assert {tile.size for tile in tiles} == {Size(*np.minimum(picture, size))}
    assert (tiles[0][:2], tiles[-1][2:]) == ((0, 0), picture)
    for axis in (0, 1):
        steps = np.diff(sorted({tile[axis] for tile in tiles}))
        assert (steps <= size[axis] * (1 - overlap)).all()


def test_too_many_tiles_are_refused():
    with pytest.raises(InputError, match="Raise --tile-size"):
        TileGrid(Size(32, 32), 0.2).tiles_of(Size(8000, 6000))


@given(st.integers(0, 980), st.integers(0, 580), st.integers(20, 800), st.integers(20, 500))
def test_an_object_of_any_size_comes_out_once_and_whole_wherever_the_seams_are(left, top, width, height):
    box = [left, top, min(left + width, PICTURE.width), min(top + height, PICTURE.height)]
    merged = merge_parts(TILES, [seen_in(tile, [box]) for tile in TILES], PICTURE)
    assert merged.boxes.tolist() == [box]


def test_neighbours_at_a_seam_stay_apart():
    people = [[280, 100, 320, 200], [250, 100, 285, 200], [325, 100, 360, 200]]
    merged = merge_parts(TILES, [seen_in(tile, people) for tile in TILES], PICTURE)
    assert sorted(merged.boxes.tolist()) == sorted(people)


def test_a_large_object_keeps_the_box_of_the_whole_picture_and_other_classes_stay():
    large = [100, 100, 700, 500]
    lists = [
        detections([large, large], classes=[0, 1], score=0.5),
        *(seen_in(tile, [[90, 110, 710, 480]]) for tile in TILES),
    ]
    merged = merge_parts([Rectangle(0, 0, *PICTURE), *TILES], lists, PICTURE)
    assert merged.boxes.tolist() == [large, large]


def test_a_piece_that_is_taken_for_another_class_gives_way_to_the_surer_whole():
    kite = [250, 100, 330, 180]
    lists = [detections([[250, 100, 300, 180]], classes=[1], score=0.5), detections([kite])]
    assert merge_parts(TILES[:2], lists, PICTURE).boxes.tolist() == [kite]


def test_tiles_find_what_the_whole_picture_misses_in_pictures_and_videos(spotter, tmp_path):
    picture = np.full((384, 512, 3), 110, np.uint8)
    picture[264:272, 392:400] = (0, 0, 255)  # one of the spotter's cells in a tile, and a sixteenth in the whole
    with Detector(**spotter) as detector:
        assert len(detector(picture)) == 0
    with Detector(**spotter, tiles=True, tile_overlap=0) as detector:
        assert detector(picture).boxes.round().tolist() == [[392, 264, 400, 272]]
    pipeline = Pipeline(write_video(tmp_path / "a.mp4", [picture] * 2), **spotter, tile_size=128, tile_overlap=0)
    assert [result.detections.boxes.round().tolist() for result in pipeline] == [[[392, 264, 400, 272]]] * 2
    assert pipeline.stats["crops"] == 24


def test_a_tile_size_that_looks_like_a_count_is_refused(spotter):
    with pytest.raises(InputError, match="at least 32"):
        Detector(**spotter, tile_size="3x2")
