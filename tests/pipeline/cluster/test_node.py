import signal
import stat
from pathlib import Path

import psutil
import pytest

from support.nodes import Cluster, family
from support.rig import wait_until


@pytest.mark.cluster
def test_a_node_keeps_to_a_private_folder_and_ends_well_on_sigterm():
    with Cluster() as cluster, Path("/dev/full").open("wb") as full_disk:
        node = cluster.add_node(stdout=full_disk)
        (folder,) = cluster.folder.glob("ray*")
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        wait_until(lambda: list(folder.glob("ray/session_*/sockets/raylet*")), 60)
        processes = family(node)
        node.send_signal(signal.SIGTERM)
        assert node.wait(60) == 0 and not folder.exists()
        _, left = psutil.wait_procs(processes, 30)
        assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)
