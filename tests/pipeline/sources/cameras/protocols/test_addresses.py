"""What the addresses of each protocol mean, and what is shown of them."""

import pytest

from lookonce.settings.addresses import CAMERA_SCHEMES, may_hold_a_secret, parse_address
from lookonce.settings.srt_options import srt_endpoint
from lookonce.sources.cameras.protocols.registry import FEEDS

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtmp://host/live/SECRET", "rtmp://host/live"),
        ("rtmps://me:SECRET@host:443/live/SECRET/SECRET?SECRET", "rtmps://host:443/live"),
        ("rtmp://host/SECRET", "rtmp://host"),
        ("RTMPS://host/live/SECRET", "rtmps://host/live"),
        ("srt://host:9000?streamid=read:cam:me:SECRET&passphrase=SECRET-SECRET", "srt://host:9000"),
        ("SRT://:9000?mode=listener&streamid=#!::u=SECRET", "srt://:9000"),
    ],
)
def test_no_key_or_passphrase_is_shown(url, shown):
    address = parse_address(url)
    assert address.shown == shown and "SECRET" in address.target and may_hold_a_secret(url)


def test_an_srt_address_means_what_it_does_to_ffmpeg(monkeypatch):
    monkeypatch.setenv("PHRASE", "a&b=c+d %41#")
    target = parse_address("srt://[::1]:9000?streamid=#!::r=a+b,m=request&passphrase=${PHRASE}&latency=200000").target
    assert srt_endpoint(target) == ("::1", 9000, False, "a&b=c+d %41#", "#!::r=a+b,m=request", 200000)


@pytest.mark.parametrize(
    "rest", ["?passphrase=SECRET-SECRET", ":1?passphrase=SECRET", ":1?passphrase=SECRET&SECRET", ":1?mode=SECRET"]
)
def test_a_wrong_srt_address_is_refused_without_being_repeated(rest):
    with pytest.raises(ValueError, match=r"port|SRT") as refusal:
        parse_address(f"srt://host{rest}")
    assert "SECRET" not in str(refusal.value)


def test_every_kind_of_address_has_a_feed_and_every_feed_an_address():
    urls = [f"{scheme}://camera.local:9000" for scheme in CAMERA_SCHEMES]
    addresses = map(parse_address, [*urls, "0", "lavfi:testsrc2", "replay:clip.mp4"])
    assert {address.kind for address in addresses} == FEEDS.keys()
