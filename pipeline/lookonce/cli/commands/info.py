"""Implements `lookonce info`."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from lookonce.cli.console import print_table, results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.settings.schema import ModelSettings

if TYPE_CHECKING:
    from lookonce_engines.models.darknet.graph import Graph
    from lookonce_engines.models.model import Model


@with_settings(ModelSettings, arguments=["model"], leave_out=["resize", "backend", "device", "precision", "calibrate"])
def info(
    settings: ModelSettings,
    layers: Annotated[bool, typer.Option("--layers", help="List the layers of a Darknet model too.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Describe a model, without downloading its weights."""
    from lookonce.runtime.models import model_for

    model = model_for(settings, download=False)
    if as_json:
        _print_json(model)
        return
    if layers and model.graph:
        _print_layers(replace(model.graph, size=model.info.size))
    _print_summary(model)


def _print_json(model: "Model") -> None:
    about = model.info
    facts = {
        "bflops": round(about.bflops, 4),
        "input": about.size,
        "classes": len(about.names),
        "task": about.task,
        "weights": about.weights,
        "channels": about.channels,
        "stride": about.stride,
        "resize": about.resize,
        "precision": about.precision,
        "names": about.names,
    }
    if about.task == "detect":
        facts["conf"] = about.conf
    if model.layout:
        facts["layout"] = model.layout
    print(json.dumps(facts))


def _print_summary(model: "Model") -> None:
    about = model.info
    colours = "RGB" if about.channels == 3 else "grey"
    results.print(f"Input      {about.size} {colours}, {about.resize}, stride {about.stride}")
    results.print(f"Cost       {about.bflops:.2f} BFLOPs")
    results.print(f"Weights    {about.weights:,}, precision {about.precision}")
    if about.task == "detect":
        results.print(f"Threshold  {about.conf:g}")
    if model.layout:
        results.print(f"Layout     {model.layout}")
    if model.engine_file:
        results.print(f"Built for  {model.engine_file.built_for}")
    if about.tree:
        results.print(f"Tree       {about.tree.ancestors.shape[1]} levels")
    results.print(f"Classes    {len(about.names)}: {', '.join(about.names)}")


def _print_layers(graph: "Graph") -> None:
    rows = (
        (index, layer.kind, ", ".join(map(str, layer.sources)), graph.shapes[index], f"{graph.bflops_in(index):.3f}")
        for index, layer in enumerate(graph.layers)
    )
    print_table(("Layer", "Kind", "From", "Output", "BFLOPs"), rows, text_columns=3)
    results.print()
