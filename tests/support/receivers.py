"""Mosquitto and an HTTP receiver, on loopback."""

import contextlib
import getpass
import json
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from support.rig import free_port, wait_until
from support.videos import write_video

PASSWORD = "p@ss/word#1"


def visits(path, *seconds, rate=10):
    """A video that is empty for the first number of seconds, has one red object for the next, and so on."""
    empty = np.full((128, 128, 3), 110, np.uint8)
    (visited := empty.copy())[64:72, 32:40] = (0, 0, 255)
    pictures = [(empty, visited)[n % 2] for n, length in enumerate(seconds) for _ in range(round(length * rate))]
    return write_video(path, pictures, rate=rate, codec_options={"bf": "0", "g": "10"})


class Broker:
    """It keeps its subscriber's messages while that one is away, and through a restart."""

    def __init__(self, folder, key=None, certificate=None):
        self.secure_port = free_port()
        self.port, self.messages, self._config = free_port(), [], folder / "mosquitto.conf"
        subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "users", "me", PASSWORD], check=True)
        self._config.write_text(
            f"listener {self.port} 127.0.0.1\nuser {getpass.getuser()}\npassword_file {folder}/users\n"
            f"persistence true\npersistence_location {folder}/\n"
            + (f"listener {self.secure_port} 127.0.0.1\nkeyfile {key}\ncertfile {certificate}\n" if key else "")
        )
        self.url = f"mqtt://me:p%40ss%2Fword%231@127.0.0.1:{self.port}"
        self.start()
        subscribed = threading.Event()
        self._client = client = Client(CallbackAPIVersion.VERSION2, "watcher", clean_session=False)
        client.username_pw_set("me", PASSWORD)
        client.reconnect_delay_set(1, 1)
        client.on_message = lambda _, __, message: self.messages.append((message.topic, message.payload.decode()))
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe("#", qos=1)
        client.loop_start()
        assert subscribed.wait(10)

    def start(self):
        self._process = subprocess.Popen(["mosquitto", "-c", self._config], stderr=subprocess.DEVNULL)

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
        self.stop()

    @property
    def events(self):
        return [json.loads(payload) for topic, payload in list(self.messages) if topic.endswith("/events")]


@contextlib.contextmanager
def webhook(answer=lambda event: 204, tls=None):
    """Yields its URL and what it has accepted, as (event, request)."""
    accepted = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if (status := answer(event)) < 300:
                accepted.append((event, self))
            with contextlib.suppress(OSError):
                self.wfile.write(b"HTTP/1.0 %d Said\r\n\r\n" % status)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}", accepted
        finally:
            server.shutdown()
