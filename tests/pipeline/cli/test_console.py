"""What reaches the terminal, and what happens when it cannot."""

import errno
import io
import json
import logging
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from lookonce.cli import console, main
from lookonce.cli.cached_help import cached_help
from lookonce.cli.streams import LossyWriter
from lookonce.runtime.base.health import Component
from support.command import ROOT, command_line, lookonce, lookonce_here
from support.rig import wait_until

FULL_DISK = Path("/dev/full")
ESCAPES = "a\x1b]0;title\x07\x9b2J\rb"
SPELLED = r"a\x1b]0;title\x07\x9b2J\rb"


@pytest.fixture(params=["full disk", "closed pipe", "full pipe", "closed"])
def broken_stderr(request):
    """Yield the keywords that give a subprocess such a standard error."""
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as reading, os.fdopen(writer, "wb", 0) as pipe, FULL_DISK.open("wb") as full:
        if request.param == "closed pipe":
            reading.close()
        if request.param == "full pipe":
            os.set_blocking(writer, False)
            while pipe.write(b"x" * 4096):
                pass
            os.set_blocking(writer, True)
        if request.param == "closed":
            yield {"preexec_fn": lambda: os.close(2)}
        else:
            yield {"stderr": full if request.param == "full disk" else pipe}


def test_a_broken_standard_error_changes_neither_the_results_nor_the_status(broken_stderr, spotter, footage):
    lookonce_here("run", footage, **spotter, frames=1)  # so that the subprocess finds its engine in the cache
    words = command_line("run", f"replay:{footage}", **spotter, frames=3, jsonl="-")
    done = subprocess.run(words, stdout=subprocess.PIPE, timeout=120, **broken_stderr)
    assert done.returncode == 0
    assert len([json.loads(line) for line in done.stdout.splitlines()]) == 3
    assert subprocess.run(command_line("no-such-command"), timeout=60, **broken_stderr).returncode == 2


def test_a_result_that_cannot_be_written_is_an_error():
    with FULL_DISK.open("wb") as full:
        done = subprocess.run(command_line("--version"), stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and done.stderr.count("No space left") == 1


class Disk(io.BytesIO):
    is_full = False

    def __init__(self):
        self.answers = threading.Event()
        self.answers.set()

    def write(self, data):
        self.answers.wait()
        if self.is_full:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data)


@pytest.mark.quick
def test_lost_lines_are_counted_and_the_log_resumes():
    disk = Disk()
    health = Component("output", "The log")
    writer = LossyWriter(disk, health)
    disk.is_full = True
    writer.write(b"one\ntwo\n")
    assert writer.drain(30) and (health.reason, health.lost) == ("No space left on device", {"lines": 2})
    disk.is_full = False
    writer.write(b"three\n")
    assert writer.drain(30) and disk.getvalue() == b"three\n" and health.is_working and health.last_failure is None


@pytest.mark.quick
def test_a_log_that_nobody_reads_holds_nobody_up():
    disk = Disk()
    health = Component("output", "The log")
    writer = LossyWriter(disk, health)
    disk.answers.clear()
    for _ in range(5000):
        writer.write(b"line\n")
    wait_until(lambda: health.reason == "nothing reads it")
    disk.answers.set()
    assert writer.drain(30) and health.is_working
    assert 0 < health.lost["lines"] == 5000 - disk.getvalue().count(b"\n")


@pytest.mark.quick
def test_escape_codes_stay_text_in_messages_tables_and_progress():
    with console.messages.capture() as told, console.results.capture() as shown:
        console.MessageHandler().emit(logging.makeLogRecord({"msg": ESCAPES}))
        bar = console.progress_bar()
        bar.add_task(f"[/red]{ESCAPES}")
        console.messages.print(bar.columns[2](bar.tasks[0]))
        console.print_table([ESCAPES], [[ESCAPES]])
        console.results.print(ESCAPES)
    assert (told.get().count(SPELLED), shown.get().count(SPELLED)) == (2, 3)


def test_escape_codes_stay_text_in_a_tree_and_in_a_usage_error(tmp_path):
    (tmp_path / "tree.yaml").write_text('animal: ["cat\\e[2J", dog]')
    assert r"cat\x1b[2J" in lookonce_here("tree", tmp_path / "tree.yaml").stdout
    assert "\x1b" not in lookonce("tree", f"--{ESCAPES}", status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run demo --model a --model=b", "--model is given more than once"),
        ("run demo --classes a --classes b", "with commas"),
        ("run demo --blur a --blur b", "with commas"),
        ("run demo --show --no-show", "are both given"),
        ("tree --levels 1 --levels 2", "--levels is given more than once"),
    ],
)
@pytest.mark.quick
def test_a_repeated_flag_is_refused(words, message):
    assert message in lookonce_here(*words.split(), status=2).stderr


def imports_of(*words, **flags):
    """Return the modules that a command imports once the cache is warm."""
    lookonce(*words, **flags)
    done = lookonce(*words, **flags, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"})
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run demo --blur person car", "as in --blur person,car."),
        ("run --classes person, car demo", "as in --classes person,car."),
        ("run demo --classes 0 2", "as in --classes 0,2."),
        ("bench demo --size 320 512", "as in --size 320,512."),
        ("bench demo --model builtin yolox-nano", "as in --model builtin,yolox-nano."),
        # These have real sources after the flag, and so get as far as the other mistake.
        ("run --classes 0 1", "--frames"),
        ("run 0 --classes person 1", "--frames"),
        ("run --classes person demo", "--frames"),
        ("run --blur person docs", "--frames"),
    ],
)
@pytest.mark.quick
def test_a_list_with_spaces_is_not_taken_for_sources(words, message):
    assert message in lookonce_here(*words.split(), frames=0, status=2, cwd=ROOT).stderr


@pytest.mark.parametrize("words", [["--help"], ["run", "--help"]])
def test_help_imports_no_heavy_library(words):
    imported = imports_of(*words)
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "av", "cv2"}


@pytest.mark.quick
def test_cached_help_is_the_commands_own_and_follows_the_terminal_and_the_code(empty_cache, tmp_path, monkeypatch):
    for columns in ("80", "60", "80"):
        monkeypatch.setenv("COLUMNS", columns)
        assert lookonce_here("run", "--help").stdout == lookonce_here("run", "demo", "--help").stdout
    (tmp_path / "code/part").mkdir(parents=True)
    monkeypatch.setattr("lookonce.__path__", [str(tmp_path / "code")])
    for text in ("old", "newer"):
        (tmp_path / "code/part/module.py").write_text(text)
        assert cached_help("run", text.upper) == cached_help("run", str) == text.upper()


def test_a_run_imports_no_large_library_that_it_does_not_use(spotter, clip, tmp_path):
    imported = imports_of("run", clip, **spotter, frames=1, blur="red", record=tmp_path / "out.mp4", overwrite=True)
    assert "openvino" in imported
    assert not imported & {"asyncio", "scipy", "openvino.tools.ovc.convert"}


def test_windows_leaves_variables_to_us():
    """Typer expands them only where `os.name` is "nt"."""
    script = f"""
import os, types, typer.core, {main.__name__} as main
typer.core.os = types.SimpleNamespace(**{{**vars(os), "name": "nt"}})
main.main()"""
    environment = {**os.environ, "NAME": "expanded", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script, "${NAME}"], capture_output=True, text=True, env=environment)
    assert "No such command '${NAME}'" in done.stderr
