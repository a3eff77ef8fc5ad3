import numpy as np
import pytest

from lookonce.media.canvas import Canvas
from lookonce.media.fonts import text_coverage
from lookonce.media.yuv import ColourSpace
from support.needs import need


@pytest.mark.parametrize("colours", [None, ColourSpace()], ids=["BGR", "YUV"])
def test_names_in_any_script_are_drawn_as_themselves(colours):
    need(text_coverage("入口", 18) is not None, "a font with Chinese characters")
    pictures = []
    for name in ("入口: 1", "出口: 1", "??: 1", "\U0010fff0: 1"):  # no font has the last
        shapes = [(40, 80, 3)] if colours is None else [(40, 80), (20, 40), (20, 40)]
        canvas = Canvas([np.zeros(shape, np.uint8) for shape in shapes], colours)
        canvas.label(name, (0, 0), (255, 255, 255))
        pictures.append(canvas.planes[0].tobytes())
    assert len(set(pictures)) == 4
