"""Finds the video decoders and encoders that work in this machine's hardware.

FFmpeg lists every one that it was built with, so each has to be tried.
"""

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
    """Return those of these kinds of hardware that can open an H.264 decoder on this machine."""
    built_in = hwdevices_available()
    return [kind for kind in kinds if kind in built_in and _can_decode(kind)]


def _can_decode(kind: str) -> bool:
    try:
        return av.CodecContext.create("h264", "r", HWAccel(kind, allow_software_fallback=False)).is_hwaccel
    except (av.FFmpegError, RuntimeError, ValueError):
        return False


def hardware_decoder(choice: str) -> HWAccel | None:
    """Return the hardware that `--decoder` chooses, or None for the CPU.

    A codec that the hardware lacks is still decoded, by the CPU.
    """
    if choice == "cpu":
        return None
    working = working_decoders(_DECODERS if choice == "auto" else (choice,))
    if working:
        return HWAccel(working[0], allow_software_fallback=True)
    if choice == "auto":
        return None
    raise InputError(f"There is no {choice} decoder here, or this PyAV was built without it. Use --decoder auto.")


def nvenc_takes(size: Size) -> bool:
    """Say whether NVIDIA's encoder can take a video of this size now.

    Ask for each file: NVENC has limits of size, and a consumer's card allows only a few videos at once.
    """
    try:
        codec = cast(av.VideoCodecContext, av.CodecContext.create(NVENC, "w"))
        codec.width, codec.height = size
        codec.pix_fmt = "yuv420p"
        codec.time_base = Fraction(1, 30)
        codec.options = dict(NVENC_OPTIONS)
        codec.open()
    except (av.FFmpegError, ValueError):
        return False
    return True
