"""What is read of a folder, and what is said about the rest."""

import subprocess
from pathlib import Path

import pytest

from lookonce import InputError
from lookonce.media.frames import Frame
from lookonce.sources.files.finding import find_sources


@pytest.mark.parametrize(
    ("suffix", "muxer", "codec"),
    [
        (".asf", "asf", "wmv2"),
        (".264", "h264", "libx264"),
        (".H264", "h264", "libx264"),
        (".h265", "hevc", "libx265"),
        (".m2ts", "mpegts", "libx264"),
        (".3gp", "3gp", "libx264"),
        (".dav", "h264", "libx264"),  # FFmpeg cannot write Dahua's own format; older recorders store the bare stream
        (".mjpeg", "mjpeg", "mjpeg"),
    ],
)
def test_the_files_that_recorders_export_are_read(tmp_path, caplog, suffix, muxer, codec):
    pictures = ["-f", "lavfi", "-i", "testsrc=size=64x64:rate=25:duration=0.4", "-pix_fmt", "yuv420p", "-strict", "-1"]
    subprocess.run(
        ["ffmpeg", "-v", "error", *pictures, "-c:v", codec, "-f", muxer, tmp_path / f"a{suffix}"], check=True
    )
    (source,) = find_sources([str(tmp_path)])
    times = [item.time for item in source.read(pytest.fail) if isinstance(item, Frame)]
    assert times == pytest.approx([n / 25 for n in range(10)], abs=0.002) and not caplog.text


@pytest.mark.quick
def test_what_is_skipped_is_counted_but_not_our_own_logs(tmp_path, caplog):
    for name in ("a.mp4", "a.jsonl", "._a.mp4", ".DS_Store", "Thumbs.db", "b.heic", "c.HEIC", ".d.mp4", "notes"):
        (tmp_path / name).touch()
    (tmp_path / "link").symlink_to(tmp_path)
    assert len(find_sources([str(tmp_path)])) == 1
    assert "Skipped 5 (2 .heic, 1 hidden, 1 linked folder, 1 without a suffix)" in caplog.text
    (tmp_path / "a.mp4").unlink()
    with pytest.raises(InputError, match=r"no pictures or videos in it. Skipped 5 \(2 .heic"):
        find_sources([str(tmp_path)])


@pytest.mark.quick
def test_two_stars_reach_every_depth_once(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    for name in ("1.mp4", "a/2.mp4", "a/b/3.mp4"):
        (tmp_path / name).touch()
    assert len(find_sources([f"{tmp_path}/**/*.mp4"])) == len(find_sources([f"{tmp_path}/**"])) == 3


@pytest.mark.quick
def test_pictures_that_are_named_in_a_row_are_one_source(tmp_path):
    names = [str(tmp_path / name) for name in ("a.jpg", "b.jpg", "c.mp4", "d.png")]
    for name in names:
        Path(name).touch()
    sources = find_sources(names)
    assert [source.name for source in sources] == [f"{names[0]} and 1 more", names[2], names[3]]
    assert [(source.length, source.is_video) for source in sources] == [(2, False), (None, True), (1, False)]
