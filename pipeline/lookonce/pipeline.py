"""Puts sources, stages and sinks together into one run."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lookonce.analytics.gate import Gate
from lookonce.camera_group import CameraGroup, selection_for
from lookonce.cameras.camera import MAX_CAMERAS, Camera
from lookonce.config import RunSettings
from lookonce.detector import make_detector, model_for
from lookonce.flow.channel import Aborted, Channel
from lookonce.flow.crew import Crew
from lookonce.outputs import is_a_folder, is_stats_report, recording_targets
from lookonce.overwriting import check_outputs
from lookonce.result import Result
from lookonce.run_sinks import RunSinks
from lookonce.sinks.jsonl import STANDARD_OUTPUT
from lookonce.stages.capture import Capture
from lookonce.stages.detect import add_infer, add_nms, add_preprocess
from lookonce.stages.live import Live
from lookonce.stages.outlets import Outlets
from lookonce.stages.output import add_sink
from lookonce.stages.pacing import MAX_UNDER_WAY
from lookonce.stats import Tally
from lookonce.video.frames import Event, Frame, Item, Origin
from lookonce.video.hardware import hardware_decoder
from lookonce.video.sources import find_sources
from lookonce_engines.errors import InputError, LookonceError, RunError
from lookonce_engines.nms import Selection
from lookonce_engines.pictures import USUAL_PICTURE, Picture

if TYPE_CHECKING:  # a run without tracking starts sooner without SciPy
    from lookonce.analytics.watch import Watch

log = logging.getLogger(__name__)

_QUEUED_LIVE_RESULTS = 32

SourceName = str | int | Path | Mapping[str, Any]


class IncompleteRun(RunError):
    """The run went on to its end, but a source was damaged or an output failed. Each problem has been logged."""


class Pipeline:
    """Detection over videos, pictures, folders and cameras. Iterate over it for each `Result`.

    The keywords are the flags of `lookonce run`. Bad settings and files raise `InputError` here; the threads start
    when the `with` block or the iteration does.
    """

    _relay: Callable[[Sequence[Event]], None] | None = None  # see `OpenPipeline`

    def __init__(
        self,
        sources: SourceName | Iterable[SourceName] | RunSettings | None = None,
        *,
        config: str | Path | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(sources, RunSettings):
            sources = RunSettings.combine({"sources": sources, **settings}, config)
        self.settings = sources
        if not (self.settings.sources or self._relay):
            raise InputError("There is nothing to read. Name a video, a picture, a folder or a camera, or try `demo`.")
        self._cameras = CameraGroup(self.settings, is_open_ended=bool(self._relay))
        names = [source for source in self.settings.sources if isinstance(source, str)]
        self._sources = find_sources(
            names, self.settings.record, self.settings.show, hardware_decoder(self.settings.decoder)
        )
        self._origins = [origin for source in self._sources for origin in source.origins]
        self.recordings = self._recording_targets()
        model = model_for(self.settings)
        self._check_outputs(model.files)
        self._stopping = threading.Event()
        with ThreadPoolExecutor(1) as pool:  # FFmpeg opens the first source while the runtime is imported
            opening = pool.submit(self._open_files)
            self._detector = make_detector(self.settings, False, model, self._cameras.lowest_conf)
        self._capture = opening.result()
        self._selections: dict[object, Selection] = {
            camera: selection_for(camera, self._detector.selection) for camera in self._cameras.cameras
        }
        for source in (None, *self._cameras.cameras) if self.settings.tracks else ():
            self._new_watch(source)  # so that an unknown class is refused now
        self._input = self._detector.place(self._capture.first_picture if self._capture else USUAL_PICTURE).canvas
        self._batch = self._detector.engines.load(self._input).max_batch

        self._crew = Crew()
        self._tally = Tally()
        self._problems: list[str] = []
        self._sinks = RunSinks(self.settings, self._report, self._relay)
        self._results: Channel[Item] | None = None
        self._in_hand: deque[Item] = deque()
        self._live: Live | None = None
        self._closed = False

    def __enter__(self) -> Self:
        if self._closed:
            raise LookonceError("This Pipeline has been closed. Make a new one to run again.")
        if self._results is None:
            self._results = self._start()
        return self

    def __iter__(self) -> Iterator[Result]:
        with ExitStack() as stack:
            if self._results is None or self._closed:
                stack.enter_context(self)
            assert self._results is not None
            with suppress(Aborted):
                yield from (Result(item) for item in self._taken() if isinstance(item, Frame))
                self._crew.join()
                self._tally.finish()
                if not (self._stopping.is_set() or self._tally.frames) and self._cameras:
                    self._report("No camera gave a picture.")
                if self._sinks.window and not self._cameras and not any(origin.is_video for origin in self._origins):
                    self._sinks.window.wait_for_quit(self._stopping)  # or a picture would only flash up
            self.close()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with suppress(*([RunError] if kind else [])):  # the caller's own error matters more
            self.close()

    def stop(self) -> None:
        """Read no further. Frames under way still give results. Any thread or signal handler may call this."""
        self._stopping.set()

    def abort(self) -> None:
        """Drop the frames under way too. Recordings still get their ending."""
        self._crew.abort()

    def close(self) -> None:
        """Stop, finish every output, and raise whatever went wrong.

        Only the thread of a frozen camera is left, for the few seconds until its read times out.
        """
        if self._closed:
            return
        self._closed = True
        self.stop()
        try:
            with suppress(Aborted):
                for _ in self._taken():
                    pass
            self._crew.join()
        finally:
            self.abort()
            self._crew.join()
            if self._capture:
                self._capture.close()
            self._sinks.close()
            self._tally.finish()
            if self._results is not None:
                self._sinks.write_stats(self.stats)
        if self._crew.error:
            raise self._crew.error
        if self._problems:
            more = len(self._problems) - 1
            raise IncompleteRun(self._problems[0] + (f" {more} more problems were logged." if more else ""))

    @property
    def web_url(self) -> str | None:
        """Once the run has started."""
        return self._sinks.web_url

    @property
    def expected_frames(self) -> int | None:
        """A guess for progress bars, which improves as files are opened."""
        if self._cameras:
            return None
        known = [min(s.length, self.settings.frames or s.length) for s in self._sources if s.length]
        return round(sum(known) / len(known) * len(self._sources)) if known and not self.settings.duration else None

    @property
    def stats(self) -> dict[str, Any]:
        """The figures that `--stats` writes, so far."""
        supplier = self._detector.engines.supplier
        return {
            **self._tally.summary(self._crew.stages, self._cameras.dropped),
            "backend": supplier.name,
            "device": supplier.device,
            **supplier.plan._asdict(),
            "input": list(self._input),
            **({"cameras": self._cameras.stats} if self._cameras else {}),
        }

    def _recording_targets(self) -> dict[Origin, Path]:
        """A camera's segments are not among them."""
        record = self.settings.record
        if record is None:
            return {}
        return recording_targets(record, self._origins + ([] if is_a_folder(record) else self._cameras.origins))

    def _open_files(self) -> Capture | None:
        if not self._sources:
            return None
        settings = self.settings
        new_gate = partial(Gate, settings) if settings.adaptive else None
        return Capture(
            self._sources, self._stopping, bool(self.recordings), settings.frames, settings.duration, new_gate
        )

    def _new_watch(self, source: object) -> "Watch":
        from lookonce.analytics.watch import Watch

        areas = source.settings if isinstance(source, Camera) else self.settings
        return Watch(str(source), areas, self._detector.selection)

    def _load_engine(self, picture: Picture) -> None:
        canvas = self._detector.place(picture).canvas
        self._detector.engines.load(canvas)
        if not self._capture:
            self._input = canvas

    def _taken(self) -> Iterator[Item]:
        while self._results and (self._in_hand or self._take_a_group(self._results)):
            item = self._in_hand.popleft()
            if self._live:  # only now, so that a slow loop gets fresh frames too
                self._live.release(item)
            yield item

    def _take_a_group(self, results: Channel[Item]) -> bool:
        self._in_hand.extend(results.take(self._batch))
        return bool(self._in_hand)

    def _check_outputs(self, model_files: Iterable[Path]) -> None:
        settings = self.settings
        reports = [
            path for path in (settings.jsonl, settings.stats, settings.events) if path and path != STANDARD_OUTPUT
        ]
        reports += [settings.clips / "new clip"] if settings.clips else []
        is_earlier_report = settings.stats and is_stats_report(settings.stats)
        check_outputs(
            [*self.recordings.values(), *self._cameras.probes_for_writing, *reports],
            [*(origin.path for origin in self._origins + self._cameras.origins), *model_files],
            settings.overwrite,
            replaceable=[path for path in (settings.events, settings.stats if is_earlier_report else None) if path],
        )

    def _start(self) -> Channel[Item]:
        crew, detector, engine = self._crew, self._detector, self._detector.engines.load(self._input)
        recordings, adaptive = self.recordings if self._sources else {}, self.settings.adaptive
        sinks = self._sinks.open(self._cameras.cameras, recordings, self._cameras.retention, self.stop)
        self._tally = Tally()
        frames = self._capture.add_to(crew, self._report, self._batch) if self._capture else None
        results = crew.channel(1)
        readers = [results]
        if self._cameras:
            self._live = live = Live(crew, self.settings, self._stopping, engine, self._cameras.is_open_ended)
            if self._cameras.retention:
                live.add_retention(self._cameras.retention)
            frames = live.add_capture(frames, self._load_engine)
            readers.insert(0, crew.channel(1))
            live.add_delivery(readers[0])
        assert frames is not None
        frames = add_preprocess(crew, frames, detector, engine)
        frames = add_infer(crew, frames, detector, engine, adaptive and not self._cameras)
        # A queued frame is megabytes, and a file can wait.
        queues = {sink.name: crew.channel(_QUEUED_LIVE_RESULTS if self._cameras else 1) for sink in sinks}
        self._add_last_stages(frames, Outlets([self._tally.count, *self._sinks.observers], readers, queues))
        for sink in sinks:
            add_sink(crew, queues[sink.name], sink, self._report, self._batch)
        for camera in self._cameras.cameras:
            self._read(camera)
        crew.start()
        return results

    def _add_last_stages(self, frames: Channel[Item], outlets: Outlets) -> None:
        crew = self._crew
        if not self.settings.tracks:
            add_nms(crew, frames, self._selection_for, outlets.send, outlets.channels, self._batch)
            return
        from lookonce.stages.analyze import Analysis

        inbox = crew.channel(1 + MAX_UNDER_WAY * MAX_CAMERAS * bool(self._live))
        add_nms(crew, frames, self._selection_for, lambda items: inbox.put(*items), [inbox], self._batch)
        Analysis(self._new_watch, outlets).add_to(crew, inbox)
        if self._live:
            self._live.analysis = inbox

    def _read(self, camera: Camera) -> None:
        assert self._live
        self._live.add_camera(camera, self._cameras.recording_for(camera, self._report))

    def _selection_for(self, frame: Frame) -> Selection:
        return self._selections.get(frame.source, self._detector.selection)

    def _report(self, problem: str) -> None:
        self._problems.append(problem)
        log.error(problem)
