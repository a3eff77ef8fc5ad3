"""A real window, on a virtual screen."""

import subprocess
import time

import av
import cv2
import numpy as np
import pytest

from lookonce.media.drawing import class_colour
from support.command import command_line, lookonce
from support.videos import scene


@pytest.fixture
def screen(program, monkeypatch, tmp_path):
    """The file in which a virtual screen keeps its pixels. Reading it takes no further client of the server."""
    # Without -noreset, the server starts afresh whenever its last client leaves, and drops those that are connecting.
    options = ["-noreset", "-nolisten", "tcp", "-displayfd", "1", "-screen", "0", "1400x900x24", "-fbdir", tmp_path]
    with subprocess.Popen([program("Xvfb"), *options], stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        yield tmp_path / "Xvfb_screen0"
        server.terminate()


def wait_for_boxes(screen, process):
    """Until the screen shows both classes' colours."""
    while process.poll() is None:
        with av.open(screen, format="xwd_pipe") as shot:
            pixels = next(shot.decode(video=0)).to_ndarray(format="rgb24")
        if all(np.all(pixels == class_colour(index), axis=2).sum() > 100 for index in (0, 1)):
            return
        time.sleep(0.1)
    pytest.fail("the run ended before its window showed boxes")


@pytest.mark.parametrize("kind", ["video", "picture"])
def test_the_window_shows_boxes_until_q(spotter, clip, screen, program, tmp_path, kind):
    cv2.imwrite(str(tmp_path / "still.png"), scene())
    # Neither source ends by itself, however fast the machine is.
    source = f"replay:{clip}" if kind == "video" else tmp_path / "still.png"
    with subprocess.Popen(command_line("run", source, **spotter, show=True), stderr=subprocess.PIPE, text=True) as run:
        try:
            wait_for_boxes(screen, run)
            press_q = [program("xdotool"), "mousemove", "200", "200", "click", "1", "key", "q"]
            subprocess.run(press_q, check=True, timeout=20)
            summary = run.communicate(timeout=20)[1]
        finally:
            run.kill()
    assert run.returncode == 0
    assert "FPS" in summary


def test_no_screen_is_one_message(spotter, clip, monkeypatch, tmp_path):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "needs a screen" in lookonce("run", clip, **spotter, show=True, jsonl=tmp_path / "log", status=2).stderr
    assert not (tmp_path / "log").exists()
