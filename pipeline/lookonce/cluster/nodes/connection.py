"""Connects the coordinator's process to a Ray cluster."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from lookonce.cluster.nodes.local_head import local_head
from lookonce.cluster.nodes.ray_setup import TOKEN_VARIABLE, configure_ray, no_head_error, require_ray, resolve_address
from lookonce_engines.core.errors import InputError


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Stay connected to the head at `address` inside the block. With None, start a head on loopback for it."""
    with ExitStack() as stack:
        if address is None:
            require_ray()
            os.environ[TOKEN_VARIABLE] = secrets.token_hex(32)
            address = str(stack.enter_context(local_head()))
        head = resolve_address(address)
        configure_ray(head)
        if not head.is_listening():  # Ray would try for minutes
            raise no_head_error(address)
        import ray

        from lookonce.cluster.nodes.ray_internals import without_sigterm_handler

        try:
            with without_sigterm_handler():
                ray.init(str(head), log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
            advice = f"This machine must run a `lookonce node` of that cluster, and have its {TOKEN_VARIABLE}."
            raise InputError(f"Ray at {address} cannot be joined ({type(error).__name__}). {advice}") from None
        stack.callback(ray.shutdown)
        yield
