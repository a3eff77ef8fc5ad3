"""Puts sources, stages and sinks together into one run."""

import json
import logging
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

from lookonce.config import RunSettings
from lookonce.detector import make_detector, model_for
from lookonce.flow.channel import Aborted, Channel
from lookonce.flow.crew import Crew
from lookonce.outputs import is_stats_report, recording_targets
from lookonce.overwriting import check_outputs
from lookonce.result import Result
from lookonce.sinks.jsonl import STANDARD_OUTPUT, JsonLines
from lookonce.sinks.recording import Recording
from lookonce.sinks.sink import Sink
from lookonce.sinks.window import Window
from lookonce.stages.capture import Capture
from lookonce.stages.detect import add_infer, add_nms, add_preprocess
from lookonce.stages.output import add_sink
from lookonce.stats import Tally
from lookonce.video.frames import Frame, Item
from lookonce.video.sources import find_sources
from lookonce_engines.engines import choose_backend
from lookonce_engines.errors import InputError, LookonceError, RunError

log = logging.getLogger(__name__)


class IncompleteRun(RunError):
    """The run went on to its end, but a source was damaged or an output failed. Each problem has been logged."""


class Pipeline:
    """Detection over videos, pictures and folders. Iterate over it for a `Result` for every frame.

    The keywords are the flags of `lookonce run`. Bad settings and files raise `InputError` here; the threads start
    when the `with` block or the iteration does.
    """

    def __init__(
        self,
        sources: str | Path | Iterable[str | Path] | RunSettings | None = None,
        *,
        config: str | Path | None = None,
        **settings: Any,
    ) -> None:
        if not isinstance(sources, RunSettings):
            sources = RunSettings.combine({"sources": sources, **settings}, config)
        self.settings = sources
        if not self.settings.sources:
            raise InputError("There is nothing to read. Name a video, a picture or a folder.")
        self._sources = find_sources(self.settings.sources, leave_out=self.settings.record)
        self._origins = [origin for source in self._sources for origin in source.origins]
        self.recordings = recording_targets(self.settings.record, self._origins) if self.settings.record else {}
        model = model_for(self.settings)
        self._check_outputs(model.files)
        self._stopping = threading.Event()
        limits = (self.settings.frames, self.settings.duration)
        with ThreadPoolExecutor(1) as pool:  # FFmpeg opens the first source while the runtime is imported
            opening = pool.submit(Capture, self._sources, self._stopping, bool(self.recordings), *limits)
            choose_backend(self.settings.backend).identity()
        self._capture = opening.result()
        self._detector = make_detector(self.settings, low_latency=False, model=model)
        self._input = self._detector.place(self._capture.first_picture).canvas
        self._detector.engines.load(self._input)

        self._crew = Crew()
        self._tally = Tally()
        self._problems: list[str] = []
        self._open_sinks = ExitStack()
        self._window: Window | None = None
        self._results: Channel[Item] | None = None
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
                yield from (Result(item) for item in self._results if isinstance(item, Frame))
                self._crew.join()
                self._tally.finish()
                if self._window and not any(origin.is_video for origin in self._origins):
                    self._window.wait_for_quit(self._stopping)  # or a picture would only flash up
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
        """Stop, finish every output, and raise whatever went wrong. No thread is left."""
        if self._closed:
            return
        self._closed = True
        self.stop()
        try:
            with suppress(Aborted):
                for _ in self._results or ():
                    pass
            self._crew.join()
        finally:
            self.abort()
            self._crew.join()
            self._capture.close()
            self._finish_outputs()
        if self._crew.error:
            raise self._crew.error
        if self._problems:
            more = len(self._problems) - 1
            raise IncompleteRun(self._problems[0] + (f" {more} more problems were logged." if more else ""))

    @property
    def expected_frames(self) -> int | None:
        """A guess for progress bars, which improves as files are opened."""
        known = [min(s.length, self.settings.frames or s.length) for s in self._sources if s.length]
        return round(sum(known) / len(known) * len(self._sources)) if known and not self.settings.duration else None

    @property
    def stats(self) -> dict[str, Any]:
        """The figures that `--stats` writes, so far."""
        engines = self._detector.engines
        return {
            **self._tally.summary(self._crew.stages),
            "backend": engines.backend.name,
            **engines.tuning.plan._asdict(),
            "input": list(self._input),
        }

    def _check_outputs(self, model_files: Iterable[Path]) -> None:
        settings = self.settings
        reports = [path for path in (settings.jsonl, settings.stats) if path and path != STANDARD_OUTPUT]
        check_outputs(
            [*self.recordings.values(), *reports],
            [*(origin.path for origin in self._origins), *model_files],
            settings.overwrite,
            replaceable=[settings.stats] if settings.stats and is_stats_report(settings.stats) else [],
        )

    def _start(self) -> Channel[Item]:
        crew, detector, engine = self._crew, self._detector, self._detector.engines.load(self._input)
        sinks = self._make_sinks()
        self._tally = Tally()
        frames = self._capture.add_to(crew, self._report)
        frames = add_preprocess(crew, frames, detector, engine)
        frames = add_infer(crew, frames, detector, engine)
        *for_sinks, results = add_nms(crew, frames, detector, self._tally.count, readers=len(sinks) + 1)
        for sink, channel in zip(sinks, for_sinks, strict=True):
            add_sink(crew, channel, sink, self._report)
        crew.start()
        return results

    def _make_sinks(self) -> list[Sink]:
        sinks: list[Sink] = []
        with ExitStack() as stack:

            def add(sink: Sink) -> None:
                sinks.append(sink)
                stack.callback(self._close_sink, sink)

            if self.settings.show:  # first, since it is the one that may be refused
                self._window = Window(on_quit=self.stop)
                add(self._window)
            if self.recordings:
                add(Recording(self.recordings))
            if self.settings.jsonl:
                add(JsonLines(self.settings.jsonl, on_reader_gone=self.stop))
            self._open_sinks = stack.pop_all()
        return sinks

    def _close_sink(self, sink: Sink) -> None:
        try:
            sink.close()
        except OSError as error:
            self._report(f"--{sink.name} could not finish its file: {error.strerror}.")

    def _finish_outputs(self) -> None:
        self._open_sinks.close()
        self._tally.finish()
        path = self.settings.stats
        if path == STANDARD_OUTPUT:
            print(json.dumps(self.stats))
        elif path and self._results is not None:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(self.stats, indent=2) + "\n")
            except OSError as error:
                self._report(f"{path} could not be written: {error.strerror}.")

    def _report(self, problem: str) -> None:
        self._problems.append(problem)
        log.error(problem)
