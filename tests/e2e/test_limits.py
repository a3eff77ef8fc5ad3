"""Input past a stated limit is refused by name, in a process that could not hold it and has little time."""

import multiprocessing
import resource
import struct
import zlib

import pytest

from support.command import lookonce_here
from support.networks import conv, detector_cfg, section

MEMORY = 700_000_000
SECONDS = 20


@pytest.fixture(scope="module")
def refusal():
    """Runs a command that must exit with 2, and returns its message. One process runs them all, to save its imports."""
    limit = resource.RLIMIT_DATA, (MEMORY, MEMORY)
    with multiprocessing.get_context("spawn").Pool(1, resource.setrlimit, limit) as process:

        def run(*words, **flags):
            return process.apply_async(lookonce_here, words, {**flags, "status": 2}).get(SECONDS).stderr

        yield run


def png_of_nothing(side):
    chunks = b"IHDR" + struct.pack(">2I5B", side, side, 1, 0, 0, 0, 0), b"IDAT" + zlib.compress(bytes(10**7)), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def laughs(levels):
    """Return YAML whose aliases expand nine times at each level."""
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
def test_a_file_past_a_limit(refusal, tmp_path, name, content, command, message):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert message in refusal(*command.split(), tmp_path / name)


def test_a_size_at_which_a_network_would_not_fit_in_memory(refusal):
    assert "the limit is 3,000,000,000" in refusal("info", "yolov3", size=4096)
    lookonce_here("info", "yolov3", size="3840x2176")
