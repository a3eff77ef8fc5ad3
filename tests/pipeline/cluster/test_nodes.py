import signal
import stat
from pathlib import Path

import psutil
import pytest

from support.command import command_line
from support.nodes import family, signal_all, working_cameras
from support.rig import free_port, wait_until

pytestmark = pytest.mark.cluster


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_node_keeps_to_a_private_folder_and_ends_well_on_sigterm(cluster):
    with Path("/dev/full").open("wb") as full_disk:
        node = cluster.add_node(stdout=full_disk)
        (folder,) = cluster.folder.glob("ray*")
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        wait_until(lambda: list(folder.glob("ray/session_*/sockets/raylet*")), 60)
        processes = family(node)
        node.send_signal(signal.SIGTERM)
        assert node.wait(60) == 0 and not folder.exists()
        wait_until(lambda: all(map(has_ended, processes)), 30)


def test_its_own_ray_stays_on_loopback_has_no_dashboard_and_ends_with_it(cluster, built_spotter, footage):
    port = free_port()
    coordinator = cluster.start(command_line("cluster", f"replay:{footage}", **built_spotter, web=port))
    wait_until(lambda: working_cameras(port), 120)
    processes = family(coordinator)
    connections = [connection for process in processes for connection in process.net_connections()]
    addresses = [address for connection in connections for address in (connection.laddr, connection.raddr) if address]
    assert len(addresses) > 10
    assert {address.ip.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
    assert not [word for process in processes for word in process.cmdline() if word.endswith("dashboard/dashboard.py")]
    raylets = [process for process in processes if process.name() == "raylet"]
    assert {raylet.environ().get("RAY_USAGE_STATS_ENABLED") for raylet in raylets} == {"0"}
    coordinator.kill()
    coordinator.wait()
    try:
        wait_until(lambda: all(map(has_ended, processes)), 60)
    finally:
        signal_all(processes)
