"""Has the teacher label the best of the frames that were looked at, and says which of them are held out."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from lookonce_engines.core.files import write_atomically
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.checks.inspection import ProgressCallback
from lookonce_engines.datasets.dataset import Truth
from lookonce_engines.teaching.cleaning import cleaned
from lookonce_engines.teaching.glimpses import Glimpse, count_new, in_fractions
from lookonce_engines.teaching.picking import FramePicker
from lookonce_engines.teaching.teacher import Teacher, completed

log = logging.getLogger(__name__)

LEAST_FRAMES = 20
_HELD_OUT_FRAMES = 0.15  # as a share of those that are labelled
_HELD_OUT_OBJECTS = 0.05  # more frames are held out, up to half, until they have this share of the objects
_FOR_VARIETY = 0.6  # the share of the frames that is picked before disagreement counts

_LABELS = TypeAdapter(tuple[Truth, ...])


@dataclass
class Labelling:
    """Picks frames and has them labelled. Each frame's labels are stored beside it, so an interruption loses none."""

    glimpses: Sequence[Glimpse]
    teacher: Teacher
    frames: int  # how many to pick, besides the corrections
    deadline: float  # by `time.monotonic`
    expect: Callable[[float], None]  # is told how many seconds the frames that cannot be left out will still take
    report: ProgressCallback
    _labels: dict[int, Sequence[Truth]] = field(default_factory=dict, init=False)  # by the number of the glimpse
    _durations: list[float] = field(default_factory=list, init=False)  # of the teacher's work on each frame

    def run(self) -> tuple[dict[int, list[Truth]], set[int]]:
        """Return the labels by the number of the glimpse, and the numbers of those that are held out.

        The held-out frames are the latest. They are picked for variety alone: picking those that the starting model
        gets wrong would make any other model look better.
        """
        picker = FramePicker(self.glimpses)
        corrections = [index for index, glimpse in enumerate(self.glimpses) if glimpse.is_correction]
        wanted = min(len(self.glimpses), len(corrections) + self.frames)
        for_variety = min(wanted, len(corrections) + max(LEAST_FRAMES, round(_FOR_VARIETY * self.frames)))
        for index in corrections:
            self._label(index, picker, wanted)
        self._label_picks(picker, slice(None), for_variety, wanted, favour_disagreement=False)
        picked = {index: labels for index, labels in self._labels.items() if index not in corrections}
        has_time = time.monotonic() < self.deadline
        held_out = latest_share(picked, wanted - len(corrections) if has_time else None)
        if count_sure(self._labels.values()):  # or else more frames would be a waste
            self._label_picks(picker, slice(min(held_out, default=None)), wanted, wanted, favour_disagreement=True)
        mended = cleaned(self.glimpses, self._labels)
        return {index: _undisputed(labels, self.glimpses[index]) for index, labels in mended.items()}, held_out

    def _label_picks(
        self, picker: FramePicker, among: slice, until: int, wanted: int, favour_disagreement: bool
    ) -> None:
        """Label the picker's choices until so many frames have labels, or the time is up."""
        while len(self._labels) < until and (index := picker.pick(among, favour_disagreement)) is not None:
            if len(self._labels) >= LEAST_FRAMES and time.monotonic() > self.deadline:
                return
            self._label(index, picker, wanted)

    def _label(self, index: int, picker: FramePicker, wanted: int) -> None:
        self.report("labelling frames", len(self._labels) / wanted)
        glimpse = self.glimpses[index]
        stored = glimpse.file.with_suffix(".json")
        if not stored.is_file():
            write_atomically(stored, _LABELS.dump_json(self._ask_teacher(glimpse)), sync=True)
        # The teacher's silence about a class that it lacks must not teach the model that there is nothing.
        known = self.teacher.classes.values()
        unknown = [truth._replace(crowd=True) for truth in glimpse.found if truth.class_index not in known]
        self._labels[index] = completed(_LABELS.validate_json(stored.read_bytes()), unknown)
        picker.note(index, self._labels[index])

    def _ask_teacher(self, glimpse: Glimpse) -> tuple[Truth, ...]:
        began = time.monotonic()
        labels = self.teacher.label(read_picture(glimpse.file))
        self._durations.append(time.monotonic() - began)
        frames_left = LEAST_FRAMES - len(self._labels) - 1
        if frames_left > 0 and len(self._durations) > 1:  # the first frame also waits for the teacher's engine
            self.expect(frames_left * min(self._durations))
        return in_fractions(labels, glimpse.size)


def count_sure(frames: Iterable[Sequence[Truth]]) -> int:
    """Count the labels that are not doubtful, in all the frames."""
    return sum(truth.counts for labels in frames for truth in labels)


def _undisputed(labels: Sequence[Truth], glimpse: Glimpse) -> list[Truth]:
    """Return a frame's labels without those that repeat a mistake which the user has marked in it."""
    return [
        truth
        for truth in labels
        if count_new([truth], [wrong for wrong in glimpse.disputed or () if wrong.class_index == truth.class_index])
    ]


def latest_share(labels: Mapping[int, Sequence[Truth]], frames: int | None = None) -> set[int]:
    """Return the numbers of the frames to hold out: the last few, and more if those show too few objects to judge by.

    `frames` is how many will be labelled in all, if more are to come.
    """
    count = math.ceil(_HELD_OUT_FRAMES * (frames or len(labels)))
    latest_first = sorted(labels, reverse=True)
    needed = _HELD_OUT_OBJECTS * count_sure(labels.values())
    while count < len(labels) // 2 and count_sure(labels[index] for index in latest_first[:count]) < needed:
        count += 1
    return set(latest_first[:count])
