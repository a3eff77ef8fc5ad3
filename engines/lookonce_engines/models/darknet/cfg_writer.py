"""Writes a layer graph as the text of a cfg, which `cfg.parse_cfg` reads back to the same graph."""

from typing import Any

from lookonce_engines.models.darknet import heads, layers
from lookonce_engines.models.darknet.graph import Graph

_Keys = dict[str, Any]


def cfg_text(graph: Graph, tree_file: str = "model.tree") -> str:
    """Return the graph as a cfg. If its classes form a tree, each head names `tree_file`."""
    net = {"batch": 1, "subdivisions": 1, **graph.size._asdict(), "channels": graph.channels}
    sections = [_section_text("net", {**net, "letter_box": graph.letterbox or None})]
    for index, layer in enumerate(graph.layers):
        keys = _keys(layer, index)
        if graph.tree and index in graph.heads:
            keys["tree"] = tree_file
        sections.append(_section_text(_name(graph, index), keys))
    return "\n".join(sections)


def _section_text(name: str, keys: _Keys) -> str:
    """Return one section, without the keys whose value is None."""
    lines = [f"{key}={_text(value)}\n" for key, value in keys.items() if value is not None]
    return f"[{name}]\n" + "".join(lines)


def _name(graph: Graph, index: int) -> str:
    """Return the name of a layer's section in a cfg, such as "convolutional"."""
    layer = graph.layers[index]
    if isinstance(layer, layers.Gate):
        return "sam" if len(set(graph.inputs_of(index))) == 1 else "scale_channels"
    return "reorg3d" if isinstance(layer, layers.Reorg) and layer.space_to_depth else layer.kind


def _keys(layer: layers.Layer, index: int) -> _Keys:
    """Return the keys and values of the cfg section for layer number `index`.

    Keys that only some forks of Darknet know are None, and so not written, wherever their default will do.
    """
    sources = tuple(source - index for source in layer.sources)
    match layer:
        case layers.Convolutional():
            padded = layer.padding == layer.size // 2 * layer.dilation
            return {
                "batch_normalize": layer.batch_norm or None,
                **_fields(layer, "filters", "size"),
                **_strides(layer.stride),
                **({"pad": 1} if padded else {"padding": layer.padding}),
                "dilation": _unless(1, layer.dilation),
                "groups": _unless(1, layer.groups),
                "activation": layer.activation,
            }
        case layers.MaxPool():
            return {
                "size": layer.size,
                **_strides(layer.stride),
                "padding": _unless(layer.size - 1, layer.padding),
            }
        case layers.Route():
            return {"layers": sources, **(_fields(layer, "groups", "group_id") if layer.groups > 1 else {})}
        case layers.Shortcut() | layers.Gate():
            return {"from": sources[1:], "activation": layer.activation}
        case layers.Upsample():
            return {"stride": layer.stride, "scale": _unless(1, layer.scale)}
        case layers.Reorg():
            return _fields(layer, "stride")
        case layers.Dropout():
            return _fields(layer, "probability")
        case layers.Connected():
            return {
                "batch_normalize": layer.batch_norm or None,
                "output": layer.outputs,
                **_fields(layer, "activation"),
            }
        case layers.Local():
            return {**_fields(layer, "filters", "size", "stride", "activation"), "pad": layer.padding}
        case layers.Crop():
            return {"crop_width": layer.width, "crop_height": layer.height, "noadjust": not layer.adjust}
        case heads.Softmax():
            return {"temperature": _unless(1, layer.temperature)}
        case heads.Detection():
            return {**_fields(layer, "classes", "side", "sqrt", "softmax"), "num": layer.boxes, "coords": 4}
        case heads.Region():
            return {**_fields(layer, "anchors", "classes", "softmax"), "num": len(layer.anchors), "coords": 4}
        case heads.Yolo():
            coordinates = {"scale_x_y": _unless(1, layer.scale_xy), "new_coords": layer.new_coords or None}
            return {**_fields(layer, "mask", "anchors", "classes"), "num": len(layer.anchors), **coordinates}
    return {}


def _fields(layer: layers.Layer, *names: str) -> _Keys:
    """Return the named fields of a layer, for use as cfg keys of the same names."""
    return {name: getattr(layer, name) for name in names}


def _unless(default: float, value: float) -> float | None:
    """Return the value, or None if it is the default."""
    return None if value == default else value


def _strides(stride: layers.Pair) -> _Keys:
    return {"stride": stride[0]} if stride[0] == stride[1] else {"stride_y": stride[0], "stride_x": stride[1]}


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return (", " if isinstance(value[0], tuple) else ",").join(map(_text, value))
    return str(int(value) if isinstance(value, bool) else value)
