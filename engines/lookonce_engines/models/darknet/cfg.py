"""Turns the sections of a cfg into a layer graph. The defaults are those of Darknet's parser.c."""

import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast, get_args

from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.files import read_text
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.tree import Tree
from lookonce_engines.models.darknet import heads, layers
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.layers import Activation, Layer, Pair
from lookonce_engines.models.darknet.names import find_moved
from lookonce_engines.models.darknet.sections import Section, read_sections
from lookonce_engines.models.darknet.tree_files import read_tree

log = logging.getLogger(__name__)

MAX_CFG_MB = 1
MAX_LAYERS = 2000

# Keys that change what a layer computes in either fork of Darknet and that lookonce does not implement, with the
# value that switches each off. Any other unread key only steers training, or Darknet ignores it too.
_UNSUPPORTED_KEYS: dict[str, str | None] = {
    **dict.fromkeys(("xnor", "binary", "bin_output", "flipped", "antialiasing", "coordconv"), "0"),
    **dict.fromkeys(("sway", "rotate", "stretch", "stretch_sway", "maxpool_depth", "maxpool_zero_nonmax"), "0"),
    **dict.fromkeys(
        ("dontload", "dontloadscales", "numload", "flatten", "extra", "background", "classfix", "spatial"), "0"
    ),
    "alpha": "1",
    "beta": "1",
    "coords": "4",
    "weights_type": "none",
    "share_index": None,
}
_ALIASES = {
    "conv": "convolutional",
    "max": "maxpool",
    "avg": "avgpool",
    "network": "net",
    "conn": "connected",
    "soft": "softmax",
}


def read_cfg(path: Path) -> Graph:
    """Return the layer graph that a cfg file describes."""
    # Only comments can hold text outside ASCII, so their encoding does not matter.
    return parse_cfg(read_text(path, MAX_CFG_MB, errors="replace"), str(path))


def parse_cfg(text: str, origin: str, tree: Tree | None = None) -> Graph:
    """Return the layer graph that a cfg's text describes.

    `origin` names the file in errors, and a `tree=` file is looked for beside it. If `tree` is given, it stands in for
    that file.
    """
    sections = read_sections(text, origin)
    if not sections or _ALIASES.get(sections[0].name, sections[0].name) != "net":
        raise InputError(f"{origin} is not a Darknet cfg: it must start with a [net] section.")
    net, *rest = sections
    if rest and rest[-1].name == "cost":  # an old classifier's loss, which passes its input on
        rest.pop()
    if len(rest) > MAX_LAYERS:
        raise InputError(f"{origin} has {len(rest)} layers; the limit is {MAX_LAYERS}.")
    channels = net.integer("channels")
    if channels not in (1, 3):
        raise net.error(f"channels={channels} is not supported; pictures have 1 or 3.", "channels")

    @functools.cache  # several heads name the same file
    def tree_at(written: str) -> Tree:
        return tree or read_tree(find_moved(written, Path(origin)))

    graph = Graph(
        size=Size(net.integer("width"), net.integer("height")),
        channels=channels,
        layers=tuple(_layer(section, index, tree_at) for index, section in enumerate(rest)),
        letterbox=net.switch("letter_box"),
        origin=origin,
    )
    _check_heads(graph)
    return graph


def _layer(section: Section, index: int, tree_at: Callable[[str], Tree]) -> Layer:
    """Return layer number `index`, which a cfg's section describes.

    `tree_at` reads the file that a `tree=` key names.
    """
    name = _ALIASES.get(section.name, section.name)
    if name not in _READERS:
        raise section.error(f"[{name}] layers are not supported.{did_you_mean(name, _READERS)}")
    for key, value in section.values.items():
        if key in _UNSUPPORTED_KEYS and not _is_switched_off(section, key):
            raise section.error(f"`{key}={value}` in [{name}] changes the output and is not supported.", key)
    kind, settings = _READERS[name](section, index)
    if "tree" in section.values:
        if not issubclass(kind, heads.AnchoredHead | heads.Softmax):
            raise section.error(f"`tree` goes in [region], [yolo] or [softmax], and not in [{name}].", "tree")
        settings["tree"] = tree_at(section.as_written["tree"])
    return kind(**{"sources": (index - 1,), "line": section.line, **settings})


def _is_switched_off(section: Section, key: str) -> bool:
    """Say whether an unsupported key has the value with which it changes nothing."""
    off = _UNSUPPORTED_KEYS[key]
    if off is None:
        return False
    return section.values[key] == off or (off.isdigit() and section.number(key, 0) == int(off))


