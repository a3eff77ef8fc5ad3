"""Draws names that OpenCV's font lacks, such as Chinese, Arabic or Thai ones, with the fonts of this machine."""

import contextlib
import functools
import itertools
import logging
import os
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lookonce_engines.core.geometry import Pixels

log = logging.getLogger(__name__)

_FOLDERS = (
    "/usr/share/fonts",
    "/usr/local/share/fonts",
    "~/.local/share/fonts",
    "/System/Library/Fonts",
    "/Library/Fonts",
    f"{os.environ.get('WINDIR', 'C:/Windows')}/Fonts",
)
_SUFFIXES = (".ttf", ".ttc", ".otf")
_UNUSUAL_STYLES = ("bold", "italic", "oblique", "mono", "serif", "light", "thin", "condensed")
_NO_CHARACTER = "\U0010ffff"  # no font has this character, so each draws its sign for a missing one
_PROBE_SIZE = 12
_TEXT_SHARE = 0.72  # of a label's height
_BASELINE_SHARE = 0.76


def text_coverage(text: str, height: int) -> Pixels | None:
    """Return how much ink each pixel of a line of text has, from 0 to 255. Return None if no font has its letters."""
    paths = [_font_with(character) for character in text]
    if None in paths:
        return None
    runs = []
    for path, pairs in itertools.groupby(zip(paths, text, strict=True), key=lambda pair: pair[0]):
        font = ImageFont.truetype(str(path), height * _TEXT_SHARE)
        runs.append((font, "".join(character for _, character in pairs)))
    lefts = list(itertools.accumulate((font.getlength(run) for font, run in runs), initial=0.0))
    image = Image.new("L", (round(lefts[-1]) + 1, height))
    for (font, run), left in zip(runs, lefts, strict=False):
        ImageDraw.Draw(image).text((left, height * _BASELINE_SHARE), run, 255, font, anchor="ls")
    return np.asarray(image)


@functools.cache
def _font_with(character: str) -> Path | None:
    """Return the plainest font that has this character."""
    for path in _font_files():
        with contextlib.suppress(OSError):  # a font of coloured pictures has no such size
            font = ImageFont.truetype(path, _PROBE_SIZE)
            if bytes(font.getmask(character)) != bytes(font.getmask(_NO_CHARACTER)) or character.isspace():
                return path
    log.warning(f"No font on this machine has '{character}', so pictures show a ?. On Debian, install fonts-noto.")
    return None


@functools.cache
def _font_files() -> list[Path]:
    folders = (Path(os.path.expanduser(folder)) for folder in _FOLDERS)  # noqa: PTH111  # it never raises
    paths = [path for folder in folders for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES]
    return sorted(paths, key=lambda path: (sum(style in path.stem.lower() for style in _UNUSUAL_STYLES), path.name))
