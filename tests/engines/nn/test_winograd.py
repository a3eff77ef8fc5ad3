"""The convolution by Winograd's method that training uses."""

import pytest
import torch

from lookonce_engines.nn.winograd import WinogradConv2d


@pytest.mark.parametrize(("height", "width", "bias"), [(13, 13, False), (8, 18, True), (1, 131, False)])
def test_winograd_gives_pytorchs_outputs_and_gradients(height, width, bias):
    torch.manual_seed(0)
    layer = WinogradConv2d(5, 7, 3, padding=1, bias=bias)
    features = torch.randn(2, 5, height, width, requires_grad=True)
    ours = layer(features)
    theirs = torch.nn.Conv2d.forward(layer, features)
    assert not torch.equal(ours, theirs)  # or the direct way was taken
    gradient = torch.randn_like(theirs)
    inputs = (features, *layer.parameters())
    results = [(output, *torch.autograd.grad(output, inputs, gradient)) for output in (ours, theirs)]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)
