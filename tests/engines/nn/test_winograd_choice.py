"""Which convolutions of a network in training are handed to Winograd's method."""

import pytest
import torch
from torch import nn

from lookonce_engines.nn.winograd import WinogradConv2d, use_winograd

pytestmark = pytest.mark.quick


def test_only_wide_plain_3x3_layers_are_replaced_and_they_keep_their_parameters():
    network = nn.Sequential(
        nn.Conv2d(8, 64, 3, padding=1),
        nn.Conv2d(64, 64, 3, padding=1),
        nn.Conv2d(64, 64, 3, padding=1, bias=False),
        nn.Conv2d(64, 64, 3, padding=1, groups=64),
        nn.Conv2d(64, 64, 3, padding=1, stride=2),
        nn.Conv2d(64, 64, 1),
    )
    features = torch.rand(1, 8, 16, 16)
    expected = network(features)
    parameters = list(map(id, network.parameters()))
    use_winograd(network)
    assert [isinstance(layer, WinogradConv2d) for layer in network] == [False, True, True, False, False, False]
    assert list(map(id, network.parameters())) == parameters
    torch.testing.assert_close(network(features), expected, atol=1e-4, rtol=1e-4)
