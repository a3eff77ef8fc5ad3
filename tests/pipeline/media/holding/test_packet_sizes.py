"""What the sizes of packets can tell of a scene, and when they are known to tell nothing."""

import numpy as np
import pytest

from lookonce.media.holding.packet_sizes import KeyframeSizes, PacketSizes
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


def verdicts(known, sizes):
    return [known.judge(sizes[:count].tolist()) for count in range(1, len(sizes) + 1)]


def first_sign(known, sizes):
    return next((place for place, verdict in enumerate(verdicts(known, sizes)) if verdict == "changed"), None)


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


@pytest.mark.parametrize(("noise", "most_doubted"), [(5, 0.05), (50, 0.15), (80, 0.45)])
def test_a_packet_in_which_a_small_person_appears_is_doubted_whatever_the_noise(noise, most_doubted):
    doubted = []
    noticed = []
    for seed in range(20):
        source = groups(noise=noise, seed=seed)
        known = learnt(source, 10)
        assert known.are_telling
        sizes = next(source)
        doubted += [verdict != "usual" for verdict in verdicts(known, sizes)]
        noticed += [known.judge([*sizes[:place], sizes[place] + 200]) != "usual" for place in range(49)]
    assert np.mean(doubted) < most_doubted
    assert np.mean(noticed) > 0.96


@pytest.mark.parametrize(("usual", "noise"), [(USUAL + 2000, 150), (np.full(49, 20_000), 0)])
def test_noise_that_could_hide_a_small_person_and_a_constant_bit_rate_tell_nothing(usual, noise):
    assert not learnt(groups(usual, noise)).are_telling


@pytest.mark.parametrize(
    ("usual", "most_doubted"),
    [(USUAL, 0.115), (USUAL + 300 * (np.arange(49) % 3 == 0), 0.18), (USUAL + 400 * (np.arange(49) == 24), 0.115)],
    ids=["even", "with B-frames", "with a clock"],
)
def test_few_groups_are_enough_to_learn_even_sizes_and_uneven_ones_are_not_smoothed_away(usual, most_doubted):
    doubted = []
    for seed in range(30):
        source = groups(usual, seed=seed)
        known = learnt(source, 3)
        doubted.append([verdict != "usual" for verdict in verdicts(known, next(source))])
    assert np.mean(doubted) < most_doubted
    assert np.mean(doubted, axis=0).max() < 0.5


def test_sizes_that_have_dropped_hide_no_rise():
    sizes = USUAL - 300
    sizes[30] += 200
    assert verdicts(learnt(groups()), sizes)[20:33] == ["usual"] * 10 + ["doubtful"] + ["usual"] * 2


def test_a_keyframe_that_stays_away_is_a_sign():
    assert first_sign(learnt(groups()), np.append(USUAL, USUAL[-5:])) == 50


def test_a_keyframe_is_usual_once_its_steps_in_size_are_known():
    keyframes = KeyframeSizes()
    answers = []
    for size in (84_000, 84_400, 83_900, 84_300, 84_000, 88_000, 88_300):
        keyframes.add(size)
        answers.append(keyframes.is_last_usual)
    assert answers == [False, False, False, True, True, False, True]
