"""Tree and map files, nested names, WordNet and the `tree` command."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError
from lookonce_engines.inference.nms import class_numbers
from lookonce_engines.models.darknet.cfg import read_cfg
from lookonce_engines.models.darknet.tree_files import parse_tree, read_map, read_tree, tree_text
from lookonce_engines.models.hierarchy.outline import read_hierarchy
from lookonce_engines.models.hierarchy.wordnet import WordNet
from lookonce_engines.models.model import open_model
from support.command import lookonce_here
from support.labelled import write_voc
from support.needs import need
from support.networks import trees

PETS = "animal:\n  bird: [robin, wren]\n  dog:\n    - Norfolk terrier\ncar:\n"


@pytest.fixture(scope="module")
def wordnet():
    need(Path("/usr/share/wordnet/data.noun").exists(), "Debian's wordnet-base")
    return WordNet(None)


def hierarchy(folder, *texts):
    for number, text in enumerate(texts):
        (folder / f"{number}.yaml").write_bytes(text.encode())
    return read_hierarchy([folder / f"{number}.yaml" for number in range(len(texts))])


def paths_in(named):
    return {tuple(named.names[node] for node in path) for path in named.tree.paths}


@given(trees())
@pytest.mark.quick
def test_a_tree_reads_back(tree):
    assert parse_tree(tree_text(tree), "written") == tree


@given(trees())
@pytest.mark.quick
def test_each_node_knows_how_many_lie_below_it(tree):
    assert tree.descendant_counts.tolist() == [len(tree.with_descendants([node])) - 1 for node in range(len(tree))]


def test_upstreams_tree_maps_and_cfgs(data):
    model = open_model(data / "darknet/yolo9000.cfg")  # it says data/9k.tree
    tree = model.info.tree
    names = model.info.names
    assert (len(tree), len(tree.children), len(tree.children[-1]), model.info.weights) == (9418, 1846, 4, 48_807_501)
    assert tree_text(tree) == (data / "darknet/9k.tree").read_text()
    assert names[read_map(data / "darknet/coco9k.map", range(80), len(tree))[0]] == "person"
    assert read_cfg(data / "darknet/darknet9000.cfg").tree == tree
    dogs = class_numbers(["n02084071"], names, tree)
    assert {"dog", "Norfolk terrier"} <= {names[node] for node in dogs} and len(dogs) < 200


def test_a_tree_file_as_people_save_it(tmp_path):
    (tmp_path / "saved.tree").write_bytes(b"\xef\xbb\xbfa -1\r\n\r\n b\t0 \r\nc  0")
    assert read_tree(tmp_path / "saved.tree") == parse_tree("a -1\nb 0\nc 0\n", "clean")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a -1\nb 1", "line 2: .* cycle"),
        ("a -1\nb 7", "line 2: .* unknown"),
        ("a -1\nb 0\nc -1", "line 3: c stands apart"),
        ("a\n", "line 1: expected"),
        ("\n", "empty"),
        ("".join(f"n {n - 1}\n" for n in range(50)), "line 41: .* limit"),
    ],
    ids=lambda value: value[:12],
)
@pytest.mark.quick
def test_a_bad_tree_file(text, message):
    with pytest.raises(InputError, match=message):
        parse_tree(text, "bad.tree")


@pytest.mark.parametrize(("text", "message"), [("0\n9", "from 0 to 4"), ("1\n1", "line 1 too"), ("1", "has 1 lines")])
def test_a_bad_map(tmp_path, text, message):
    (tmp_path / "bad.map").write_text(text)
    with pytest.raises(InputError, match=message):
        read_map(tmp_path / "bad.map", "ab", 5)


def test_a_cfgs_tree_keeps_its_letter_case_and_must_fit(data, tmp_path):
    text = (data / "golden/tree-region/model.cfg").read_text().replace("model.tree", r"C:\My Data\Pets.tree")
    (tmp_path / "net.cfg").write_text(text)
    with pytest.raises(InputError, match=r"names C:.*Pets\.tree"):
        read_cfg(tmp_path / "net.cfg")
    (tmp_path / "Pets.tree").write_text("a -1\n")
    with pytest.raises(InputError, match="12 classes, and its tree 1"):
        read_cfg(tmp_path / "net.cfg")


@pytest.mark.quick
def test_names_nest_in_one_file_or_in_parts(tmp_path):
    whole = hierarchy(tmp_path, PETS)
    assert whole.names == ("animal", "car", "bird", "dog", "robin", "wren", "Norfolk terrier")
    assert whole.tree.parents == (-1, -1, 0, 0, 2, 2, 3)
    parts = ("bird: [robin, wren]\r\nanimal: [Bird, dog]\r\n", "\ufeffdog: Norfolk  terrier\ncar: []")
    assert paths_in(hierarchy(tmp_path, *parts)) == paths_in(whole)
    assert whole.nodes_of(["norfolk_terrier", "Wren"], "labels") == (6, 5)
    with pytest.raises(InputError, match=r"'robn' of labels is not in the tree\. Did you mean 'robin'"):
        whole.nodes_of(["robn"], "labels")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: [b]\nb: [c, d]\nc: [a]", "cycle: a > b > c > a"),
        ("bird: [crane]\nmachine: [crane]", "line 2: 'crane' is ambiguous"),
        ("bird: robin, wren", "one name or several"),
        ("", "empty"),
        pytest.param("".join(f"n{n}: [n{n + 1}]\n" for n in range(40)), "past the limit", id="41 levels"),
    ],
)
@pytest.mark.quick
def test_bad_nested_names(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        hierarchy(tmp_path, text)


@given(st.text("ab:[],- \n", max_size=20))
def test_any_nested_names_give_a_tree_or_a_message(tmp_path_factory, text):
    try:
        tree = hierarchy(tmp_path_factory.getbasetemp(), text).tree
    except InputError:
        return
    assert parse_tree(tree_text(tree), "written") == tree


def test_imagenets_tree_is_close_to_the_papers(wordnet, data):
    ids = [path.name for path in (data / "imagenet-1-per-class").iterdir()]
    named = wordnet.tree_of(ids)
    assert abs(len(named.tree) - 1369) <= 5
    assert {node for n, node in enumerate(named.tree.ids) if n not in named.tree.children} == set(ids)
    (terrier,) = (path for path in paths_in(named) if path[-1] == "Norfolk terrier")
    assert terrier[-4:-1] == ("dog", "hunting dog", "terrier")


@pytest.mark.parametrize(("other", "parent"), [("wolf.n.01", "canine"), ("stray.n.01", "domestic animal")])
def test_of_two_paths_the_one_that_adds_less_is_taken(wordnet, other, parent):
    named = wordnet.tree_of([wordnet.find(label, "list") for label in ("dog.n.01", other, "car.n.01")])
    assert (parent, "dog") in paths_in(named)


def test_labels_in_wordnet(wordnet):
    assert {wordnet.find(label, "list") for label in ("Norfolk terrier", "n02094114-Norfolk_terrier")} == {"n02094114"}
    for label, message in (
        ("crane", r"crane\.n\.05: large long-necked"),
        ("n00000001", "no noun"),
        ("girafe", "giraffe"),
    ):
        with pytest.raises(InputError, match=message):
            wordnet.find(label, "list")


def test_a_name_that_upstream_has_twice_is_ambiguous(data):
    with pytest.raises(InputError, match=r"'mouse' is ambiguous in the tree: n\d+"):
        read_hierarchy([data / "darknet/9k.tree"]).nodes_of(["mouse"], "labels")


def test_the_command_merges_writes_prints_and_draws(tmp_path):
    (tmp_path / "all.yaml").write_text(PETS + "patch: [red, green]")
    (tmp_path / "birds.txt").write_text("wren\nrobin\n")
    given = ("tree", "all.yaml", "birds.txt", "--data", write_voc(tmp_path / "voc"))
    lookonce_here(*given, out="pets.tree", plot="pets.svg", cwd=tmp_path)
    names = json.loads(lookonce_here("tree", "pets.tree", json=True, cwd=tmp_path).stdout)["names"]
    for file, labels in (("pets-birds.map", ["wren", "robin"]), ("pets-voc.map", ["green", "red"])):
        assert [names[node] for node in read_map(tmp_path / file, labels, len(names))] == labels
    assert "Norfolk terrier" in (tmp_path / "pets.svg").read_text()
    assert lookonce_here("tree", "pets.tree", levels=2, cwd=tmp_path).stdout.startswith(
        "animal\n  bird (+2)\n  dog (+1)\ncar\n"
    )
    assert "exists" in lookonce_here(*given, out="pets.tree", status=2, cwd=tmp_path).stderr
