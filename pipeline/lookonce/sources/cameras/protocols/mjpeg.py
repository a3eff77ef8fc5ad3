"""Finds the JPEG or PNG pictures in a stream of bytes, such as an MJPEG camera's.

Cameras write the boundaries and headers between their pictures in every way that browsers forgive, and FFmpeg does
not. So those are ignored, and each picture is found by its own structure. It is handed on with its last byte.
"""

import re

_JPEG = b"\xff\xd8\xff"
_PNG = b"\x89PNG\r\n\x1a\n"
_START = re.compile(b"|".join(map(re.escape, (_JPEG, _PNG))))
_TEXT = re.compile(rb"[\t\r\n -~]*")
# In a JPEG, FF before 00, FF or a restart marker is picture data or padding.
_JPEG_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
_START_OF_IMAGE = 0xD8
_END_OF_IMAGE = 0xD9
# A part's headers, and then a body that is no picture.
_OTHER_PART = re.compile(rb"(?is)content-type: *image/[ -~]*\r?\n(?:[ -~]+\r?\n)*\r?\n.{8}")
_PNG_CHUNK_OVERHEAD = 12  # four bytes each for the length, the type and the checksum
_MAX_HEADER_BYTES = 1024
_MAX_PICTURE_BYTES = 64 << 20


def preamble_length(head: bytes) -> int:
    """Return how many bytes of text, such as a boundary and headers, the stream begins with."""
    text = _TEXT.match(head)
    assert text
    return text.end()


def begins_with_pictures(head: bytes) -> bool:
    """Say whether a stream with these first bytes is a row of pictures, with or without text between them."""
    preamble = preamble_length(head)
    return bool(_START.match(head, preamble)) or bool(re.search(rb"(?im)^--|^content-type:", head[:preamble]))


def format_of(picture: bytes) -> str:
    """Return the name of FFmpeg's format for a row of such pictures."""
    return "png_pipe" if picture.startswith(_PNG) else "mjpeg"


class PictureSplitter:
    """Takes a stream in pieces of any size, and returns its pictures."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._scanned = 0  # how far the picture at the start of the buffer is known to go on; 0 between pictures

    def feed(self, piece: bytes) -> list[bytes]:
        """Return the pictures that this piece completes.

        A part that is said to be a picture and is none gives its first bytes, so that the decoder rejects it.
        """
        self._buffer += piece
        pictures = []
        while self._scanned or self._skip_to_a_picture():
            end = self._end_of_png() if self._buffer.startswith(_PNG) else self._end_of_jpeg()
            if end is None and len(self._buffer) <= _MAX_PICTURE_BYTES:
                break
            pictures.append(bytes(self._buffer[:end]))
            del self._buffer[:end]
            self._scanned = 0
        while not self._scanned and (other := _OTHER_PART.search(self._buffer)):
            pictures.append(bytes(self._buffer[: other.end()]))
            del self._buffer[: other.end()]
        if not self._scanned:
            del self._buffer[:-_MAX_HEADER_BYTES]
        return pictures

    def _skip_to_a_picture(self) -> bool:
        """Drop the bytes before the next picture, and say whether one has begun."""
        start = _START.search(self._buffer)
        if start is None:
            return False
        del self._buffer[: start.start()]
        self._scanned = len(_PNG) if self._buffer.startswith(_PNG) else 2
        return True

    def _end_of_jpeg(self) -> int | None:
        """Return the length of the JPEG at the start of the buffer, or None if it is not whole yet.

        It walks from marker to marker. Segments are jumped over, since one may hold a thumbnail with its own end.
        """
        while marker := _JPEG_MARKER.search(self._buffer, self._scanned):
            kind = self._buffer[marker.end() - 1]
            if kind == _END_OF_IMAGE:
                return marker.end()
            if kind == _START_OF_IMAGE:  # the picture before has no end of its own
                return marker.start()
            length = self._buffer[marker.end() : marker.end() + 2]
            if len(length) < 2:
                self._scanned = marker.start()
                return None
            self._scanned = marker.end() + int.from_bytes(length)
        self._scanned = max(self._scanned, len(self._buffer) - 1)
        return None

    def _end_of_png(self) -> int | None:
        """Return the length of the PNG at the start of the buffer, or None if it is not whole yet."""
        while self._scanned + _PNG_CHUNK_OVERHEAD <= len(self._buffer):
            header = self._buffer[self._scanned : self._scanned + 8]
            self._scanned += _PNG_CHUNK_OVERHEAD + int.from_bytes(header[:4])
            if header[4:] == b"IEND" or not header[4:].isalpha():
                return min(self._scanned, len(self._buffer))
        return None
