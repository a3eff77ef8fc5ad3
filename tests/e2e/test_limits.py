"""Input past a stated limit is refused by name, in a process that could not hold it and has little time."""

import resource
import socket
import struct
import subprocess
import zlib
from urllib.parse import urlsplit

import pytest

from lookonce import Pipeline
from support.command import command_line, lookonce
from support.networks import conv, detector_cfg, section

MEMORY, SECONDS = 700_000_000, 20


def refusal(*words, **flags):
    done = subprocess.run(
        command_line(*words, **flags),
        capture_output=True,
        text=True,
        timeout=SECONDS,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY)),
    )
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def png_of_nothing(side):
    chunks = b"IHDR" + struct.pack(">2I5B", side, side, 1, 0, 0, 0, 0), b"IDAT" + zlib.compress(bytes(10**7)), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def laughs(levels):
    return "l0: &l0 [a, b]\n" + "".join(f"l{n + 1}: &l{n + 1} [{', '.join([f'*l{n}'] * 9)}]\n" for n in range(levels))


FILES = {
    "picture": ("wide.png", png_of_nothing(30_000), "run", "the limit is 250,000,000 pixels"),
    "video": ("wide.y4m", b"YUV4MPEG2 W12000 H12000 F25:1 C420\nFRAME\n", "run", "the limit is 67,108,864 pixels"),
    "layers": ("a.cfg", detector_cfg(*[section("dropout")] * 2001), "info", "the limit is 2000"),
    "cfg size": ("a.cfg", detector_cfg("#" * 10**6), "info", "larger than 1 MB"),
    "weights": ("a.cfg", detector_cfg(conv(9000), conv(9000)), "info", "the limit is 500,000,000"),
    "values": ("a.cfg", detector_cfg(*[conv(64)] * 50, width=1024, height=1024), "info", "the limit is 3,000,000,000"),
    "config size": ("a.yaml", "#" * 1_000_001, "run demo --config", "larger than 1 MB"),
    "nesting": ("a.yaml", "sources: " + "[" * 400_000, "run --config", "20 levels"),
    "indentation": ("a.yaml", "".join(f"{' ' * n}a:\n" for n in range(1000)), "run --config", "20 levels"),
    "aliases": ("a.yaml", laughs(15), "run --config", "200,000 values"),
    "values in a config": ("a.yaml", f"classes: [{'1,' * 450_000}]", "run --config", "200,000 values"),
    "cameras": ("a.yaml", "sources:\n" + "- lavfi:testsrc2\n" * 257, "run --config", "the limit for one run is 256"),
    "labels' nesting": ("a.json", "[" * 10**6, "check-data --data", "not a COCO instances file"),
}


@pytest.mark.parametrize(("name", "content", "command", "message"), FILES.values(), ids=FILES)
def test_a_file_past_a_limit(tmp_path, name, content, command, message):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert message in refusal(*command.split(), tmp_path / name)


def test_a_size_at_which_a_network_would_not_fit_in_memory():
    assert "the limit is 3,000,000,000" in refusal("info", "yolov3", size=4096)
    lookonce("info", "yolov3", size="3840x2176")


@pytest.fixture
def ask(spotter, long_clip):
    """Opens a connection to a running web view, and sends it something."""
    with Pipeline(long_clip, **spotter, web=0) as pipeline:

        def send(request):
            client = socket.create_connection(("127.0.0.1", urlsplit(pipeline.web_url).port), timeout=SECONDS)
            client.sendall(request)
            return client

        yield send


HEAD = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
REQUESTS = {
    "within them": (HEAD + b"Connection: close\r\n\r\n", b"200"),
    "headers": (HEAD + b"Long: " + b"a" * 70_000, b"400"),
    "a body": (HEAD + b"Content-Length: 10000000000\r\n\r\nmore", b"413"),
    "a body in chunks": (HEAD + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n", b"413"),
}


@pytest.mark.parametrize(("request_bytes", "status"), REQUESTS.values(), ids=REQUESTS)
def test_a_web_request_past_a_limit_is_answered_and_closed(ask, request_bytes, status):
    with ask(request_bytes) as client, client.makefile("rb") as answer:
        assert answer.read().split()[1] == status


def test_silent_connections_do_not_lock_others_out_for_long(ask, monkeypatch):
    monkeypatch.setattr("lookonce.web.server._SECONDS_TO_ASK", 2)
    silent = [ask(HEAD[: number % 2 * 9]) for number in range(200)]
    with ask(HEAD + b"\r\n") as client:
        assert client.recv(12).endswith(b"503")
    for each in silent:
        with each:
            assert each.recv(1) == b""
    with ask(HEAD + b"\r\n") as client:
        assert client.recv(12).endswith(b"200")