# Each function below reads one kind of section, and returns the layer's class and its fields.
_LayerSpec = tuple[type[Layer], dict[str, Any]]


def _convolutional(section: Section, index: int) -> _LayerSpec:
    size = section.integer("size", 1)
    dilation = section.integer("dilation", 1) if size > 1 else 1
    padding = size // 2 if section.switch("pad") else section.integer("padding", 0, minimum=0)
    if dilation > 1 and 2 * padding != size - 1:
        raise section.error("`dilation` needs an odd `size` and `pad=1`.", "dilation")
    return layers.Convolutional, {
        "filters": section.integer("filters", 1),
        "size": size,
        "stride": _strides(section),
        "padding": padding * dilation,
        "dilation": dilation,
        "groups": section.integer("groups", 1),
        "batch_norm": section.switch("batch_normalize") or section.switch("cbn"),
        "activation": _activation(section, "logistic"),
    }


def _maxpool(section: Section, index: int) -> _LayerSpec:
    size = section.integer("size", section.integer("stride", 1))
    padding = section.integer("padding", size - 1, minimum=0)
    return layers.MaxPool, {"size": size, "stride": _strides(section), "padding": padding}


def _route(section: Section, index: int) -> _LayerSpec:
    return layers.Route, {
        "sources": _references(section, "layers", index),
        "groups": section.integer("groups", 1),
        "group_id": section.integer("group_id", 0, minimum=0),
    }


def _shortcut(section: Section, index: int) -> _LayerSpec:
    sources = (index - 1, *_references(section, "from", index))
    return layers.Shortcut, {"sources": sources, "activation": _activation(section, "linear")}


def _gate(section: Section, index: int) -> _LayerSpec:
    sources = (index - 1, _references(section, "from", index)[0])
    return layers.Gate, {"sources": sources, "activation": _activation(section, "linear")}


def _upsample(section: Section, index: int) -> _LayerSpec:
    return layers.Upsample, {"stride": section.integer("stride", 2), "scale": section.number("scale", 1.0)}


def _reorg(section: Section, index: int) -> _LayerSpec:
    if section.switch("reverse"):
        raise section.error(f"`reverse=1` in [{section.name}] changes the output and is not supported.", "reverse")
    return layers.Reorg, {"stride": section.integer("stride", 1), "space_to_depth": section.name == "reorg3d"}


def _dropout(section: Section, index: int) -> _LayerSpec:
    probability = section.number("probability", 0.2)
    if not 0 <= probability <= 1:
        raise section.error("`probability` must be from 0 to 1.", "probability")
    return layers.Dropout, {"probability": probability}


def _yolo(section: Section, index: int) -> _LayerSpec:
    settings = _head(section)
    count = len(settings["anchors"])
    mask = section.integers("mask") if "mask" in section.values else tuple(range(count))
    if not all(0 <= anchor < count for anchor in mask):
        raise section.error(f"`mask` must name anchors from 0 to {count - 1}, as num={count}.", "mask")
    coordinates = {"scale_xy": section.number("scale_x_y", 1.0), "new_coords": section.switch("new_coords")}
    return heads.Yolo, {**settings, **coordinates, "mask": mask}


def _region(section: Section, index: int) -> _LayerSpec:
    kind = heads.Region if section.name == "region" else heads.OffsetRegion
    return kind, {**_head(section), "softmax": section.switch("softmax") or "tree" in section.values}


def _connected(section: Section, index: int) -> _LayerSpec:
    return layers.Connected, {
        "outputs": section.integer("output", 1),
        "batch_norm": section.switch("batch_normalize"),
        "activation": _activation(section, "logistic"),
    }


def _local(section: Section, index: int) -> _LayerSpec:
    size = section.integer("size", 1)
    padding = section.integer("pad", 0, minimum=0)
    if padding and (size, padding) != (3, 1):
        raise section.error("[local] can be padded only with `pad=1` and `size=3`.", "pad")
    return layers.Local, {
        "filters": section.integer("filters", 1),
        "size": size,
        "stride": section.integer("stride", 1),
        "padding": padding,
        "activation": _activation(section, "logistic"),
    }


def _crop(section: Section, index: int) -> _LayerSpec:
    sides = {side: section.integer(f"crop_{side}", 1) for side in ("height", "width")}
    return layers.Crop, {**sides, "adjust": not section.switch("noadjust")}


def _detection(section: Section, index: int) -> _LayerSpec:
    counts = {
        "classes": section.integer("classes", 1),
        "side": section.integer("side", 7),
        "boxes": section.integer("num", 1),
    }
    return heads.Detection, {**counts, "sqrt": section.switch("sqrt"), "softmax": section.switch("softmax")}


