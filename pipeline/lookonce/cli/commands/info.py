import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from lookonce.cli.console import print_table, results
from lookonce.cli.flags import JsonFlag, with_settings
from lookonce.settings.schema import ModelSettings

if TYPE_CHECKING:
    from lookonce_engines.models.darknet.graph import Graph


@with_settings(ModelSettings, arguments=["model"], leave_out=["resize", "backend", "device", "precision", "calibrate"])
def info(
    settings: ModelSettings,
    layers: Annotated[bool, typer.Option("--layers", help="List the layers of a Darknet model too.")] = False,
    as_json: JsonFlag = False,
) -> None:
    from lookonce.runtime.models import model_for

    model = model_for(settings, download=False)
    about = model.info
    if as_json:
        facts = {
            key: getattr(about, key)
            for key in ("task", "weights", "channels", "stride", "resize", "precision", "names")
        }
        facts |= {"layout": model.layout} if model.layout else {}
        print(json.dumps({"bflops": round(about.bflops, 4), "input": about.size, "classes": len(about.names), **facts}))
        return
    if layers and model.graph:
        _print_layers(replace(model.graph, size=about.size))
    results.print(
        f"Input      {about.size} {'RGB' if about.channels == 3 else 'grey'}, {about.resize}, stride {about.stride}"
    )
    results.print(f"Cost       {about.bflops:.2f} BFLOPs")
    results.print(f"Weights    {about.weights:,}, precision {about.precision}")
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
