"""A layer graph as the text of a cfg, which `cfg` reads back to the same graph."""

from typing import Any

from lookonce_engines.models.darknet import heads, layers
from lookonce_engines.models.darknet.graph import Graph

_Keys = dict[str, Any]


def cfg_text(graph: Graph, tree_file: str = "model.tree") -> str:
    net = {"batch": 1, "subdivisions": 1, **graph.size._asdict(), "channels": graph.channels}
    sections = [("net", {**net, "letter_box": graph.letterbox or None})]
    for index, layer in enumerate(graph.layers):
        tree = {"tree": tree_file} if graph.tree and index in graph.heads else {}
        sections.append((_name(graph, index), _keys(layer, index) | tree))
    return "\n".join(
        f"[{name}]\n" + "".join(f"{key}={_text(value)}\n" for key, value in keys.items() if value is not None)
        for name, keys in sections
    )


def _name(graph: Graph, index: int) -> str:
    layer = graph.layers[index]
    if isinstance(layer, layers.Gate):
        return "sam" if len(set(graph.inputs_of(index))) == 1 else "scale_channels"
    return "reorg3d" if isinstance(layer, layers.Reorg) and layer.space_to_depth else layer.kind


def _keys(layer: layers.Layer, index: int) -> _Keys:
    """None leaves a key out. Keys that only some forks know are left out wherever the default will do."""
    sources = tuple(source - index for source in layer.sources)
    match layer:
        case layers.Convolutional():
            padded = layer.padding == layer.size // 2 * layer.dilation
            return {
                "batch_normalize": layer.batch_norm or None,
                **_same(layer, "filters", "size"),
                **_strides(layer.stride),
                **({"pad": 1} if padded else {"padding": layer.padding}),
                "dilation": _unless(1, layer.dilation),
                "groups": _unless(1, layer.groups),
                "activation": layer.activation,
            }
        case layers.MaxPool():
            return {"size": layer.size, **_strides(layer.stride), "padding": _unless(layer.size - 1, layer.padding)}
        case layers.Route():
            return {"layers": sources, **(_same(layer, "groups", "group_id") if layer.groups > 1 else {})}
        case layers.Shortcut() | layers.Gate():
            return {"from": sources[1:], "activation": layer.activation}
        case layers.Upsample():
            return {"stride": layer.stride, "scale": _unless(1, layer.scale)}
        case layers.Reorg():
            return _same(layer, "stride")
        case layers.Dropout():
            return _same(layer, "probability")
        case layers.Connected():
            return {"batch_normalize": layer.batch_norm or None, "output": layer.outputs, **_same(layer, "activation")}
        case layers.Local():
            return {**_same(layer, "filters", "size", "stride", "activation"), "pad": layer.padding}
        case layers.Crop():
            return {"crop_width": layer.width, "crop_height": layer.height, "noadjust": not layer.adjust}
        case heads.Softmax():
            return {"temperature": _unless(1, layer.temperature)}
        case heads.Detection():
            return {**_same(layer, "classes", "side", "sqrt", "softmax"), "num": layer.boxes, "coords": 4}
        case heads.Region():
            return {**_same(layer, "anchors", "classes", "softmax"), "num": len(layer.anchors), "coords": 4}
        case heads.Yolo():
            coordinates = {"scale_x_y": _unless(1, layer.scale_xy), "new_coords": layer.new_coords or None}
            return {**_same(layer, "mask", "anchors", "classes"), "num": len(layer.anchors), **coordinates}
    return {}


def _same(layer: layers.Layer, *names: str) -> _Keys:
    return {name: getattr(layer, name) for name in names}


def _unless(default: float, value: float) -> float | None:
    return None if value == default else value


def _strides(stride: layers.Pair) -> _Keys:
    return {"stride": stride[0]} if stride[0] == stride[1] else {"stride_y": stride[0], "stride_x": stride[1]}


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return (", " if isinstance(value[0], tuple) else ",").join(map(_text, value))
    return str(int(value) if isinstance(value, bool) else value)