def _softmax(section: Section, index: int) -> _LayerSpec:
    if section.integer("groups", 1) != 1:
        raise section.error("`groups` in [softmax] changes the output and is not supported.", "groups")
    temperature = section.number("temperature", 1.0)
    if temperature <= 0:
        raise section.error("`temperature` must be more than 0.", "temperature")
    return heads.Softmax, {"temperature": temperature}


_READERS: dict[str, Callable[[Section, int], _LayerSpec]] = {
    "convolutional": _convolutional,
    "maxpool": _maxpool,
    "avgpool": lambda section, index: (layers.AvgPool, {}),
    "route": _route,
    "shortcut": _shortcut,
    "scale_channels": _gate,
    "sam": _gate,
    "upsample": _upsample,
    "reorg": _reorg,
    "reorg3d": _reorg,
    "dropout": _dropout,
    "connected": _connected,
    "local": _local,
    "crop": _crop,
    "softmax": _softmax,
    "detection": _detection,
    "yolo": _yolo,
    "region": _region,
    "offsetregion": _region,  # lookonce's own. As a key of [region], other readers would skip it and give wrong boxes.
}


def _head(section: Section) -> dict[str, Any]:
    """Return the `classes` and `anchors` of a [yolo] or [region] section, as fields for its layer."""
    count = section.integer("num", 1)
    sides = section.numbers("anchors")[: 2 * count]
    if len(sides) < 2 * count:
        raise section.error(f"num={count} needs {2 * count} numbers in `anchors`, which has {len(sides)}.", "anchors")
    return {"classes": section.integer("classes", 20), "anchors": tuple(zip(sides[::2], sides[1::2], strict=True))}


def _strides(section: Section) -> Pair:
    stride = section.integer("stride", 1)
    return section.integer("stride_y", stride), section.integer("stride_x", stride)


def _activation(section: Section, default: Activation) -> Activation:
    name = section.text("activation", default)
    if name not in get_args(Activation):
        raise section.error(f"`activation={name}` is not one of {', '.join(get_args(Activation))}.", "activation")
    return cast(Activation, name)


def _references(section: Section, key: str, index: int) -> tuple[int, ...]:
    """Return the numbers of the layers that a key names.

    Negative ones count back from `index`, the section's own layer.
    """
    references = tuple(index + number if number < 0 else number for number in section.integers(key))
    if not all(0 <= reference < index for reference in references):
        raise section.error(f"`{key}={section.text(key)}` must name layers before this one, number {index}.", key)
    return references


def _check_heads(graph: Graph) -> None:
    """Raise `InputError` unless the graph has heads, none feeds another layer, and all can be decoded together."""
    if not graph.heads:
        raise InputError(f"{graph.origin} has no head: no [yolo], [region], [detection] or [softmax] layer.")
    for index, layer in enumerate(graph.layers):
        if any(source in graph.heads for source in layer.sources):
            raise InputError(f"{graph.locate(index)}: a head's output cannot feed another layer; add a [route].")
    if len(graph.heads) > 1 and not all(isinstance(head, heads.AnchoredHead) for head in graph.heads.values()):
        raise InputError(f"{graph.origin} has several heads, which only [yolo] and [region] layers may.")
    first_head = next(iter(graph.heads.values()))
    for index, head in graph.heads.items():
        if _decoding_of(head) != _decoding_of(first_head):
            raise InputError(
                f"{graph.locate(index)}: heads must agree in kind, `classes`, `new_coords`, `softmax` and `tree`."
            )
        if head.tree and len(head.tree) != graph.classes:
            raise InputError(f"{graph.locate(index)}: it has {graph.classes} classes, and its tree {len(head.tree)}.")
        if isinstance(head, heads.Region):
            _warn_of_pixel_anchors(graph, index, head)


def _decoding_of(head: heads.Head) -> list[object]:
    """Return the settings that all of a network's heads must share, so that their outputs can be decoded together."""
    return [head.kind, *(getattr(head, name, None) for name in ("classes", "new_coords", "softmax", "tree"))]


def _warn_of_pixel_anchors(graph: Graph, index: int, head: heads.Region) -> None:
    # Upstream's YOLOv2 cfgs held pixel anchors for a few months, and copies are still about.
    grid = graph.shapes[index]
    longest_anchor = max(side for anchor in head.anchors for side in anchor)
    if longest_anchor > 4 * max(grid.width, grid.height):
        log.warning(f"{graph.locate(index)}: anchors far exceed the grid. [region] counts them in cells, not pixels.")
