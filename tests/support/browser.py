"""Runs Chromium so that it reaches nothing but loopback."""

import os
import re
import subprocess

from support.processes import running

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def played(video, program):
    """Play a video to its end in Chromium. Return its width and whether several frames were shown, or 'nothing'."""
    page = video.parent / "page.html"
    page.write_text(f"""<video src="{video.as_uri()}" autoplay muted
        onended="console.log(`played ${{this.videoWidth}} ${{this.getVideoPlaybackQuality().totalVideoFrames > 3}}`)"
        onerror="console.log('played nothing')"></video>""")
    flags = f"--headless --disable-gpu --enable-logging=stderr --user-data-dir={page.parent}/profile".split()
    flags += QUIET
    if os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium refuses to run as root with one
    command = [program("chromium"), *flags, page.as_uri()]
    with running(command, asks_first=True, stderr=subprocess.PIPE, text=True) as browser:
        return next(match[1] for line in browser.stderr if (match := re.search(r'"played ([^"]*)', line)))
