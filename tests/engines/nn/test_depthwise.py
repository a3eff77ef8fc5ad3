"""Depthwise convolutions that stay in fp32 while the rest of a network trains in bf16."""

import torch

from lookonce_engines.models.darknet.cfg import parse_cfg
from lookonce_engines.nn.depthwise import keep_depthwise_in_fp32
from lookonce_engines.nn.network import Network
from support.networks import conv, detector_cfg


def test_a_slow_layer_keeps_its_parameters_and_gives_fp32s_gradient():
    network = Network(parse_cfg(detector_cfg(conv(8), conv(8, 5, groups=8, stride=2)), "test"))
    block = network.blocks[1]
    plain = block.convolution
    keep_depthwise_in_fp32(network)
    assert block.convolution.weight is plain.weight

    features = torch.randn(2, 8, 16, 16, generator=torch.Generator().manual_seed(0)).bfloat16()
    (exact,) = torch.autograd.grad(plain(features.float()).sum(), plain.weight)
    with torch.autocast("cpu", torch.bfloat16):
        output = block.convolution(features)
    (gradient,) = torch.autograd.grad(output.sum(), plain.weight)
    assert output.dtype == torch.bfloat16
    assert torch.equal(gradient, exact)
