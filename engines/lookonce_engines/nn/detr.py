"""Runs DETR with a ResNet-50 backbone (Carion et al., 2020), on the weights in its Hugging Face repository."""

import math
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from lookonce_engines.models.zoo.class_names import COCO_IDS

# From the repository's config.json.
_WIDTH = 256
_HEADS = 8
_LAYERS = 6  # in the encoder, and again in the decoder
_RESNET_BLOCKS = (3, 4, 6, 3)  # in each stage
_RESNET = "model.backbone.conv_encoder.model"
_NORM_EPSILON = 1e-5
_LONGEST_WAVE = 10_000  # of the position encoding, in lengths of the picture


class Detr(nn.Module):
    """Finds 100 boxes in each picture. It is only exported and never trained, so its weights are plain tensors."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.tensors = load_file(weights)
        used_classes = [*COCO_IDS, -1]  # the last stands for "no object"
        for name in ("class_labels_classifier.weight", "class_labels_classifier.bias"):
            self.tensors[name] = self.tensors[name][used_classes]
        for name in list(self.tensors):
            if name.endswith(".running_var"):
                self._fold_batch_norm(name.removesuffix(".running_var"))

    def forward(self, pictures: Tensor) -> Tensor:
        """Turn normalised (batch, 3, height, width) pictures into (batch, 100, 4 + 81) boxes and logits.

        A box is its centre and size, as fractions of the picture.
        """
        features = self._convolve("model.input_projection", self._resnet(pictures))
        positions = _position_encoding(features)
        memory = self._encode(features.flatten(2).transpose(1, 2), positions)
        objects = self._decode(memory, positions)
        hidden = self._linear("bbox_predictor.layers.0", objects).relu()
        hidden = self._linear("bbox_predictor.layers.1", hidden).relu()
        boxes = self._linear("bbox_predictor.layers.2", hidden).sigmoid()
        return torch.cat((boxes, self._linear("class_labels_classifier", objects)), dim=2)

    def _fold_batch_norm(self, norm: str) -> None:
        """Move a batch norm into the convolution before it."""
        convolution = norm.replace(".bn", ".conv").replace("downsample.1", "downsample.0")
        scale, bias = self._weight_and_bias(norm)
        gain = scale / (self.tensors[f"{norm}.running_var"] + _NORM_EPSILON).sqrt()
        self.tensors[f"{convolution}.weight"] = self.tensors[f"{convolution}.weight"] * gain[:, None, None, None]
        self.tensors[f"{convolution}.bias"] = bias - self.tensors[f"{norm}.running_mean"] * gain

    def _resnet(self, pictures: Tensor) -> Tensor:
        features = self._convolve(f"{_RESNET}.conv1", pictures, size=7, stride=2).relu()
        features = functional.max_pool2d(features, 3, stride=2, padding=1)
        for stage, blocks in enumerate(_RESNET_BLOCKS, start=1):
            for block in range(blocks):
                name = f"{_RESNET}.layer{stage}.{block}"
                stride = 2 if stage > 1 and block == 0 else 1
                branch = self._convolve(f"{name}.conv1", features).relu()
                branch = self._convolve(f"{name}.conv2", branch, size=3, stride=stride).relu()
                if block == 0:
                    features = self._convolve(f"{name}.downsample.0", features, stride=stride)
                features = (features + self._convolve(f"{name}.conv3", branch)).relu()
        return features

    def _encode(self, cells: Tensor, positions: Tensor) -> Tensor:
        """Let the (batch, cells, width) features attend to each other."""
        for layer in range(_LAYERS):
            name = f"model.encoder.layers.{layer}"
            placed = cells + positions
            cells = self._add_attention(f"{name}.self_attn", cells, queries=placed, keys=placed, values=cells)
            cells = self._add_feed_forward(name, cells)
        return cells

    def _decode(self, memory: Tensor, positions: Tensor) -> Tensor:
        """Return the (batch, 100, width) objects that the learnt queries find in the encoder's output."""
        learnt = self.tensors["model.query_position_embeddings.weight"]
        objects = torch.zeros_like(memory[:, :1] + learnt)
        keys = memory + positions
        for layer in range(_LAYERS):
            name = f"model.decoder.layers.{layer}"
            placed = objects + learnt
            objects = self._add_attention(f"{name}.self_attn", objects, queries=placed, keys=placed, values=objects)
            placed = objects + learnt
            objects = self._add_attention(f"{name}.encoder_attn", objects, queries=placed, keys=keys, values=memory)
            objects = self._add_feed_forward(name, objects)
        return self._normalise("model.decoder.layernorm", objects)

    def _add_attention(self, name: str, state: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        queries = _split_heads(self._linear(f"{name}.q_proj", queries)) / math.sqrt(_WIDTH // _HEADS)
        keys = _split_heads(self._linear(f"{name}.k_proj", keys))
        values = _split_heads(self._linear(f"{name}.v_proj", values))
        attended = (queries @ keys.transpose(2, 3)).softmax(dim=3) @ values
        update = self._linear(f"{name}.out_proj", attended.transpose(1, 2).flatten(2))
        return self._normalise(f"{name}_layer_norm", state + update)

    def _add_feed_forward(self, name: str, state: Tensor) -> Tensor:
        update = self._linear(f"{name}.fc2", self._linear(f"{name}.fc1", state).relu())
        return self._normalise(f"{name}.final_layer_norm", state + update)

    def _convolve(self, name: str, features: Tensor, size: int = 1, stride: int = 1) -> Tensor:
        return functional.conv2d(features, *self._weight_and_bias(name), stride=stride, padding=size // 2)

    def _linear(self, name: str, state: Tensor) -> Tensor:
        return functional.linear(state, *self._weight_and_bias(name))

    def _normalise(self, name: str, state: Tensor) -> Tensor:
        return functional.layer_norm(state, (_WIDTH,), *self._weight_and_bias(name))

    def _weight_and_bias(self, name: str) -> tuple[Tensor, Tensor]:
        return self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]


def _split_heads(state: Tensor) -> Tensor:
    """Turn (batch, items, width) into (batch, heads, items, width / heads)."""
    return state.reshape(state.shape[0], -1, _HEADS, _WIDTH // _HEADS).transpose(1, 2)


def _position_encoding(features: Tensor) -> Tensor:
    """Return (cells, width) sines and cosines: the first half of each cell's y, and the second half of its x."""
    _, _, rows, columns = features.shape
    down = _waves(rows)[:, None].expand(rows, columns, _WIDTH // 2)
    across = _waves(columns)[None].expand(rows, columns, _WIDTH // 2)
    return torch.cat((down, across), dim=2).reshape(-1, _WIDTH)


def _waves(cells: int) -> Tensor:
    """Return (cells, width / 2) alternating sines and cosines of ever longer waves, along one side of the picture."""
    pairs = _WIDTH // 4
    wavelengths = _LONGEST_WAVE ** (torch.arange(pairs) / pairs)
    fractions = (torch.arange(cells) + 1).float() / cells
    angles = 2 * math.pi * fractions[:, None] / wavelengths
    return torch.stack((angles.sin(), angles.cos()), dim=2).flatten(1)
