"""A web request past a stated limit is refused, and holds up no other."""

import socket
from urllib.parse import quote, urlsplit

import pytest

from lookonce import Pipeline


@pytest.fixture
def ask(spotter, long_clip):
    """Opens a connection to a running web view, and sends it something."""
    with Pipeline(long_clip, **spotter, web=0) as pipeline:

        def send(request):
            client = socket.create_connection(("127.0.0.1", urlsplit(pipeline.web_url).port), timeout=20)
            client.sendall(request)
            return client

        send.source = quote(str(long_clip)).encode()
        yield send


HEAD = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n"
REQUESTS = {
    "within them": (HEAD + b"Connection: close\r\n\r\n", b"200"),
    "headers": (HEAD + b"Long: " + b"a" * 70_000, b"400"),
    "a body": (HEAD + b"Content-Length: 10000000000\r\n\r\nmore", b"413"),
    "a long post": (HEAD.replace(b"GET", b"POST") + b"Content-Length: 1000001\r\n\r\nmore", b"413"),
    "a body in chunks": (HEAD + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n", b"413"),
}


@pytest.mark.parametrize(("request_bytes", "status"), REQUESTS.values(), ids=REQUESTS)
def test_a_web_request_past_a_limit_is_answered_and_closed(ask, request_bytes, status):
    with ask(request_bytes) as client, client.makefile("rb") as answer:
        assert answer.read().split()[1] == status


def test_silent_connections_do_not_lock_others_out_for_long(ask, monkeypatch):
    monkeypatch.setattr("lookonce.web.request_timeout.REQUEST_SECONDS", 5)
    silent = [ask(start) for start in (b"", HEAD[:9]) for _ in range(100)]
    with ask(HEAD + b"\r\n") as client:
        assert client.recv(12).endswith(b"503")
    for each in silent:
        with each:
            assert each.recv(1) == b""
    with ask(HEAD + b"\r\n") as client:
        assert client.recv(12).endswith(b"200")


def test_the_time_limit_spares_a_stream_and_holds_for_a_second_request(ask, monkeypatch):
    monkeypatch.setattr("lookonce.web.request_timeout.REQUEST_SECONDS", 2)
    with ask(b"GET /previews?source=%s HTTP/1.1\r\nHost: localhost\r\n\r\n" % ask.source) as stream:
        assert stream.recv(65536).startswith(b"HTTP/1.1 200")
        with ask(HEAD + b"\r\n") as client, client.makefile("rb") as answer:
            assert answer.readline().startswith(b"HTTP/1.1 200")
            client.sendall(HEAD[:9])  # which turns uvicorn's own limit for idle connections off
            assert answer.read().endswith(b"}")
        stream.setblocking(False)
        with pytest.raises(BlockingIOError):  # a closed one would give b""
            while stream.recv(65536):
                pass
