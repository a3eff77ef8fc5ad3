"""A file's times, from timestamps that cannot be relied on."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce.sources.files.clock import FileClock

pytestmark = pytest.mark.quick


@given(st.lists(st.tuples(st.none() | st.integers(-5000, 5000), st.none() | st.integers(0, 99)), max_size=30))
def test_time_only_goes_forward(stamps):
    clock = FileClock(Fraction(1, 1000), start=0)
    times = [clock.time_of(*stamp) for stamp in stamps]
    assert (np.diff([-1e-9, *times]) > 0).all()
