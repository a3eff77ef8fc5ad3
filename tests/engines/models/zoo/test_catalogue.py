"""The networks that `--model` knows by name."""

from dataclasses import replace
from pathlib import Path

import pytest

from lookonce import InputError
from lookonce.settings.schema import ModelSettings
from lookonce_engines.models.darknet.cfg import read_cfg
from lookonce_engines.models.darknet.editing import with_tree
from lookonce_engines.models.darknet.names import read_names
from lookonce_engines.models.model import open_model
from lookonce_engines.models.zoo import class_names
from lookonce_engines.models.zoo.catalogue import ZOO


def graph_of(name):
    return open_model(Path(name), download=False).graph


@pytest.mark.parametrize("name", [name for name, entry in ZOO.items() if entry.urls])
def test_a_network_with_published_weights_is_upstreams(data, name):
    upstream = read_cfg(data / "darknet" / f"{name}.cfg")
    if name == "yolov3-tiny":
        upstream = replace(upstream, layers=(*upstream.layers[:-1], replace(upstream.layers[-1], mask=(1, 2, 3))))
    assert (with_tree(graph_of(name), upstream.tree) if ZOO[name].tree else graph_of(name)) == upstream


def test_class_names_are_upstreams(data):
    assert read_names(data / "darknet/voc.names") == class_names.VOC
    assert read_names(data / "darknet/coco.names") == class_names.COCO


@pytest.mark.quick
def test_the_papers_own_forms():
    def count(graph, kind):
        return sum(layer.kind == kind for layer in graph.layers)

    v1, fast, v2 = map(graph_of, ("yolov1-paper", "fast-yolo", "yolov2-paper"))
    assert (count(v1, "convolutional"), count(v1, "connected"), count(fast, "convolutional")) == (24, 2, 9)
    assert v1.shapes[len(v1.layers) - 1].channels == fast.shapes[len(fast.layers) - 1].channels == 7 * 7 * 30
    assert (3072, 13, 13) in v2.shapes.values()


@pytest.mark.parametrize("name", ZOO)
@pytest.mark.quick
def test_any_class_count(name):
    assert ZOO[name].build(3).classes == 3


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'yolov4-tiny'"):
        open_model(Path("yolov4tiny"))


def test_a_name_in_a_config_stays_a_name(tmp_path):
    (tmp_path / "run.yaml").write_text("model: yolov3")
    assert ModelSettings.combine({}, tmp_path / "run.yaml").model == Path("yolov3")
