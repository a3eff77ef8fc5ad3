"""A small file system that can really be full."""

import contextlib
import os
import subprocess


class SmallDisk:
    """A tmpfs mounted on a folder. `is_mounted` is False where this user may not mount one."""

    def __init__(self, folder, megabytes=4):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
        self.is_mounted = subprocess.run(command, capture_output=True).returncode == 0

    def fill(self):
        with (self.folder / "filler").open("ab", buffering=0) as filler, contextlib.suppress(OSError):
            for size in (1 << 20, 4096):
                with contextlib.suppress(OSError):
                    while True:
                        filler.write(bytes(size))

    def free(self):
        with contextlib.suppress(FileNotFoundError):
            os.truncate(self.folder / "filler", 0)

    def close(self):
        if self.is_mounted:
            subprocess.run(["umount", "--lazy", self.folder], check=True)
