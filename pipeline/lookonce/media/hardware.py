"""Video decoders and encoders in hardware. FFmpeg lists what it was built with, so each is tried."""

import contextlib
from fractions import Fraction
from typing import cast

import av
from av.codec.hwaccel import HWAccel, hwdevices_available

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Size

NVENC = "h264_nvenc"
# Without delay, each frame gives its packet at once, as with x264, and a kill loses no more.
NVENC_OPTIONS = {"preset": "p1", "tune": "ll", "rc": "constqp", "qp": "24", "bf": "0", "delay": "0", "zerolatency": "1"}
# Only a PyAV that was built from source can have VAAPI, so `auto` tries it although it cannot be named.
_DECODERS = ("cuda", "videotoolbox", "d3d11va", "vaapi")


def working_decoders(kinds: tuple[str, ...] = _DECODERS) -> list[str]:
    working = []
    for kind in filter(hwdevices_available().__contains__, kinds):
        with contextlib.suppress(av.FFmpegError, RuntimeError, ValueError):
            if av.CodecContext.create("h264", "r", HWAccel(kind, allow_software_fallback=False)).is_hwaccel:
                working.append(kind)
    return working


def hardware_decoder(choice: str) -> HWAccel | None:
    """A codec that the hardware lacks is still decoded, by the CPU."""
    if working := working_decoders({"cpu": (), "auto": _DECODERS}.get(choice, (choice,))):
        return HWAccel(working[0], allow_software_fallback=True)
    if choice in ("cpu", "auto"):
        return None
    raise InputError(f"There is no {choice} decoder here, or this PyAV was built without it. Use --decoder auto.")


def nvenc_takes(size: Size) -> bool:
    """Asked for each file: it has limits of size, and a consumer's card allows only a few videos at once."""
    try:
        codec = cast(av.VideoCodecContext, av.CodecContext.create(NVENC, "w"))
        (codec.width, codec.height), codec.pix_fmt, codec.time_base = size, "yuv420p", Fraction(1, 30)
        codec.options = dict(NVENC_OPTIONS)
        codec.open()
    except (av.FFmpegError, ValueError):
        return False
    return True
