"""Fills the page's template with a report."""

import base64
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from lookonce.history.filters import EventFilter
from lookonce.media.drawing import as_jpeg
from lookonce.reports import tables
from lookonce.reports.page import charts
from lookonce.reports.page.background import NO_PICTURE, scene_picture
from lookonce.reports.page.heat import SceneHeat, painted, read_heat, scale_colours
from lookonce.reports.summing import SourceReport
from lookonce.settings.areas import WHOLE_PICTURE, Line
from lookonce_engines.core.errors import InputError

log = logging.getLogger(__name__)

MAX_PAGE_CELLS = 100_000  # each is one area in one interval
_MOST_HEAT_MAPS = 50
_ARROW_SHARE = 0.06  # of the picture's longer side


def report_page(
    reports: Sequence[SourceReport], file: Path, wanted: EventFilter, title: str, picture: Path | None
) -> str:
    """Return the HTML of the reports of a history or a log. `picture` is a picture or a video of the scene."""
    cells = sum(len(report.watched_seconds) * max(1, len(tables.main_areas(report))) for report in reports)
    if cells > MAX_PAGE_CELLS:
        raise InputError(
            f"The page would show {cells:,} counts, and the limit is {MAX_PAGE_CELLS:,}. Give a longer --every."
        )
    heats = read_heat(file, wanted, reports)
    if picture and len({heat.latest.source for heat in heats if heat}) > 1:
        raise InputError("--picture shows one scene, and the report has several. Choose one with --source.")
    if not all(heats):
        log.warning("Some sources get no heat map: an earlier version made them, or the log's .periods file is gone.")
    if len(heats) > _MOST_HEAT_MAPS:
        log.warning(f"Only the first {_MOST_HEAT_MAPS} sources get a heat map. Choose others with --source.")
    colours = charts.class_colours(reports)
    names = _headings(reports)
    sections = [
        {
            "name": names[number],
            "span": tables.span_sentence(report),
            "tables": tables.summary_tables(report),
            "scene": _scene(heat, file, picture) if heat and number < _MOST_HEAT_MAPS else None,
            "charts": list(charts.charts_of(report, colours)),
            "ticks": charts.time_ticks(report),
            "interval_count": len(report.watched_seconds),
            "intervals": tables.interval_table(report),
        }
        for number, (report, heat) in enumerate(zip(reports, heats, strict=True))
    ]
    loader = jinja2.PackageLoader(__package__, ".")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    classes = ", ".join(map(tables.shown_name, wanted.labels))
    page = templates.get_template("template.html")
    return page.render(title=tables.shown_name(title), classes=classes, sections=sections, scale=scale_colours())


def _headings(reports: Sequence[SourceReport]) -> list[str]:
    """Return the sources' names. Videos lose their folders, which mean nothing to a client, if they still differ."""
    names = [report.timeline.name for report in reports]
    short = [
        name if report.timeline.is_camera else Path(name).name for name, report in zip(names, reports, strict=True)
    ]
    return [tables.shown_name(name) for name in (short if len(set(short)) == len(short) else names)]


def _scene(heat: SceneHeat, file: Path, picture: Path | None) -> dict[str, Any]:
    """Return what the template needs to draw a heat map with its zones and lines, in the pixels of its picture."""
    background = scene_picture(heat, file, picture)
    if background.note == NO_PICTURE:
        log.warning(f"The heat map of {heat.latest.source} has no picture under it. Give one with --picture.")
    height, width = background.bgr.shape[:2]
    outlines = []
    labels = []
    for area in heat.latest.zones + heat.latest.lines:
        if area.points == WHOLE_PICTURE.points:
            continue
        points = [(x * width, y * height) for x, y in area.points]
        outlines.append((points, isinstance(area, Line)))
        labels.append((area.name, *min(points, key=lambda point: point[::-1])))
        if isinstance(area, Line):
            arrow = _arrow(points, _ARROW_SHARE * max(width, height))
            outlines.append((arrow, True))
            labels.append((area.directions[0], *arrow[1]))
    return {
        "jpeg": base64.b64encode(as_jpeg(painted(background.bgr, heat))).decode(),
        "width": width,
        "height": height,
        "note": background.note,
        "outlines": [(" ".join(f"{x:.1f},{y:.1f}" for x, y in points), is_open) for points, is_open in outlines],
        "labels": [(tables.shown_name(name), 100 * x / width, 100 * y / height) for name, x, y in labels],
    }


def _arrow(ends: Sequence[tuple[float, float]], length: float) -> list[tuple[float, float]]:
    """Return the points of an arrow from a line's middle in its first direction. The second point is the tip."""
    start, end = (complex(*point) for point in ends)
    middle = (start + end) / 2
    shaft = 1j * (end - start) / math.dist(*ends) * length  # a quarter turn to the right
    tip = middle + shaft
    corners = (middle, tip, tip - shaft * (0.3 + 0.2j), tip, tip - shaft * (0.3 - 0.2j))
    return [(corner.real, corner.imag) for corner in corners]
