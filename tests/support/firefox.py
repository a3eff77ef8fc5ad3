"""Drives a stock Firefox, which Playwright cannot, through its Marionette port on loopback."""

import contextlib
import json
import socket
import subprocess

from support.rig import free_port, wait_until

# With no name resolved, it reaches nothing but the addresses that a test gives it.
_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "media.autoplay.default": 0,
    "fission.autostart": False,
}


@contextlib.contextmanager
def firefox(program, profile):
    """Yield a function that sends a WebDriver command, such as `Navigate`, and returns its value."""
    port = free_port()
    profile.mkdir()
    preferences = {**_PREFERENCES, "marionette.port": port}.items()
    (profile / "user.js").write_text(
        "".join(f'user_pref("{key}", {json.dumps(value)});\n' for key, value in preferences)
    )
    command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={"HOME": str(profile), "PATH": "/usr/bin:/bin"}, **quiet) as process:
        try:
            with wait_until(lambda: _connect(port), 120) as connection, connection.makefile("rb") as stream:

                def send(name, **parameters):
                    message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
                    connection.sendall(b"%d:%s" % (len(message), message))
                    _, _, error, result = _receive(stream)
                    assert error is None, error
                    return result.get("value")

                _receive(stream)  # its greeting
                send("NewSession", acceptInsecureCerts=True)
                yield send
        finally:
            process.kill()


def _connect(port):
    with contextlib.suppress(ConnectionRefusedError):
        return socket.create_connection(("127.0.0.1", port), timeout=120)
    return None


def _receive(stream):
    length = b"".join(iter(lambda: stream.read(1).strip(b":"), b""))
    return json.loads(stream.read(int(length)))
