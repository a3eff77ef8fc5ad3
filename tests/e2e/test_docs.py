"""The docs' examples run as written."""

import re
import shlex
import shutil
import tomllib

import pytest

import lookonce as package
from lookonce_engines.cache import cache_folder
from support.command import ROOT, lookonce_here
from support.networks import write_spotter

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# What the README's commands get in place of a long training, a webcam, a fixed port and a window.
STAND_INS = {
    "--minutes 10": "--minutes 0.01",
    "run 0 ": "run lavfi:testsrc2,realtime ",
    "--web 8080": "--web 0",
    " --show": "",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def users_folder(data, clip, tmp_path, monkeypatch):
    """Holds the files that the examples name. The model is a quick stand-in."""
    weights = write_spotter(tmp_path)
    for suffix in (".weights", ".cfg"):
        weights.with_suffix(suffix).rename(tmp_path / f"yolov4-tiny{suffix}")
    (tmp_path / "yolov4-tiny.names").write_text("dog\nbicycle\n")
    shutil.copy(clip, tmp_path / "video.mp4")
    shutil.copy(data / "images/dog.jpg", tmp_path)
    (tmp_path / "photos").symlink_to(data / "images")
    (tmp_path / "images").symlink_to(data / "coco-val/images")
    shutil.copy(data / "coco-val/instances.json", tmp_path)
    (tmp_path / "test.json").symlink_to("instances.json")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page, users_folder, data):
    small_classifier = f'"{data}/golden/classifier/model.weights", precision="fp32"'
    for example in blocks(page, "python"):
        exec(example.replace('"resnet18"', small_classifier), {})


def test_the_readmes_commands(users_folder, new_server, footage, data):
    (cache_folder() / "weights").mkdir(parents=True, exist_ok=True)
    shutil.copy(data / "models/yolov4-tiny.weights", cache_folder() / "weights")  # in place of its download
    lines = [line for block in blocks(PAGES[0], "sh") for line in block.splitlines() if line.startswith("lookonce")]
    assert len(lines) >= 5
    for line in lines:
        line = line.partition("#")[0]
        for written, used in STAND_INS.items():
            line = line.replace(written, used)
        if "rtsp:" in line:
            line = re.sub(r"rtsp://\S+", new_server().publish(footage), line)
        if line.startswith(("lookonce run", "lookonce bench")):
            line += " --frames 3"
        lookonce_here(*shlex.split(line)[1:])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.quick
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


@pytest.mark.quick
def test_the_public_names_and_the_version_are_those_in_the_docs():
    listed = re.search(r"From `lookonce`: (.*?), with", (ROOT / "docs/compatibility.md").read_text(), re.DOTALL)[1]
    assert re.findall(r"`(\w+)`", listed) == package.__all__
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.search(r"## (\d\S*)", (ROOT / "CHANGELOG.md").read_text())[1] == version
