"""Video and pictures as they come from real devices."""

import shlex
import shutil
import subprocess

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from lookonce import Detector, InputError, Pipeline, RunError
from lookonce.media.frames import SourceEnd
from lookonce.sources.files.finding import find_sources
from support.videos import assert_scene, beep, decoded, scene, write_video


def run(spotter, source, **settings):
    with Pipeline(source, **spotter, **settings) as results:
        return list(results)


def test_a_change_of_size_and_a_reset_clock(spotter, tmp_path):
    sizes = [(320, 240), (640, 240), (160, 120)]
    parts = [write_video(tmp_path / "part.ts", [scene(*size)] * 10).read_bytes() for size in sizes]
    (tmp_path / "joined.ts").write_bytes(b"".join(parts))
    results = run(spotter, tmp_path / "joined.ts", record=tmp_path / "out.mp4")
    assert [(result.width, result.height) for result in results] == [size for size in sizes for _ in range(10)]
    assert [result.time for result in results] == pytest.approx(np.arange(30) / 10)
    for result in results:
        assert_scene(result.detections, result.width, result.height)
    wide = decoded(tmp_path / "out.mp4")[15].to_ndarray(format="bgr24")
    assert wide.shape == (240, 320, 3)
    assert wide[:56].max() < 20 and wide[170, 10].tolist() == pytest.approx([110] * 3, abs=5)


@pytest.mark.parametrize("claimed_rate", [25, 180000])
def test_times_come_from_timestamps(spotter, tmp_path, claimed_rate):
    times = [0, 0.04, 0.08, 0.5, 0.52, 2.0, 2.1]
    source = write_video(tmp_path / "variable.mkv", [scene()] * 7, times, rate=claimed_rate)
    assert [result.time for result in run(spotter, source, record=tmp_path / "out.mp4")] == pytest.approx(times)
    assert [frame.time for frame in decoded(tmp_path / "out.mp4")] == pytest.approx(times)


@pytest.mark.parametrize("name", ["b-frames.avi", "bare.h264"])
def test_files_without_presentation_times(spotter, tmp_path, name):
    times = [result.time for result in run(spotter, write_video(tmp_path / name, [scene()] * 30))]
    assert times == pytest.approx(np.arange(30) / 10)


def test_a_real_video_agrees_with_ffmpeg(spotter, data, program):
    source = data / "videos/dashcam-720p-h265.mp4"
    arguments = shlex.split("-frames:v 1 -sws_flags accurate_rnd+full_chroma_int -f rawvideo -pix_fmt bgr24 -")
    raw = subprocess.run([program("ffmpeg"), "-i", source, *arguments], capture_output=True, check=True).stdout
    (result,) = run(spotter, source, frames=1)
    assert np.abs(result.image.ravel() - np.frombuffer(raw, np.uint8).astype(int)).mean() < 1


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv", "cut.avi"])
def test_a_cut_file_gives_its_frames_and_then_an_error(spotter, tmp_path, name):
    noise = np.random.default_rng(0).integers(0, 256, (40, 120, 160, 3), np.uint8)
    source = write_video(tmp_path / name, list(noise), options={"movflags": "faststart"}, codec="mpeg4")
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 3 // 4])
    with av.open(source) as container:
        whole_packets = sum(packet.size > 0 and not packet.is_corrupt for packet in container.demux())
    results = []
    with pytest.raises(RunError, match=f"{name} is cut short"), Pipeline(source, **spotter) as pipeline:
        results.extend(pipeline)
    assert 5 < whole_packets <= len(results) < 40


def test_files_with_nothing_to_see_are_refused(spotter, clip, tmp_path):
    with av.open(tmp_path / "song.m4a", "w") as container:
        stream = container.add_stream("aac", 48000, layout="mono")
        container.mux(stream.encode(beep(0, 48000)) + stream.encode(None))
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "notes.txt").write_text("Dear diary,\n" * 500)
    (tmp_path / "unfinished.mp4").write_bytes(clip.read_bytes()[:900])
    (tmp_path / "folder").mkdir()
    causes = {
        "song.m4a": "only sound",
        "empty.mp4": "is empty",
        "empty.jpg": "cannot be read as a picture",
        "notes.txt": "no video",
        "unfinished.mp4": "never finished",
        "missing.mp4": "does not exist",
        "folder": "no pictures or videos",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            Pipeline(tmp_path / name, **spotter)


@pytest.mark.parametrize("stem", ["two words", "cam-12:30", "frame%d", "ворота 门", "[a]*", "-dash"])
def test_awkward_names(spotter, clip, tmp_path, monkeypatch, stem):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip, f"{stem}.mp4")
    (tmp_path / f"{stem}.png").write_bytes(cv2.imencode(".png", scene())[1])
    assert (
        len(run(spotter, f"{stem}.mp4", record=f"{stem} out.mp4")) == len(decoded(tmp_path / f"{stem} out.mp4")) == 20
    )
    assert [result.source for result in run(spotter, f"{stem}.png", record=f"{stem} out.png")] == [f"{stem}.png"]
    assert Image.open(f"{stem} out.png").size == (320, 240)


def test_exif_orientation_is_applied_once(spotter, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(scene()[..., ::-1])).save(tmp_path / "phone.jpg", exif=exif)
    (result,) = run(spotter, tmp_path / "phone.jpg", record=tmp_path / "out.jpg")
    assert_scene(result.detections, 320, 240)
    with Image.open(tmp_path / "out.jpg") as recorded:
        assert (recorded.size, recorded.getexif().get(0x0112)) == ((320, 240), None)


def test_a_folder_is_read_in_order_past_a_bad_picture(spotter, clip, tmp_path):
    (tmp_path / "inner").mkdir()
    cv2.imwrite(str(tmp_path / "10.png"), cv2.cvtColor(scene(), cv2.COLOR_BGR2BGRA))
    cv2.imwrite(str(tmp_path / "2.PNG"), scene().astype(np.uint16) * 257)
    cv2.imwrite(str(tmp_path / "inner/grey.jpg"), scene()[..., 0])
    for junk in ("3.jpg", "._2.PNG", "Thumbs.db"):
        (tmp_path / junk).write_text("junk")
    for _ in range(2):  # the second run must not read the first one's output
        results = []
        with pytest.raises(RunError, match=r"3\.jpg cannot be read"):
            results.extend(Pipeline(tmp_path, **spotter, record=tmp_path / "out", overwrite=True))
        names = ["2.PNG", "10.png", "inner/grey.jpg"]
        assert [(r.source, len(r.detections)) for r in results] == [
            (str(tmp_path / n), c) for n, c in zip(names, (24, 24, 0), strict=True)
        ]
        assert all(cv2.imread(str(tmp_path / "out" / name)).shape == (240, 320, 3) for name in names)


def test_the_demo_is_six_seconds_of_moving_photos(data, tmp_path):
    (demo,) = find_sources(["demo"])
    *frames, end = demo.read(pytest.fail)
    assert len(frames) == demo.length == 150 and isinstance(end, SourceEnd)
    assert frames[-1].time == pytest.approx(149 / 25)
    assert not np.array_equal(frames[0].picture.bgr(), frames[30].picture.bgr())

    tiny = {"model": data / "models/yolo-fastest-1.1.weights", "precision": "fp32"}
    detector = Detector(**tiny)
    assert np.mean(["person" in detector(frame.picture.bgr()).labels for frame in frames[::10]]) > 0.8
    assert len(run(tiny, "demo", record=tmp_path / "demo.mp4", frames=5)) == 5
    assert decoded(tmp_path / "demo.mp4")[-1].time == pytest.approx(4 / 25)
