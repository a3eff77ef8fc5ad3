import itertools
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce.cluster.assignment import CameraAssignment, CameraCost, WorkerCapacity

pytestmark = pytest.mark.quick


@given(st.lists(st.floats(1, 30), min_size=1, max_size=60), st.lists(st.floats(50, 2000), min_size=1, max_size=6))
def test_every_camera_gets_one_worker_and_moves_never_raise_the_highest_load(camera_rates, engine_rates):
    costs = {str(n): CameraCost(0.02, rate) for n, rate in enumerate(camera_rates)}
    capacities = {n: WorkerCapacity(4, rate) for n, rate in enumerate(engine_rates)}
    every_other_camera = list(costs)[::2]
    assignment = CameraAssignment(capacities, costs, dict.fromkeys(every_other_camera, 0))
    assignment.assign_remaining()
    before = max(assignment.loads.values())
    assignment.rebalance(above=0)
    assert sorted(itertools.chain(*assignment.cameras.values())) == sorted(costs)
    assert max(assignment.loads.values()) <= before + 1e-9


def test_a_faster_node_takes_more_and_a_balanced_cluster_is_left_alone():
    costs = {str(n): CameraCost(0.01, 10) for n in range(44)}
    capacities = {"cpu": WorkerCapacity(8, 100), "gpu": WorkerCapacity(8, 1000)}
    assignment = CameraAssignment(capacities, costs, dict.fromkeys(costs, "cpu"))
    assignment.rebalance(above=0)
    assert Counter(assignment.workers.values()) == {"cpu": 4, "gpu": 40}
    again = CameraAssignment(capacities, costs, assignment.workers)
    again.rebalance(above=0)
    assert again.workers == assignment.workers
