"""The choice of the best scores, which torch makes for Darknet models and ONNX nodes make for other tools' models."""

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import parser

from lookonce_engines.models.foreign.wrapping import TOP_SCORES
from lookonce_engines.nn.candidates import top_scores

pytestmark = pytest.mark.quick


@pytest.fixture(scope="module")
def onnx_top_scores():
    model = parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 18]>
        choice (float[B, N] row_scores, int64 capacity) => (float[B, K] scores, int64[B, K] places, float[B] cutoff)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}>
        {{ {TOP_SCORES} }}
    """)
    return onnxruntime.InferenceSession(model.SerializeToString())


@given(rows=st.integers(1, 8), capacity=st.integers(1, 8), seed=st.integers(0, 99))
def test_torch_and_onnx_choose_the_same_scores_and_cutoff(onnx_top_scores, rows, capacity, seed):
    scores = np.random.default_rng(seed).uniform(0.01, 1, (2, rows)).astype(np.float32)
    in_torch = top_scores(torch.from_numpy(scores), torch.tensor(capacity))
    in_onnx = onnx_top_scores.run(None, {"row_scores": scores, "capacity": np.array(capacity)})
    np.testing.assert_equal([part.numpy() for part in in_torch], in_onnx)

    kept, _, cutoff = in_onnx
    best_first = -np.sort(-scores)
    np.testing.assert_array_equal(kept, best_first[:, :capacity])
    np.testing.assert_array_equal(cutoff, kept[:, -1] if rows > capacity else 0)
