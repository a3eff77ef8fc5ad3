"""Turns footage that has not been searched yet into a new data set, labelled by the teacher."""

import hashlib
import logging
import time
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import cached_property

from lookonce.learning.folder import LearningFolder
from lookonce.learning.search import FootageSearch
from lookonce.learning.time_limit import TimeLimit
from lookonce.learning.watching import watch_camera
from lookonce.media.frames import NO_FILE, Origin
from lookonce.runtime.models import preferences_in
from lookonce.settings.learning import LearnSettings
from lookonce.sources.files.finding import find_sources
from lookonce_engines.backends.registry import open_backend
from lookonce_engines.core.errors import InputError
from lookonce_engines.datasets.checks.inspection import ProgressCallback
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.models.model import open_model
from lookonce_engines.teaching.frame_sets import write_frame_set
from lookonce_engines.teaching.glimpses import Glimpse, Glimpses
from lookonce_engines.teaching.labelling import LEAST_FRAMES, Labelling, count_sure, latest_share
from lookonce_engines.teaching.teacher import Teacher

log = logging.getLogger(__name__)

# The shares of the time that is left which each step may take.
_WATCHING_SHARE = 0.3
_SEARCHING_SHARE = 0.2
_LABELLING_SHARE = 0.45

_LOOKS_A_PICTURE = 4  # frames that the starting model looks at, for each that the teacher labels
_LEAST_LOOKS = 400  # even for a few pictures, since the looks between them link the teacher's labels into tracks


@dataclass
class Gathering:
    """Searches the sources for frames, has the teacher label the best, and adds them to the folder as a data set."""

    settings: LearnSettings
    folder: LearningFolder
    start: PictureDetector
    limit: TimeLimit
    report: ProgressCallback

    def run(self) -> None:
        """Add a data set, unless all the footage is in the folder's data sets already."""
        watches = bool(self.settings.cameras) and not self.folder.has_unfinished_training
        if not (self._new_files or watches):
            return
        is_first = not self.folder.data_sets()
        names = self.start.selection.names
        with self.limit.paused():  # for a download
            teacher = self._open_teacher()  # before the search, which may watch a camera for a day
        with closing(teacher):
            glimpses = self._glimpses(watches)
            if len(glimpses) < (LEAST_FRAMES if is_first else 1):
                self.folder.forget_search()
                raise InputError(
                    f"There is too little footage: it gives {len(glimpses)} frames, and at least {LEAST_FRAMES} are "
                    "needed. Give a few minutes in which people or vehicles pass."
                )
            log.info(f"Looked at {len(glimpses)} frames. {self.settings.teacher} labels the best of them.")
            deadline = time.monotonic() + self.limit.share(1 if self.settings.labels_only else _LABELLING_SHARE)
            labelling = Labelling(glimpses, teacher, self.settings.pictures, deadline, self.limit.expect, self.report)
            labels, held_out = labelling.run()
        if is_first and not held_out:  # there are only corrections
            held_out = latest_share(labels)
        objects = count_sure(labels.values())
        if is_first and not objects:
            self.folder.forget_search()
            raise InputError(
                f"The teacher found nothing in {len(labels)} frames from all over the footage, so there is nothing to "
                f"learn. Give footage in which people or vehicles pass, and until then keep {self.settings.model}."
            )
        draft = self.folder.scratch / "data"
        write_frame_set(draft, glimpses, labels, held_out, names, f"Model-labelled by {self.settings.teacher.name}")
        path = self.folder.add_data_set(draft, list(self._new_files))
        self.folder.forget_search()
        log.info(f"Wrote {len(labels)} frames with {objects} model-labelled objects to {path}")

    @cached_property
    def _new_files(self) -> dict[str, Origin]:
        """The videos and pictures that no data set was made from, by the name that the journal has for each."""
        names = [source for source in self.settings.sources if isinstance(source, str)]
        origins = [origin for source in find_sources(names, leave_out=self.folder.path) for origin in source.origins]
        if any(origin.path == NO_FILE for origin in origins):
            raise InputError("The demo is not a camera's footage. Give a video, a folder of recordings or a camera.")
        searched = self.folder.searched_files()
        by_name = {origin.path.resolve().as_uri(): origin for origin in origins if not self.folder.owns(origin.path)}
        return {name: origin for name, origin in by_name.items() if name not in searched}

    def _open_teacher(self) -> Teacher:
        try:
            model = open_model(self.settings.teacher)
            if model.info.task != "detect" or model.is_untrained:
                raise InputError("It is not a trained detector.")
            preferences = preferences_in(self.settings, low_latency=True)
            if preferences.precision == "int8":  # that is meant for the fast model, and would spoil the labels
                preferences = preferences._replace(precision="auto")
            teacher = Teacher(open_backend(model, preferences), self.start.selection.names)
            if not teacher.classes:
                raise InputError(f"It has none of the classes of {self.settings.model}.")
        except InputError as error:
            raise InputError(
                f"The teacher, {self.settings.teacher}, cannot be used. {str(error).rstrip('.')}. "
                "Any detector that is better than the model can take its place, with --teacher."
            ) from None
        return teacher

    def _glimpses(self, watches: bool) -> list[Glimpse]:
        """Return frames from all over the new footage: those of an interrupted run, or else of a new search."""
        settings = self.settings
        cameras = [camera.address.target for camera in settings.cameras]
        looks = max(_LEAST_LOOKS, _LOOKS_A_PICTURE * settings.pictures)
        names = self.start.selection.names
        ingredients = (list(self._new_files), cameras, settings.model, settings.teacher, names, looks)
        fingerprint = hashlib.sha256(repr(ingredients).encode()).hexdigest()
        if resumed := self.folder.resume_search(fingerprint):
            log.info("Going on with the frames of the interrupted run.")
            return resumed
        glimpses = Glimpses(self.folder.frames, self.start.selection.conf, looks)
        detector = glimpses.with_unsure_boxes(self.start)
        search = FootageSearch(detector, glimpses, self.limit.share(_SEARCHING_SHARE), self.report)
        search.add_pictures([origin for origin in self._new_files.values() if not origin.is_video])
        search.add_videos([origin for origin in self._new_files.values() if origin.is_video])
        if watches:
            seconds = 60 * (settings.watch or _WATCHING_SHARE * settings.minutes)
            with self.limit.paused() if settings.watch else nullcontext():
                watch_camera(settings, seconds, glimpses, self.report)
        self.folder.save_search(fingerprint, glimpses.all)
        return glimpses.all
