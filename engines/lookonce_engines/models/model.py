"""Opens what `--model` names, whether that is a zoo model or a .weights, .cfg, .onnx or .engine file."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lookonce_engines import cache
from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.files import MEGABYTE, require_file, sha256, sibling_file
from lookonce_engines.core.geometry import ResizeMode, Size
from lookonce_engines.core.text.keywords import logger_with_keywords
from lookonce_engines.models.contract import ModelInfo, OutputLayout, PrecisionChoice
from lookonce_engines.models.darknet.cfg import read_cfg
from lookonce_engines.models.darknet.corrections import corrected
from lookonce_engines.models.darknet.editing import with_tree
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.names import read_names
from lookonce_engines.models.darknet.tree_files import names_file_of, read_tree
from lookonce_engines.models.darknet.weights import check_weights
from lookonce_engines.models.engine_file import EngineFile, read_engine_file
from lookonce_engines.models.zoo import builtin
from lookonce_engines.models.zoo.catalogue import ZOO, ZooEntry
from lookonce_engines.models.zoo.ready_made import READY_MADE, ReadyMade
from lookonce_engines.models.zoo.skeletons import SKELETONS

log = logger_with_keywords(__name__)

_MAX_ONNX_MB = 2147  # protobuf's own limit


@dataclass(frozen=True)
class Model:
    """Describes a model that has been opened and checked. Its weights have not been loaded."""

    path: Path  # as the user gave it, which may be a zoo model's name
    info: ModelInfo
    digest: str  # names its cache entries; it covers the network and its weights, but not names or defaults
    graph: Graph | None = None  # only a Darknet model has one
    weights: Path | None = None  # their file, if `path` is not it; a Darknet model without them is untrained
    companions: tuple[Path, ...] = ()  # the other files that were read, such as its cfg, names and tree
    skeleton: Path | None = None  # an ONNX file without weights, which spares converting with torch
    engine_file: EngineFile | None = None
    layout: OutputLayout | None = None  # only another tool's network has one
    is_resize_given: bool = False  # by the user, in place of the model's own way

    @property
    def files(self) -> tuple[Path, ...]:
        """Return every file that the model is read from."""
        return self.weights or self.path, *self.companions

    @property
    def is_untrained(self) -> bool:
        """Say whether this is a network without weights, which gets random ones."""
        return self.graph is not None and self.weights is None

    @property
    def trims_padding(self) -> bool:
        """Say whether video is letterboxed into a smaller input, without the parts that would hold only padding."""
        return self.info.resize == "letterbox" and not self.info.fixed_size and not self.is_resize_given

    def with_input(self, size: Size | None, resize: ResizeMode | None) -> "Model":
        """Return the model with another input size or resize mode. None keeps the model's own."""
        info = self.info.at_size(size or self.info.size)
        if self.graph and info.size != self.graph.size:
            replace(self.graph, size=info.size)  # creating a graph refuses a size that needs too much memory
        if resize == "fit" and info.fixed_size:
            raise InputError(f"{self.path} takes only {info.size}, so it cannot shrink to fit. Use --resize letterbox.")
        return replace(self, info=replace(info, resize=resize or info.resize), is_resize_given=bool(resize))

    def precision_for(self, asked: PrecisionChoice) -> PrecisionChoice:
        """Return the precision to run in when this one is asked for. Refuse one that the file cannot run in."""
        own = self.info.precision
        if (own == "int8" or self.engine_file) and asked not in ("auto", own):
            raise InputError(f"{self.path} holds {own} weights and cannot run in {asked}. Use the original model.")
        return own if asked == "auto" else asked


