"""Reading cfg files: as people save them, damaged, and as upstream publishes them."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError
from lookonce_engines.models.darknet.cfg import parse_cfg, read_cfg
from support.networks import SPOTTER_CFG, conv, detector_cfg, section

CLEAN = parse_cfg(SPOTTER_CFG, "clean.cfg")


@pytest.mark.parametrize(
    "content",
    [
        SPOTTER_CFG.replace("\n", "\r\n").encode(),
        SPOTTER_CFG.replace("\n", "\r").encode(),
        SPOTTER_CFG.encode("utf-8-sig"),
        ("# größe\n; note\n" + SPOTTER_CFG.replace("size=4", "size=4  # was 3")).encode("latin-1"),
        SPOTTER_CFG.replace("filters=3", "filters=3\nfilters=99").encode(),
        SPOTTER_CFG.replace("[net]", "[net]\nbatch=64\nsubdivisions=16\nsome_new_key=x").encode(),
        SPOTTER_CFG.replace("=", " \t= ").replace(",", " ,\u00a0").encode(),
        SPOTTER_CFG.upper().encode(),
        SPOTTER_CFG.replace("[convolutional]", "[conv]\nxnor=0").encode(),
        SPOTTER_CFG.replace("anchors=8,8", "anchors=8.0,8,").strip().encode(),
    ],
    ids=["crlf", "cr", "bom", "comments", "repeated", "training", "spaces", "upper", "alias", "numbers"],
)
@pytest.mark.quick
def test_a_cfg_as_people_save_it_is_the_clean_one(tmp_path, content):
    (tmp_path / "saved.cfg").write_bytes(content)
    assert read_cfg(tmp_path / "saved.cfg") == CLEAN


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("size=4", "size=4\nxnor=1", r"line 9: `xnor=1` .* not supported"),
        ("size=4", "size=4\nshare_index=0", r"line 9: `share_index=0`"),
        ("activation=relu", "activation=relu\ntree=9k.tree", "`tree` goes in"),
        ("[yolo]", "[Gaussian_yolo]", r"line 23: \[gaussian_yolo\] layers are not supported"),
        ("[convolutional]", "[convolutinal]", "Did you mean 'convolutional'"),
        ("activation=relu", "activation=stair", "line 16: `activation=stair`"),
        ("classes=2", "classes=5", r"line 23, layer 3 .* needs filters=10 .* fits classes=2"),
        ("filters=3", "filters=three", "line 7: `filters=three` must be numeric"),
        ("stride=4", "stride=0", "line 9: .* at least 1"),
        ("mask=0", "mask=3", "line 24: `mask`"),
        ("num=1", "num=2", "needs 4 numbers"),
        ("width=128\n", "", "needs `width=`"),
        ("[net]", "<html>", "line 1: expected"),
        ("[yolo]", "[route]\nlayers=7\n[yolo]", "must name layers before"),
        ("[yolo]", "[route]\nlayers=-1,0\n[yolo]", "differ in width or height"),
        ("[yolo]", "[dropout]", "has no head"),
        ("[yolo]", "[upsample]\nstride=9999\n[yolo]", "layer 3 .* the limit is"),
        ("filters=3", "filters=999999999", "the limit is"),
        ("[yolo]", "[dropout]\n" * 2000 + "[yolo]", "the limit is 2000"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.quick
def test_what_cannot_be_run_is_refused_by_name_and_line(old, new, message):
    with pytest.raises(InputError, match=message):
        parse_cfg(SPOTTER_CFG.replace(old, new, 1), "bad.cfg")


def test_utf16_is_named(tmp_path):
    (tmp_path / "wide.cfg").write_text(SPOTTER_CFG, "utf-16")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        read_cfg(tmp_path / "wide.cfg")


def test_pixel_anchors_in_a_region_layer_draw_a_warning(caplog):
    parse_cfg(SPOTTER_CFG.replace("[yolo]", "[region]").replace("8,8", "300,280"), "old.cfg")
    assert "counts them in cells" in caplog.text


def test_heads_that_name_the_same_tree_share_one_reading_of_it(tmp_path):
    (tmp_path / "two.tree").write_text("a -1\nb 0\n")
    head = SPOTTER_CFG[SPOTTER_CFG.index("[yolo]") :] + "tree=two.tree\n"
    text = SPOTTER_CFG + "tree=two.tree\n" + section("route", layers=-2) + head
    first, second = parse_cfg(text, str(tmp_path / "net.cfg")).heads.values()
    assert first.tree is second.tree
    assert first.tree.ids == ("a", "b")


VARIED_LINES = detector_cfg(
    conv(8, stride=2),
    section("maxpool", size=2, stride=2),
    conv(8, groups=2),
    section("shortcut", **{"from": -2}),
    section("reorg", stride=2),
    section("upsample", stride=2),
    section("route", layers="-1,1", groups=2, group_id=1),
).splitlines()


@given(
    st.integers(0, len(VARIED_LINES) - 1), st.integers(-3, 40).map(str) | st.text("0123456789,.-e[]= nan", max_size=8)
)
@pytest.mark.quick
def test_any_damaged_value_gives_a_graph_or_a_message(line, value):
    lines = [*VARIED_LINES]
    lines[line] = lines[line].partition("=")[0] + "=" + value
    with contextlib.suppress(InputError):
        graph = parse_cfg("\n".join(lines), "fuzzed.cfg")
        assert all(min(shape) > 0 for shape in graph.shapes.values())
        assert graph.stride > 0


@pytest.mark.parametrize(
    ("name", "layers", "bflops", "floats"),
    [
        ("yolov1", 32, 40.42, 197_328_243),
        ("yolov1-tiny", 16, 3.22, 27_099_950),
        ("yolov2-voc", 32, 29.36, 50_676_061),
        ("yolov2-tiny", 16, 5.41, 11_237_145),
        ("yolov3-tiny", 24, 5.56, 8_858_734),
        ("yolov3-spp", 114, 141.45, 63_052_381),
        ("yolov4-tiny", 38, 6.91, 6_062_814),
    ],
)
def test_upstream_cfgs_have_their_published_cost(data, name, layers, bflops, floats):
    graph = read_cfg(data / "darknet" / f"{name}.cfg")
    assert (len(graph.layers), round(graph.bflops, 2), graph.floats) == (layers, bflops, floats)
    assert graph.stride == (64 if name.startswith("yolov1") else 32)
