"""Splits and joins NAL units, the pieces that H.264 and H.265 video is made of."""

import re

_START_CODE = b"\x00\x00\x01"
_LENGTH_BYTES = 4
# The first byte of each unit that describes the whole sequence (SPS, VPS), that describes pictures (PPS), and that
# holds a slice of a picture.
_SEQUENCE_UNITS = {"h264": b"\x27\x47\x67", "hevc": b"\x40\x42"}
_PICTURE_UNITS = {"h264": b"\x28\x48\x68", "hevc": b"\x44"}
_FIRST_SLICE = {
    "h264": re.compile(rb"\x00\x00\x01[\x01\x21\x41\x61\x25\x45\x65]"),
    "hevc": re.compile(rb"\x00\x00\x01[\x00-\x3f]"),
}


def has_start_codes(content: bytes) -> bool:
    """Say whether the units are marked as in a stream, and not by their lengths as in an MP4."""
    return content.startswith((_START_CODE, b"\x00" + _START_CODE))


def parameter_sets(codec: str, content: bytes | memoryview) -> frozenset[bytes]:
    """Return the parameter sets that come before the first slice of a picture."""
    if codec not in _FIRST_SLICE:
        return frozenset()
    first_slice = _FIRST_SLICE[codec].search(content)
    head = bytes(content[: first_slice.start()] if first_slice else content)
    return frozenset(unit for unit in _units(head) if unit[0] in _SEQUENCE_UNITS[codec] + _PICTURE_UNITS[codec])


def sequence_sets(codec: str, sets: frozenset[bytes]) -> set[bytes]:
    """Return those of the sets that describe the whole sequence."""
    return {unit for unit in sets if unit[0] in _SEQUENCE_UNITS[codec]}


def in_order(sets: frozenset[bytes]) -> list[bytes]:
    """Return the sets, each after those that it refers to."""
    # The low five bits of the first byte rise in that order, in both codecs.
    return sorted(sets, key=lambda unit: (unit[0] & 0x1F, unit))


def with_start_codes(sets: frozenset[bytes]) -> bytes:
    """Join the sets in the order that a decoder needs."""
    return b"".join(b"\x00" + _START_CODE + unit for unit in in_order(sets))


def with_lengths(content: bytes) -> bytes:
    """Return the units as an MP4 holds them: each after its length in four bytes."""
    return b"".join(len(unit).to_bytes(_LENGTH_BYTES) + unit for unit in _units(content))


def without_lengths(content: bytes) -> bytes:
    """Return the units of an MP4's packet as a stream has them: each after a start code."""
    marked: list[bytes] = []
    position = 0
    while position + _LENGTH_BYTES < len(content):
        start = position + _LENGTH_BYTES
        position = start + int.from_bytes(content[position:start])
        marked += (_START_CODE, content[start:position])
    return b"".join(marked)


def _units(content: bytes) -> list[bytes]:
    # No unit ends in a zero, so such bytes are padding or belong to the next start code.
    units = (padded.rstrip(b"\x00") for padded in content.split(_START_CODE))
    return [unit for unit in units if unit]
