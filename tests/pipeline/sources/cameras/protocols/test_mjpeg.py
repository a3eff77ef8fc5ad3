"""Rows of JPEG or PNG pictures over HTTP, as cameras write them."""

import itertools

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce.sources.cameras.protocols.mjpeg import PictureSplitter
from support.rig import JPEG, MULTIPART, Reader, part, tcp_server, wait_until
from support.videos import scene

pytestmark = pytest.mark.quick


OK = b"HTTP/1.0 200 OK\r\n\r\n"
PNG = cv2.imencode(".png", scene())[1].tobytes()
SMALL_JPEG = cv2.imencode(".jpg", scene()[:16, :16])[1].tobytes()
WITH_THUMBNAIL = JPEG[:2] + b"\xff\xe1" + (len(SMALL_JPEG) + 2).to_bytes(2) + SMALL_JPEG + JPEG[2:]
PROGRESSIVE = cv2.imencode(".jpg", scene(), [cv2.IMWRITE_JPEG_PROGRESSIVE, 1, cv2.IMWRITE_JPEG_RST_INTERVAL, 2])[1]


def chunked(content):
    return b"%x\r\n%s\r\n" % (len(content), content)


@pytest.mark.parametrize(
    ("head", "each"),
    [
        (MULTIPART, b"frame\r\nContent-Type: image/jpeg\r\n\r\n" + JPEG + b"\r\n"),
        (MULTIPART, b"--other\nContent-type:image/jpg\n\n" + JPEG + b"\n"),
        (MULTIPART, b"\r\n----" + b"x" * 200 + b"\r\n\r\n" + JPEG),
        (MULTIPART, b"Content-Type: image/jpeg; q=1\r\nContent-Length: 5\r\n\r\n" + JPEG + bytes(300) + b"--frame\r\n"),
        (MULTIPART, b"--frame\r\nContent-Type: image/png\r\n\r\n" + PNG + b"\r\n"),
        (b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99999999\r\n\r\n", part(WITH_THUMBNAIL)),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", chunked(part()[:3]) + chunked(part()[3:])),
        (OK, JPEG),
    ],
    ids=["no-dashes", "bare-lf", "no-headers", "wrong-length", "png", "endless-length", "chunked", "bare"],
)
def test_mjpeg_as_cameras_write_it_and_each_picture_with_its_last_byte(head, each):
    def serve(client, request, closing):
        client.sendall(head + each * 3)
        closing.wait()

    with tcp_server(serve) as port, Reader(f"http://127.0.0.1:{port}/") as reader:
        wait_until(lambda: len(reader.frames) == 3)
    assert [(frame.picture.size, frame.trusted) for frame in reader.frames] == [((320, 240), True)] * 3
    assert reader.changes == [None]


@given(
    st.lists(st.sampled_from([JPEG, PNG, WITH_THUMBNAIL, PROGRESSIVE.tobytes()]), max_size=4),
    st.lists(st.integers(1, 3000), min_size=1),
)
def test_pictures_are_found_wherever_the_stream_is_cut(pictures, sizes):
    stream = b"".join(map(part, pictures))
    splitter = PictureSplitter()
    found = []
    for size in itertools.cycle(sizes):
        if not stream:
            break
        found += splitter.feed(stream[:size])
        stream = stream[size:]
    assert found == pictures


def test_a_picture_without_an_end_and_a_part_that_is_none_do_not_swallow_the_next():
    splitter = PictureSplitter()
    cut, whole = splitter.feed(part(JPEG[:-50]) + part())
    (junk,) = splitter.feed(part(bytes(500)))
    assert cut.startswith(JPEG[:-50]) and whole == JPEG and JPEG[:3] not in junk
    assert splitter.feed(part()) == [JPEG]
