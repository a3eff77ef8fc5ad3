"""The unit and the Docker command in docs/deploying.md."""

import re
import shutil
import subprocess
import sys

import pytest

from support.command import ROOT

GUIDE = (ROOT / "docs/deploying.md").read_text()


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = re.search(r"```ini\n(.*?)```", GUIDE, re.DOTALL)[1]
    (tmp_path / "lookonce.service").write_text(unit.replace("/opt/lookonce/bin/lookonce", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", tmp_path / "lookonce.service"], capture_output=True, text=True)
    assert done.returncode == 0 and "lookonce.service" not in done.stderr


@pytest.mark.quick
def test_the_recordings_can_be_read_and_the_container_outlasts_a_reboot():
    assert "User=lookonce" in GUIDE and not re.search("DynamicUser|ProtectSystem=strict", GUIDE)
    assert re.findall(r"--restart (\S+)", GUIDE) == ["unless-stopped"]