def open_model(
    path: Path,
    cfg: Path | None = None,
    names: Path | None = None,
    download: bool = True,
    layout: OutputLayout | None = None,
) -> Model:
    """Read and check a model's files, and return its description.

    `cfg` and `names` default to the files beside the model. `layout` names the output of another tool's ONNX file.
    Without `download`, a zoo model comes without its weights.
    """
    suffix = path.suffix.lower()
    name = str(path).lower()
    known = [builtin.NAME, *READY_MADE, *ZOO]
    is_name = name in known and not path.is_file()
    if not (is_name or suffix or path.exists()):
        hint = did_you_mean(str(path), known) or f" The zoo has {', '.join(known)}."
        raise InputError(f"{path} is neither a file nor a name in the zoo.{hint}")
    if cfg is not None and (is_name or suffix in (".onnx", ".engine", ".cfg")):
        raise InputError(f"--cfg goes with a .weights file, and {path} describes its own network.")

    if is_name:
        model = open_named(name, download)
    elif suffix == ".onnx":
        names = names or sibling_file(path, ".names")
        model = _open_onnx(path, layout, has_names=bool(names))
    elif suffix == ".engine":
        model = _open_engine(path)
    else:
        require_file(path)
        weights = None if suffix == ".cfg" else path
        cfg = _cfg_for(weights, cfg) if weights else path
        names = names or sibling_file(path, ".names") or sibling_file(cfg, ".names")
        model = _darknet_model(path, read_cfg(cfg), weights)
        model = replace(model, companions=(cfg, *model.companions))

    if layout and layout != model.layout:
        raise InputError(f"--layout is for an ONNX file from another tool, and {path} describes itself.")
    if not names and model.graph and model.graph.tree:
        names = names_file_of(model.graph.tree)
    return _with_names(model, names) if names else model


def zoo_entry(path: Path) -> ZooEntry | None:
    """Return the zoo's Darknet network of this name, unless there is none or a file has that name."""
    return None if path.is_file() else ZOO.get(str(path).lower())


def converted_name(digest: str) -> str:
    """Return the name of the cache file that holds the model with this digest as a lookonce ONNX file."""
    return f"{digest}.onnx"


def _open_onnx(path: Path, layout: OutputLayout | None, has_names: bool) -> Model:
    require_file(path, _MAX_ONNX_MB)
    external_weights = path.with_name(f"{path.name}.data")  # where PyTorch's exporter puts them
    companions = (external_weights,) if external_weights.is_file() else ()
    digest = cache.digest(*map(cache.checksum, (path, *companions)), layout)
    described = cache.cached(f"{digest}.json", lambda: partial(_describe_onnx, path, layout, digest))
    about = json.loads(described.read_bytes())
    if about.get("assumed") and not has_names:
        log.info(f"{path} does not name its classes, so they get COCO's names. Give --names if they are others.")
    info = ModelInfo.from_json(about["info"], path)
    return Model(path, info, digest, companions=companions, layout=about.get("layout"))


def _open_engine(path: Path) -> Model:
    file = read_engine_file(path)
    return Model(path, file.info, digest="", engine_file=file)  # nothing is made from it, so nothing is cached


def open_named(name: str, download: bool) -> Model:
    """Open the built-in model or one of the zoo's, even if a file has the same name."""
    if name == builtin.NAME:
        return _open_builtin()
    if name in READY_MADE:
        return _open_ready_made(name, download)
    return _open_zoo(name, download)


def _open_ready_made(name: str, download: bool) -> Model:
    entry = READY_MADE[name]
    model = Model(Path(name), entry.info, digest="", layout=entry.layout)
    if not download:
        return model
    file_name = name + Path(entry.url).suffix
    file = cache.downloaded([file_name], partial(_download_ready_made, entry, file_name)) / file_name
    if file.suffix == ".onnx":
        return replace(_open_onnx(file, entry.layout, has_names=True), path=model.path, weights=file)
    if cache.checksum(file) != entry.sha256:
        raise InputError(f"{file} is not the published file of {name}. Delete it, and it is downloaded again.")
    return replace(model, digest=cache.digest(entry.sha256), weights=file)


def _download_ready_made(entry: ReadyMade, file_name: str, folder: Path) -> None:
    from lookonce_engines.models.zoo.download import download  # slow to load, and most runs download nothing

    def check(draft: Path) -> None:
        if not entry.sha256:
            found = _open_onnx(draft, entry.layout, has_names=True).info
            if (found.size, found.names) != (entry.info.size, entry.info.names):
                raise InputError("it is another network")

    max_bytes = 2 * entry.megabytes * MEGABYTE  # only to stop an endless answer
    download([entry.url], folder / file_name, max_bytes, check, entry.sha256)


def _open_builtin() -> Model:
    model = _darknet_model(Path(builtin.NAME), read_cfg(builtin.CFG), builtin.WEIGHTS)
    info = ModelInfo.from_json(builtin.INFO.read_text("utf-8"), builtin.INFO)
    digest = cache.digest(model.digest, sha256(builtin.SKELETON), info.calibration)
    return replace(model, info=info, digest=digest, skeleton=builtin.SKELETON)


