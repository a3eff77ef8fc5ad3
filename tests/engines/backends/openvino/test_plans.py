"""The ranking of plans, and which layers Winograd's method takes."""

import time

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino.library import core
from lookonce_engines.backends.openvino.plan_bench import _pictures_a_cpu_second
from lookonce_engines.backends.openvino.tuning import rank_plans
from lookonce_engines.backends.openvino.winograd.quantising import winograd_layers
from lookonce_engines.backends.openvino.winograd.rewriting import apply_winograd

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("plan", "enough", "too_little"),
    [(Plan("int8"), 111, 109), (Plan("fp32", "winograd"), 111, 109), (Plan("int8", "winograd"), 122, 120)],
)
def test_a_lower_precision_and_winograd_must_each_gain_a_tenth(plan, enough, too_little):
    assert rank_plans({Plan("fp32"): 100, plan: enough})[0] == plan
    assert rank_plans({Plan("fp32"): 100, plan: too_little})[0] == Plan("fp32")


@pytest.mark.parametrize(("int8_rate", "best"), [(219, "bf16"), (221, "int8")])
def test_int8_must_gain_a_tenth_over_bf16_too(int8_rate, best):
    assert rank_plans({Plan("fp32"): 100, Plan("bf16"): 200, Plan("int8"): int8_rate})[0] == Plan(best)


class SimulatedEngine:
    """Takes so many seconds of CPU time for a picture, and then waits as if other programs had the core."""

    max_batch = 1
    concurrency = 1

    def __init__(self, working, waiting):
        self.working = working
        self.waiting = waiting

    def run(self, pictures):
        until = time.thread_time() + self.working
        while time.thread_time() < until:
            pass
        time.sleep(self.waiting)
        return pictures


def test_an_engine_that_has_to_wait_for_a_core_is_not_taken_for_a_slow_one():
    fast_but_waiting = _pictures_a_cpu_second(SimulatedEngine(0.005, waiting=0.1), None, 0.05)
    assert fast_but_waiting > _pictures_a_cpu_second(SimulatedEngine(0.05, waiting=0), None, 0.05)


@pytest.mark.parametrize(
    ("attributes", "is_taken"),
    [
        ({"pads": [1, 1, 1, 1]}, True),
        ({"auto_pad": "SAME_UPPER"}, True),
        ({}, False),
        ({"pads": [0, 0, 1, 1]}, False),
        ({"pads": [1, 1, 1, 1], "strides": [2, 2]}, False),
        ({"pads": [1, 1, 1, 1], "dilations": [2, 2]}, False),
        ({"pads": [1, 1, 1, 1], "group": 2}, False),
    ],
    ids=str,
)
def test_the_layers_that_quantising_spares_are_those_that_get_rewritten(attributes, is_taken):
    kernel = np.ones((128, 128 // attributes.get("group", 1), 3, 3), np.float32)
    graph = helper.make_graph(
        [helper.make_node("Conv", ["input", "kernel"], ["output"], **attributes)],
        "one layer",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 128, 32, 32])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(kernel, "kernel")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])
    network = core().read_model(model.SerializeToString())
    apply_winograd(network)
    assert ("MatMul" in [node.get_type_name() for node in network.get_ops()]) == is_taken
    assert bool(winograd_layers(model, "int8")) == is_taken
