"""Runs the PyTorch module that training and export use: on CUDA as captured graphs, and elsewhere layer by layer."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from typing_extensions import override

from lookonce_engines.backends.engine import Candidates, Engine, InputShape, Slots, unbatched
from lookonce_engines.backends.gpus import MAX_BATCH, SLOTS
from lookonce_engines.core.geometry import Pixels
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.nn.blocks import ConvolutionalBlock
from lookonce_engines.nn.candidates import CandidateNetwork
from lookonce_engines.nn.network import loaded_network

_CAPTURED_BATCHES = (MAX_BATCH, 4, 2, 1)  # the largest first, so that the others fit into its memory


def pinned_array(shape: InputShape) -> Pixels:
    """Return an empty picture in page-locked memory, which a GPU reads without the CPU's help."""
    return torch.empty(shape, dtype=torch.uint8, pin_memory=True).numpy()


def inference_network(graph: Graph, weights: Path | None, capacity: int, device: str, half: bool) -> CandidateNetwork:
    """Return a Darknet network on `device`, ready for inference, with each batch norm folded into its convolution.

    It returns up to `capacity` candidates for a picture. With `half`, all but the decoding of boxes is in fp16.
    """
    network = loaded_network(graph, weights).eval().requires_grad_(False)
    for block in network.blocks:
        if isinstance(block, ConvolutionalBlock) and isinstance(block.norm, nn.BatchNorm2d):
            block.convolution = nn.utils.fuse_conv_bn_eval(block.convolution, block.norm)
            block.norm = nn.Identity()
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if half:  # but not the heads, where a coordinate would keep only three digits
        network.blocks.half()
        network.register_forward_pre_hook(lambda _, inputs: inputs[0].half())
        network.register_forward_hook(lambda _, __, outputs: [features.float() for features in outputs])
    return CandidateNetwork(network, capacity)  # the capacity stays on the CPU, so reading it never waits for a GPU


class TorchEngine(Engine):
    """Runs a PyTorch network on the device that holds its weights."""

    def __init__(self, network: CandidateNetwork, shape: InputShape, device: str) -> None:
        is_cuda = device.startswith("cuda")
        self.max_batch = 1 if device == "cpu" else MAX_BATCH
        self.concurrency = SLOTS if is_cuda else 1
        self._slots = Slots()
        for _ in range(self.concurrency):
            self._slots.add(_CudaGraphSlot(network, shape, device) if is_cuda else _EagerSlot(network, device))

    @override
    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        with torch.no_grad():
            return self._slots.run(pictures)

    @override
    def close(self) -> None:
        self._slots.close()


class _EagerSlot:
    """Runs one batch at a time by calling the network in PyTorch's eager mode, without CUDA graphs."""

    def __init__(self, network: CandidateNetwork, device: str) -> None:
        self._network = network
        self._device = device

    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        return _as_candidates(self._network(torch.from_numpy(np.stack(pictures)).to(self._device)))

    def close(self) -> None:
        del self._network


class _CudaGraphSlot:
    """Runs one batch at a time by replaying a captured CUDA graph on a stream of its own.

    A graph has a fixed batch size, so several are captured, and each batch takes the smallest that holds it.
    """

    def __init__(self, network: CandidateNetwork, shape: InputShape, device: str) -> None:
        self._network = network  # the graphs point into its weights
        self._stream = torch.cuda.Stream(device)
        self._done = torch.cuda.Event(blocking=True)
        self._graphs: dict[int, tuple[torch.cuda.CUDAGraph, Sequence[Tensor]]] = {}  # by batch, with their outputs
        torch.cuda.synchronize(device)  # the weights were copied to the GPU on another stream
        in_full_precision = torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
        with torch.cuda.device(device), torch.cuda.stream(self._stream), in_full_precision, torch.no_grad():
            self._pixels = torch.zeros((MAX_BATCH, *shape), dtype=torch.uint8, device=device)
            pool = torch.cuda.graph_pool_handle()
            for batch in _CAPTURED_BATCHES:
                network(self._pixels[:batch])  # cuDNN chooses its kernels, which it cannot do while being captured
                graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local"):
                    self._graphs[batch] = (graph, network(self._pixels[:batch]))
        _, largest_outputs = self._graphs[MAX_BATCH]
        self._answers = [torch.empty(output.shape, pin_memory=True) for output in largest_outputs]

    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        count = len(pictures)
        graph, outputs = self._graphs[min(batch for batch in self._graphs if batch >= count)]
        with torch.cuda.device(self._stream.device), torch.cuda.stream(self._stream):
            for index, picture in enumerate(pictures):
                self._pixels[index].copy_(torch.from_numpy(picture), non_blocking=True)
            graph.replay()
            for answer, output in zip(self._answers, outputs, strict=True):
                answer[:count].copy_(output[:count], non_blocking=True)
            self._done.record(self._stream)
        self._done.synchronize()
        return _as_candidates(answer[:count] for answer in self._answers)

    def close(self) -> None:
        del self._graphs, self._network, self._pixels, self._answers


def _as_candidates(outputs: Iterable[Tensor]) -> list[Candidates]:
    return unbatched(*(output.numpy(force=True) for output in outputs))
