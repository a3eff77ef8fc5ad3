"""What the sizes of packets can tell of a scene, and when they are known to tell nothing."""

import numpy as np
import pytest

from lookonce.media.holding.packet_sizes import PacketSizes
from lookonce_engines.core.geometry import Size

pytestmark = pytest.mark.quick

FULL_HD = Size(1920, 1080)
USUAL = 550 + 700 * np.exp(-np.arange(49) / 5)  # as x264 codes a noisy, empty room


def groups(usual=USUAL, noise=50, seed=0):
    chance = np.random.default_rng(seed)
    while True:
        yield chance.normal(usual, noise).round().astype(int)


def learnt(source, count=6):
    known = PacketSizes()
    for _ in range(count):
        known.learn(next(source).tolist(), FULL_HD)
    return known


def first_sign(known, sizes):
    return next((count - 1 for count in range(1, len(sizes) + 1) if known.show_a_change(sizes[:count].tolist())), None)


@pytest.mark.parametrize("count", [2, 6])
def test_noise_is_seldom_a_sign_and_a_small_lasting_rise_soon_is(count):
    false_signs = 0
    for seed in range(50):
        source = groups(seed=seed)
        known = learnt(source, count)
        assert known.are_telling
        false_signs += first_sign(known, next(source)) is not None
        sizes = USUAL.copy()
        sizes[20:] += 220
        assert 20 <= first_sign(known, sizes) < 26
    assert false_signs <= 3


def test_a_clock_s_tick_is_learnt_wherever_it_falls():
    def ticking():
        for number, sizes in enumerate(groups()):
            sizes[7 * number % 25 :: 25] += 400
            yield sizes

    source = ticking()
    known = learnt(source)
    assert known.are_telling
    assert [first_sign(known, next(source)) for _ in range(10)].count(None) >= 9
    assert first_sign(known, USUAL + 1400 * (np.arange(49) == 30)) == 30


@pytest.mark.parametrize(("usual", "noise"), [(USUAL + 2000, 400), (np.full(49, 20_000), 0)])
def test_heavy_noise_and_a_constant_bit_rate_tell_nothing(usual, noise):
    assert not learnt(groups(usual, noise)).are_telling


def test_sizes_that_drop_and_a_keyframe_that_stays_away_are_signs_too():
    known = learnt(groups())
    assert first_sign(known, USUAL / 2) is not None
    assert first_sign(known, np.append(USUAL, USUAL[-5:])) == 50
