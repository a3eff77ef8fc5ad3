"""Implements `lookonce tree`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lookonce.cli.console import messages, results
from lookonce.cli.flags import JsonFlag, OverwriteFlag
from lookonce.settings.overwriting import check_outputs
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import write_atomically

if TYPE_CHECKING:
    from lookonce_engines.models.hierarchy.merging import MergedTree

_FILES_HELP = "YAML files of nested names, a .tree file, or lists with one label or WordNet id a line."


def tree(
    files: Annotated[list[Path] | None, typer.Argument(metavar="FILE", help=_FILES_HELP)] = None,
    data: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="Add a data set's labels. Repeatable.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.tree", help="Write it, its names and its maps.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE.png", help="Draw it.")] = None,
    levels: Annotated[int | None, typer.Option(metavar="N", min=1, help="Show only so many levels.")] = None,
    wordnet: Annotated[Path | None, typer.Option(metavar="FOLDER", help="WordNet 3.0. Default: Debian's.")] = None,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Merge files and data sets into one hierarchy of classes, and print, draw or save it."""
    from lookonce_engines.datasets.problems import Problems
    from lookonce_engines.datasets.splits import read_training_split
    from lookonce_engines.models.darknet.tree_files import names_file_of
    from lookonce_engines.models.hierarchy.drawing import draw, outline_of
    from lookonce_engines.models.hierarchy.merging import merge_labels

    if not (files or data):
        raise InputError(f"Give --data, or some files: {_FILES_HELP}")
    if out and out.suffix.lower() != ".tree":
        raise InputError(f"--out must end in .tree; it is {out}.")
    data_labels = {path: read_training_split(path, None, Problems()).names for path in data or []}
    result = merge_labels(files or [], data_labels, wordnet)
    named = result.named
    texts = _texts(result, out) if out else []
    outputs = [path for path, _ in texts]
    if plot:
        outputs.append(plot)
    inputs = [*(files or ()), *(data or ())]
    if names_file := names_file_of(named.tree):
        inputs.append(names_file)
    check_outputs(outputs, inputs, overwrite)
    if plot:
        from lookonce_engines.core.figures import check_figure_name

        draw(named, levels, check_figure_name(plot))
    for path, text in texts:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text.encode())

    shape = {"nodes": len(named.tree), "groups": len(named.tree.children), "levels": named.tree.ancestors.shape[1]}
    if as_json:
        columns = {"ids": named.tree.ids, "names": named.names, "parents": named.tree.parents}
        print(json.dumps({**shape, **columns, "maps": {str(path): nodes for path, nodes in result.maps.items()}}))
    elif not outputs:
        results.print("\n".join("  " * depth + text for depth, text in outline_of(named, levels)))
    messages.print(", ".join(f"{count:,} {name}" for name, count in shape.items()))
    if outputs:
        messages.print(f"Wrote {', '.join(map(str, outputs))}")


def _texts(result: "MergedTree", out: Path) -> list[tuple[Path, str]]:
    """Return the path and the text of each file to write: the tree, its names, and a map for each list of labels."""
    from lookonce_engines.models.darknet.tree_files import lines_text, tree_text

    stems = [path.absolute().stem for path in result.maps]
    if len(set(stems)) < len(stems):  # such as two data.yaml
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, start=1)]
    maps = zip(stems, result.maps.values(), strict=True)
    return [
        (out, tree_text(result.named.tree)),
        (out.with_suffix(".names"), lines_text(result.named.names)),
        *((out.with_name(f"{out.stem}-{stem}.map"), lines_text(nodes)) for stem, nodes in maps),
    ]
