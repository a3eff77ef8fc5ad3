"""The units of H.264 and H.265, with start codes and with lengths."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce.media import nal_units

pytestmark = pytest.mark.quick


SPS = b"\x67\x42\x1f"
PPS = b"\x68\xce\x3c"
KEYFRAME_SLICE = b"\x65\x88\x84"

# No real unit ends in a zero or holds a start code. These hold no zero at all.
units = st.binary(min_size=1, max_size=20).map(lambda unit: unit.replace(b"\x00", b"\x02"))
start_codes = st.sampled_from([b"\x00\x00\x01", b"\x00\x00\x00\x01", b"\x00\x00\x00\x00\x01"])


@given(st.lists(st.tuples(start_codes, units), max_size=6))
def test_each_start_code_becomes_the_length_of_its_unit(stream):
    content = b"".join(code + unit for code, unit in stream)
    assert nal_units.with_lengths(content) == b"".join(len(unit).to_bytes(4) + unit for _, unit in stream)


def test_only_the_sets_before_the_first_slice_count_and_they_are_joined_in_their_order():
    later_pps = b"\x68\xff"
    content = b"".join(b"\x00\x00\x01" + unit for unit in (PPS, SPS, KEYFRAME_SLICE, later_pps))
    sets = nal_units.parameter_sets("h264", content)
    assert sets == {SPS, PPS}
    assert nal_units.sequence_sets("h264", sets) == {SPS}
    assert nal_units.with_start_codes(sets) == b"\x00\x00\x00\x01" + SPS + b"\x00\x00\x00\x01" + PPS
