import math
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce.settings.times import parse_span, time_in_name

pytestmark = pytest.mark.quick

MORNING = datetime(2027, 1, 5, 8, 30)


def local(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("since", "until", "start", "end"),
    [
        ("22:00", "06:00", "2027-01-04 22:00", "2027-01-05 06:00"),
        ("7:15", "23:59:30", "2027-01-05 07:15", "2027-01-05 23:59:30"),
        ("2027-01-01", "06:00", "2027-01-01 00:00", "2027-01-01 06:00"),
        ("2d", "06:00", "2027-01-03 08:30", "2027-01-05 06:00"),
        ("1h30m", " 90 S", "2027-01-05 07:00", "2027-01-05 08:28:30"),
        ("2027-01-04t10:00z", "2027-01-04 12:00+01:00", "2027-01-04 10:00Z", "2027-01-04 11:00Z"),
    ],
)
def test_a_span_is_what_a_person_means_by_it(since, until, start, end):
    assert parse_span(since, until, MORNING) == (local(start), local(end))


def test_a_missing_end_is_open():
    assert parse_span(None, "1798879863.5") == (-math.inf, 1798879863.5)


@given(st.text("0123456789:-+.TZhmd ", max_size=22))
def test_any_text_is_a_time_or_gets_advice(text):
    try:
        assert math.isfinite(parse_span(text, "06:00")[1])
    except ValueError as error:
        assert "is not a time" in str(error)


def test_times_in_file_names():
    assert time_in_name("gate_2027-01-01_13-00-00+0100_2.mp4") == datetime(2027, 1, 1, 12, tzinfo=UTC).timestamp()
    assert time_in_name("VID_20270101_130005.mp4") == local("2027-01-01 13:00:05")
    assert time_in_name("ch01-20271301130005.mp4") is time_in_name("gate.mp4") is None