def _open_zoo(name: str, download: bool) -> Model:
    entry = ZOO[name]
    weights = None
    graph = replace(entry.build(len(entry.names)), origin=name)
    if (entry.urls or entry.timm) and download:
        suffixes = (".weights", ".tree", ".names") if entry.tree else (".weights",)
        files = [name + suffix for suffix in suffixes]
        weights = cache.downloaded(files, partial(_download, entry, graph, files[0])) / files[0]
        if entry.tree:
            graph = with_tree(graph, read_tree(weights.with_suffix(".tree")))
    model = _darknet_model(Path(name), graph, weights)
    if skeleton := SKELETONS.get(name):
        model = replace(model, digest=cache.digest(model.digest, sha256(skeleton)), skeleton=skeleton)
    return replace(model, info=replace(model.info, names=entry.names))


def _download(entry: ZooEntry, graph: Graph, file_name: str, folder: Path) -> None:
    """Fetch a zoo model's weights into `folder`, and its tree if it has one."""
    # Imported here because they are slow to load, and most runs download nothing.
    from lookonce_engines.models.zoo.download import download_tree, download_weights
    from lookonce_engines.models.zoo.timm import convert_timm

    weights = folder / file_name
    if entry.tree:
        download_tree(entry.tree, graph.classes, weights.with_suffix(".tree"))
        graph = with_tree(graph, read_tree(weights.with_suffix(".tree")))
    if entry.timm:
        convert_timm(entry.timm, graph, weights)
    else:
        download_weights(entry.urls, entry.sha256, graph, weights)


def _darknet_model(path: Path, graph: Graph, weights: Path | None) -> Model:
    """Check that the weights fit the graph, and describe the two as a model."""
    checksum = "untrained"
    if weights is not None:
        check_weights(weights, graph)
        checksum = cache.checksum(weights)
        graph = corrected(graph, checksum)
    info = ModelInfo(
        size=graph.size,
        channels=graph.channels,
        stride=graph.stride,
        resize=graph.resize,
        names=graph.tree.ids if graph.tree else tuple(map(str, range(graph.classes))),
        bflops=graph.bflops,
        weights=graph.floats,
        task="classify" if graph.is_classifier else "detect",
        fixed_size=graph.has_fixed_size,
        tree=graph.tree,
    )
    layers = [replace(layer, line=0) for layer in graph.layers]  # a comment added to the cfg changes nothing
    digest = cache.digest(graph.size, graph.channels, layers, checksum)
    companions = (graph.tree.file,) if graph.tree and graph.tree.file else ()
    return Model(path, info.at_size(graph.size), digest, graph, weights, companions)


def _cfg_for(weights: Path, cfg: Path | None) -> Path:
    """Return the cfg of a weights file: the given one, or else the one beside it."""
    if cfg := cfg or sibling_file(weights, ".cfg"):
        return cfg
    if weights.suffix.lower() != ".weights":
        raise InputError(f"{weights} is not a model that lookonce reads. Give a .weights, .cfg, .onnx or .engine file.")
    raise InputError(f"{weights} needs its network: put {weights.stem}.cfg beside it, or give --cfg FILE.")


def _with_names(model: Model, path: Path) -> Model:
    """Return the model with the class names in this file."""
    names = read_names(path)
    if model.info.task == "classify":  # Darknet's 1000-class networks use the start of a list of 21,842
        names = names[: len(model.info.names)]
    if len(names) != len(model.info.names):
        raise InputError(
            f"{path} lists {len(names)} names, but the network has {len(model.info.names)} classes. "
            "Give the matching file, one name a line, with --names."
        )
    return replace(model, info=replace(model.info, names=names), companions=(*model.companions, path))


def _describe_onnx(path: Path, layout: OutputLayout | None, digest: str) -> bytes:
    """Describe an ONNX file, and cache its wrapped form if it is another tool's.

    This runs in the building process, so that no other has to import onnx.
    """
    from lookonce_engines.models.foreign.opening import open_onnx

    description, wrapped = open_onnx(path, layout)
    if wrapped:
        cache.offer(converted_name(digest), wrapped)
    return description
