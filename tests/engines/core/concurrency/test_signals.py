import signal

import pytest

from lookonce_engines.core.concurrency.signals import on_first_signal

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("first", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("second", [signal.SIGINT, signal.SIGTERM])
def test_the_first_signal_stops_and_the_second_interrupts(first, second):
    earlier = signal.getsignal(first)
    stops = []
    with on_first_signal(lambda: stops.append("stop")):
        signal.raise_signal(first)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(second)
    assert stops == ["stop"]
    assert signal.getsignal(first) == earlier
