"""Real cameras on loopback, as near as can be: mediamtx, fed by ffmpeg, and an MJPEG server."""

import base64
import contextlib
import hashlib
import itertools
import json
import os
import random
import signal
import socket
import socketserver
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2

from lookonce.media.copier import CopiedPacket
from lookonce.media.frames import LiveFrame
from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.camera import Camera
from support.videos import scene, write_video

RATE = 20
FREEZE = 0.4  # seconds of silence after which a camera is down, with the fixture `short_waits`
JPEG = cv2.imencode(".jpg", scene())[1].tobytes()
MULTIPART = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"


def free_port():
    """Return an even port whose neighbour is free too, as RTP needs.

    It lies below those that the system deals out, so no client can take it while its server is down.
    """
    while True:
        port = 2 * random.SystemRandom().randrange(5000, 16000)
        with contextlib.suppress(OSError):
            for kind, number in itertools.product((socket.SOCK_STREAM, socket.SOCK_DGRAM), (port, port + 1)):
                with socket.socket(type=kind) as probe:
                    probe.bind(("127.0.0.1", number))
            return port


def wait_until(condition, seconds=20):
    """Return the first true value of `condition()`, or fail after so many seconds."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def camera_clip(path, pictures=None, codec="libx264", gop=10, b_frames=0, **more):
    """Write a video as a camera encodes it, by default two seconds of the scene, and return its path."""
    options = {"g": str(gop), "bf": str(b_frames), "x264-params": "scenecut=0:b-adapt=0"}
    if codec == "libx265":
        options = {"x265-params": f"keyint={gop}:bframes={b_frames}:open-gop=0:log-level=none"}
    return write_video(path, pictures or [scene()] * 2 * RATE, codec=codec, rate=RATE, codec_options=options, **more)


class Server:
    """Runs mediamtx. `readers` maps user names to passwords, and anyone may publish."""

    def __init__(self, folder, base_config, readers=None, method="basic", settings=None):
        self.port = free_port()
        rtp = free_port()
        self._environment = {
            **os.environ,
            **{f"MTX_{name}": value for name, value in (settings or {}).items()},
            "MTX_RTSPADDRESS": f"127.0.0.1:{self.port}",
            "MTX_RTPADDRESS": f"127.0.0.1:{rtp}",
            "MTX_RTCPADDRESS": f"127.0.0.1:{rtp + 1}",
        }
        open_actions = ["publish"] if readers else ["publish", "read"]
        users = [{"user": "any", "permissions": [{"action": action} for action in open_actions]}]
        for user, password in (readers or {}).items():
            hashed = f"sha256:{base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()}"
            stored = hashed if method == "basic" else password  # as plain text, mediamtx takes few signs
            users.append({"user": user, "pass": stored, "permissions": [{"action": "read"}]})
        self._config = folder / f"mediamtx-{self.port}.yml"
        self._config.write_text(
            f"{base_config.read_text()}\nrtspAuthMethods: [{method}]\nauthInternalUsers: {json.dumps(users)}\n"
        )
        self.publishers = {}
        self.start()

    def url(self, path="cam", login=""):
        """Return the address of a stream. `login` ends with its @."""
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"

    def start(self):
        """Start the server, and wait until it listens."""
        self.process = subprocess.Popen(
            ["mediamtx", self._config], env=self._environment, stdout=subprocess.DEVNULL, cwd=self._config.parent
        )

        def listens():
            assert self.process.poll() is None, "mediamtx did not start"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_until(listens)

    def publish(self, clip, path="cam", options=()):
        """Send a video to the server in an endless loop, and return the address at which it plays."""
        self.unpublish(path)
        command = f"ffmpeg -nostdin -v quiet -re -stream_loop -1 -i {clip} -c copy".split()
        self.publishers[path] = subprocess.Popen(
            [*command, *options, "-f", "rtsp", "-rtsp_transport", "tcp", self.url(path)]
        )
        return self.url(path)

    def unpublish(self, path="cam"):
        """End a stream, as if its camera had lost power."""
        if process := self.publishers.pop(path, None):
            process.kill()
            process.wait()

    def freeze(self):
        """Suspend the server, so that its connections stay open and fall silent."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        """Let a frozen server go on."""
        self.process.send_signal(signal.SIGCONT)

    def close(self):
        """End the server and all its streams."""
        for path in list(self.publishers):
            self.unpublish(path)
        self.process.kill()
        self.process.wait()


@contextlib.contextmanager
def mjpeg_camera(login=None, rate=10, tls=None):
    """Serve the scene as MJPEG, and yield the port and the times of refused requests. /still.jpg is one picture."""
    refusals = []
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if login and self.headers["Authorization"] != f"Basic {base64.b64encode(login.encode()).decode()}":
                refusals.append(time.monotonic())
                self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="camera"\r\n\r\n')
                return
            if self.path == "/still.jpg":
                self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(JPEG), JPEG))
                return
            self.wfile.write(MULTIPART)
            with contextlib.suppress(OSError):
                while not closing.wait(1 / rate):
                    self.wfile.write(part())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server.server_port, refusals
        finally:
            closing.set()
            server.shutdown()


class Watch:
    """Iterates over a pipeline in the background, so that a test can meddle with its cameras."""

    def __init__(self, pipeline):
        self.pipeline = pipeline
        self.results = []
        self.error = None

    def __enter__(self):
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.pipeline.stop()
        self._thread.join()
        if self.error:
            raise self.error

    def _run(self):
        try:
            for result in self.pipeline:
                result.arrived = time.time()
                self.results.append(result)
        except BaseException as error:
            self.error = error

    def of(self, name, since=0):
        """Return the results of one source that arrived after this Unix time."""
        return [result for result in self.results if result.source == name and result.arrived > since]

    def wait_for(self, name, count=1):
        """Wait for so many more results of one source, and return the new ones."""
        now = time.time()
        wait_until(lambda: len(self.of(name, now)) >= count or self.error)
        return self.of(name, now)

    def camera(self, name):
        """Return one camera's state and counts."""
        return self.pipeline.stats["cameras"][name]


class Reader:
    """Reads one camera on a thread of its own, with no model behind it."""

    def __init__(self, url, copies=False, name="cam", **settings):
        self.camera = Camera(
            CameraSettings(url=url, **settings), name, name, lambda change: self.changes.append(change.reason)
        )
        self.frames = []
        self.copies = []
        self.changes = []  # the reason for each outage, and None for each return
        self.thread = threading.Thread(target=self._run, args=(copies,), daemon=True)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.camera.stopping.set()
        self.thread.join()

    def _run(self, copies):
        for item in self.camera.read(copies, lambda seconds: None):
            if isinstance(item, LiveFrame):
                self.frames.append(item)
            elif isinstance(item, CopiedPacket):
                self.copies.append(item)

    def wait_for_frames(self, count):
        """Wait for so many more frames, and return them."""
        start = len(self.frames)
        wait_until(lambda: len(self.frames) >= start + count)
        return self.frames[start : start + count]

    def wait_until_down(self):
        """Wait until the camera is down or refused, and return the reason."""
        wait_until(lambda: self.camera.state in ("down", "refused"))
        return self.camera.health.reason


@contextlib.contextmanager
def tcp_server(serve):
    """Call `serve(connection, request, closing)` on a thread for each connection, and yield the port."""
    closing = threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError):
                serve(self.request, self.request.recv(65536), closing)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server.server_address[1]
        finally:
            closing.set()
            server.shutdown()


def part(picture=JPEG):
    """Return a picture as one part of an MJPEG stream."""
    return b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(picture), picture)
