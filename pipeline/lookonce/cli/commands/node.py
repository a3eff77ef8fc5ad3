"""Implements `lookonce node`."""

from typing import Annotated

import typer

from lookonce_engines.core.errors import InputError


def node(
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Be the head, at this address of this machine.")
    ] = None,
    join: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Join the head at this address.")] = None,
) -> None:
    """Run a node of a cluster on this machine, until Ctrl-C or SIGTERM."""
    from lookonce.cluster.nodes.node import run_node

    if bool(listen) == bool(join):
        raise InputError("Give --listen on one machine, and --join with the same address on the others.")
    run_node(listen or join or "", is_head=bool(listen))
