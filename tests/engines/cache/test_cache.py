import errno
import importlib.util
import itertools
import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import grimp
import pytest
from filelock import FileLock

from lookonce import Detector, InputError
from lookonce_engines import cache
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.openvino.engine import OpenVinoEngine, ov
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.cache import holds, pruning, seals, source_code, spare
from lookonce_engines.core.files import sha256, write_atomically
from lookonce_engines.models.model import open_model
from support.command import ROOT, command_line, lookonce
from support.networks import write_spotter
from support.processes import running
from support.videos import assert_scene, scene


@pytest.fixture
def builds(monkeypatch):
    """Counts the engines built so far."""
    built = []
    real = OpenVinoEngine.to_bytes

    def counted(engine):
        built.append(1)
        return real(engine)

    monkeypatch.setattr(OpenVinoEngine, "to_bytes", counted)
    return lambda: len(built)


def test_a_warm_start_builds_nothing_and_needs_no_torch(spotter, empty_cache, builds, monkeypatch):
    Detector(**spotter)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert_scene(Detector(**spotter)(scene()), 320, 240)
    assert builds() == 1


def test_a_cold_start_without_torch_says_what_to_install(spotter, empty_cache, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install .lookonce\[torch\]"):
        Detector(**spotter)


@pytest.mark.parametrize(
    "damage",
    [lambda good: good[: len(good) // 2], lambda good: b"", lambda good: good[:-9] + bytes([good[-9] ^ 1]) + good[-8:]],
    ids=["cut", "empty", "one bit"],
)
def test_damaged_entries_are_rebuilt(spotter, empty_cache, builds, damage):
    Detector(**spotter).close()
    for entry in empty_cache.iterdir():
        if entry.suffix in (".openvino", ".onnx", ".json"):
            entry.write_bytes(damage(entry.read_bytes()))
    assert_scene(Detector(**spotter)(scene()), 320, 240)
    assert builds() == 2


def test_another_runtime_version_gets_its_own_engine(spotter, empty_cache, builds, monkeypatch):
    Detector(**spotter)
    monkeypatch.setattr(ov, "__version__", "2099.1")
    Detector(**spotter)
    assert builds() == 2


def test_new_weights_under_the_old_name_are_noticed(tmp_path):
    before = Detector(write_spotter(tmp_path), precision="fp32")(scene())
    after = Detector(write_spotter(tmp_path, swap_colours=True), precision="fp32")(scene())
    assert (before.labels.count("red"), after.labels.count("red")) == (16, 8)


def test_two_cold_starts_share_one_build(spotter, clip, empty_cache):
    command = command_line("run", clip, **spotter)
    pipes = {"stderr": subprocess.PIPE, "text": True}
    with running(command, **pipes) as first, running(command, **pipes) as second:
        messages = first.communicate()[1] + second.communicate()[1]
    assert first.returncode == second.returncode == 0
    assert messages.count("Converting") == messages.count("Finding the fastest") == 1 and "Building" not in messages


@contextmanager
def tmpfs(folder, size):
    folder.mkdir(exist_ok=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with suppress(OSError), (folder / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def entry(number, size=100):
    return cache.keep(f"{number:032x}.onnx", bytes(size))


def kept(folder):
    return sorted(int(path.stem, 16) for path in folder.glob("*.onnx"))


def test_a_cache_that_cannot_be_written_costs_one_warning(spotter, empty_cache, spare_folders, builds, caplog):
    empty_cache.touch()
    assert_scene(Detector(**spotter)(scene()), 320, 240)
    built = builds()
    assert_scene(Detector(**spotter)(scene()), 320, 240)
    assert builds() == built and caplog.text.count("LOOKONCE_CACHE") == 1
    assert [folder.stat().st_mode & 0o777 for folder in spare_folders.iterdir()] == [0o700]


def test_a_run_starts_on_a_disk_that_is_really_full_and_leaves_nothing_behind(spotter, clip, tmp_path):
    model = tmp_path / "spotter.onnx"
    write_onnx(open_model(spotter["model"]), model, Preferences())
    before = set(Path("/dev/shm").glob("lookonce-cache-*"))
    with tmpfs(tmp_path / "disk", "64k") as disk:
        fill(disk)
        env = {**os.environ, "LOOKONCE_CACHE": str(disk / "cache"), "TMPDIR": str(disk)}
        done = lookonce("run", clip, model=model, precision="fp32", frames=1, jsonl="-", env=env)
        assert '"label": "green"' in done.stdout and done.stderr.count("No space left") == 1
        assert not [*disk.glob("lookonce-cache-*")] and set(Path("/dev/shm").glob("lookonce-cache-*")) <= before


def test_no_space_at_any_one_write_stops_a_start(spotter, tmp_path, spare_folders, monkeypatch):
    model = tmp_path / "spotter.onnx"
    write_onnx(open_model(spotter["model"]), model, Preferences())
    for failing in itertools.count():
        writes = itertools.count()

        def write(path, *arguments, failing=failing, writes=writes, **keywords):
            if next(writes) == failing:
                raise OSError(errno.ENOSPC, "No space left on device")
            write_atomically(path, *arguments, **keywords)

        monkeypatch.setattr(seals, "write_atomically", write)
        monkeypatch.setattr(spare, "_folders", {})
        monkeypatch.setenv("LOOKONCE_CACHE", str(tmp_path / str(failing)))
        assert_scene(Detector(model, precision="fp32")(scene()), 320, 240)
        if next(writes) <= failing:
            break
    assert failing >= 6


def test_memory_serves_when_the_temporary_folder_is_full_too_and_the_cache_is_used_again(
    empty_cache, spare_folders, tmp_path, monkeypatch
):
    monkeypatch.setattr(spare, "_IN_MEMORY", tmp_path)
    with tmpfs(empty_cache, "64k"), tmpfs(spare_folders, "64k"):
        assert entry(1, 100_000).parent.parent == tmp_path
        assert entry(2).parent == empty_cache


@pytest.mark.quick
def test_spare_folders_of_killed_processes_are_removed_and_no_others(empty_cache, spare_folders):
    for name in ("killed", "running"):
        (spare_folders / f"lookonce-cache-{name}").mkdir()
        (spare_folders / f"lookonce-cache-{name}/in-use").touch()
    running = holds.hold(spare_folders / "lookonce-cache-running/in-use")
    empty_cache.touch()
    own = entry(1).parent
    os.close(running)
    assert set(spare_folders.iterdir()) == {own, spare_folders / "lookonce-cache-running"}


@pytest.mark.quick
def test_the_least_recently_used_entries_go_but_none_in_use_and_no_download(empty_cache, monkeypatch):
    monkeypatch.setattr(pruning, "MAX_BYTES", 450)
    for number in range(4):
        seals.store(empty_cache / f"{number:032x}.onnx", bytes(100))
        os.utime(empty_cache / f"{number:032x}.onnx.seal", (number, number))
    others = [empty_cache / "weights/yolov3.weights", empty_cache / f"{9:032x}.json", empty_cache / "my.lock"]
    for path in others:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(bytes(1000))
    in_use_elsewhere = holds.hold(empty_cache / f"{0:032x}.onnx")
    entry(1)
    entry(4)
    assert kept(empty_cache) == [0, 1, 3, 4]
    os.close(in_use_elsewhere)
    entry(5, size=1000)
    assert kept(empty_cache) == [1, 4, 5] and len([*empty_cache.glob("*.seal")]) == 3
    assert all(path.exists() for path in others)


@pytest.mark.quick
def test_a_set_is_returned_whole_or_not_at_all(empty_cache):
    entries = {"a.onnx": b"1", "b.json": b"2"}
    cache.keep_set("both", entries)
    assert cache.kept_set("both") == entries
    (empty_cache / "b.json").unlink()
    assert cache.kept_set("both") == cache.kept_set("unknown") == {}


@pytest.mark.quick
def test_what_killed_builds_left_is_cleared_and_a_build_under_way_is_not(empty_cache):
    (empty_cache / "weights").mkdir(parents=True)
    left = [f".{1:032x}.onnx.77.tmp", f"{1:032x}.onnx.lock", "weights/yolov3.weights.part"]
    for name in left:
        (empty_cache / name).touch()
        os.utime(empty_cache / name, (0, 0))
    draft = empty_cache / f".{2:032x}.onnx.78.tmp"
    draft.touch()
    lock = empty_cache / f"{2:032x}.onnx.lock"
    with FileLock(lock):
        entry(3)
        assert draft.exists() and lock.exists()
    assert not any((empty_cache / name).exists() for name in left)


@pytest.mark.quick
def test_only_a_change_of_the_code_itself_renames_the_entries(empty_cache, tmp_path, monkeypatch):
    package = tmp_path / "package"
    package.mkdir()
    monkeypatch.setattr(source_code, "_PACKAGE", package)

    def digest_with(source):
        (package / "module.py").write_text(source)
        return cache._code_digest.__wrapped__()

    original = digest_with("class A:\n    def f(self):\n        return 'x', 1\n")
    reworded = '"""Doc."""\n\nclass A:\n    "Doc."\n    def f(self):  # why\n        "Doc."\n        return ("x", 1)\n'
    assert digest_with(reworded) == original
    assert original not in [
        digest_with(reworded.replace(*change)) for change in [("1", "1.0"), ("x", "y"), ("f(", "g(")]
    ]
    monkeypatch.setattr(source_code, "digest_of_meaning", None)  # a warm start parses nothing
    assert digest_with(reworded) == original


def test_the_code_that_is_digested_imports_none_that_is_not():
    graph = grimp.build_graph("lookonce_engines", cache_dir=None)
    left_out = {f"lookonce_engines.{name}" for name in source_code._ONLY_USE_ENTRIES}
    for package in left_out:
        users = graph.find_downstream_modules(package, as_package=True)
        assert {".".join(module.split(".")[:2]) for module in users} <= left_out


@pytest.mark.quick
def test_a_download_that_another_process_finished_during_the_wait_is_not_fetched_again(empty_cache, monkeypatch):
    @contextmanager
    def lock_that_another_held(path):
        path.parent.mkdir(parents=True)
        path.touch()
        yield

    monkeypatch.setattr(cache, "file_lock", lock_that_another_held)
    fetched = []
    assert cache.downloaded(["a.weights"], fetched.append) == empty_cache / "weights"
    assert fetched == []


@pytest.mark.quick
def test_the_digest_covers_every_module_of_the_layers_that_make_entries():
    package = ROOT / "engines/lookonce_engines"
    sources = source_code.read_sources()
    for layer in ("core", "cache", "nn", "models", "export", "backends"):
        paths = list((package / layer).rglob("*.py"))
        assert paths and all(path.read_bytes() in sources for path in paths)


@pytest.mark.quick
def test_a_file_is_hashed_again_only_when_it_may_have_changed(empty_cache, tmp_path, monkeypatch):
    hashed = []
    monkeypatch.setattr(cache, "sha256", lambda path: hashed.append(path) or sha256(path))
    weights = tmp_path / "a.weights"
    weights.write_bytes(bytes(10_000))
    monkeypatch.setattr(cache, "_COARSEST_FILE_TIME_SECONDS", 1000)
    assert cache.checksum(weights) == cache.checksum(weights) and len(hashed) == 2  # it is too new to trust its times

    monkeypatch.setattr(cache, "_COARSEST_FILE_TIME_SECONDS", -1000)
    assert cache.checksum(weights) == cache.checksum(weights) == sha256(weights) and len(hashed) == 3

    before = weights.stat()
    while weights.stat().st_ctime_ns == before.st_ctime_ns:  # a copy that keeps the size, the end and the date
        weights.write_bytes(b"1" + bytes(9_999))
        os.utime(weights, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cache.checksum(weights) == sha256(weights)
