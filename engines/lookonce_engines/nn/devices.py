"""Where PyTorch can work on this machine."""

import torch

from lookonce_engines.errors import InputError


def devices() -> list[str]:
    """The fastest first."""
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    return [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def chosen_device(name: str, own_gpu: int = 0) -> str:
    present = devices()
    if name == "auto":
        name = present[0].partition(":")[0]
    chosen = f"cuda:{own_gpu}" if name == "cuda" else name
    if chosen not in present:
        raise InputError(f"PyTorch finds no device '{chosen}' here. It has: {', '.join(present)}.")
    return chosen
