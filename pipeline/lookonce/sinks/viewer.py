"""Runs the window in a process of its own, and shows the pictures that arrive on standard input until q is pressed.

OpenCV's window needs a main thread, hangs if PyAV was imported first, and aborts the process when there is no screen.
None of that can reach the pipeline from here.
"""

import os
import queue
import struct
import sys
import threading
from typing import Any

import cv2
import numpy as np

HEADER = struct.Struct("=II")  # height and width of the BGR picture that follows
_TITLE = "lookonce"
_QUIT_KEYS = (ord("q"), ord("Q"), 27)


def _receive(pictures: queue.Queue[Any]) -> None:
    while True:
        header = sys.stdin.buffer.read(HEADER.size)
        if len(header) < HEADER.size:  # the pipeline has ended
            os._exit(0)
        picture = np.empty((*HEADER.unpack(header), 3), np.uint8)
        sys.stdin.buffer.readinto(picture)  # type: ignore[union-attr]
        pictures.put(picture)


def _show() -> None:
    cv2.namedWindow(_TITLE, cv2.WINDOW_NORMAL | cv2.WINDOW_KEEPRATIO | cv2.WINDOW_GUI_NORMAL)
    print("ready", flush=True)
    pictures: queue.Queue[Any] = queue.Queue(1)
    threading.Thread(target=_receive, args=(pictures,), daemon=True).start()
    largest = 0
    while cv2.waitKey(10) not in _QUIT_KEYS:
        if largest and not cv2.getWindowProperty(_TITLE, cv2.WND_PROP_VISIBLE):  # the user has closed it
            break
        if not pictures.empty():
            picture = pictures.get()
            cv2.imshow(_TITLE, picture)
            if picture.size > largest:  # as sources join; otherwise the size is the user's to choose
                largest = picture.size
                cv2.resizeWindow(_TITLE, picture.shape[1], picture.shape[0])
    os._exit(0)  # a normal exit would wait for the thread that holds standard input


if __name__ == "__main__":
    _show()
