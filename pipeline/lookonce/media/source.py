"""Defines `Source`, the base class of everything that frames come from."""


class Source:
    """Stands for one producer of frames: a camera, a video, a set of pictures or the demo.

    Every frame carries its source. Sources compare by identity, so stages and outputs use them as keys for what they
    keep about each one. `FileSource` and `Camera` add the methods for reading.
    """

    def __init__(self, name: str) -> None:
        self.name = name  # for messages, events and the page; it never holds a password
        self.started_at: float | None = None  # the Unix time at which a video's clock is at 0, if that is known
        self.first_time = 0.0  # the time of the first frame, which is 0 except for a program's own frames

    def __str__(self) -> str:
        return self.name
