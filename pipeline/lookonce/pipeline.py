"""Detection over videos, pictures, folders and cameras, for Python programs and for `lookonce run`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from lookonce.result import Result
from lookonce.runtime.plan import plan_run
from lookonce.runtime.result_stream import ResultStream
from lookonce.runtime.run import Run
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from lookonce_engines.core.errors import InputError, LookonceError, RunError

SourceName = str | int | Path | Mapping[str, Any]


class Pipeline:
    """Detects objects in videos, pictures, folders and cameras. Iterate over it for each `Result`.

    The keywords are the flags of `lookonce run`. Bad settings and files raise `InputError` here; the threads start
    when the `with` block or the iteration does.

        with Pipeline("gate.mp4", classes=["person"]) as results:
            for result in results:
                print(result.time, result.detections.boxes)
    """

    def __init__(
        self,
        sources: SourceName | Iterable[SourceName] | RunSettings | None = None,
        *,
        config: str | Path | SettingsSource | None = None,
        **settings: Any,
    ) -> None:
        if isinstance(sources, RunSettings):  # the command line has read them, and may say from where
            source = config if isinstance(config, SettingsSource) else SettingsSource({})
            self.settings = sources
        else:
            assert not isinstance(config, SettingsSource)
            listed = list(sources) if isinstance(sources, Iterator) else sources  # they are read again after an edit
            source = SettingsSource({"sources": listed, **settings}, config, are_flags=False)
            self.settings = source.read(RunSettings)
        if not self.settings.sources:
            raise InputError("There is nothing to read. Name a video, a picture, a folder or a camera, or try `demo`.")
        self._run = Run(plan_run(self.settings), source)
        self._stream = ResultStream(self._run.may_be_last)
        self.health = self._run.health

    def __enter__(self) -> Self:
        if self._run.is_closed:
            raise LookonceError("This Pipeline has been closed. Make a new one to run again.")
        if not self._run.has_started:
            self._run.start()
        return self

    def __iter__(self) -> Iterator[Result]:
        with ExitStack() as stack:
            if self._run.is_closed or not self._run.has_started:  # outside a `with` block, the loop stands in for one
                stack.enter_context(self)
            yield from self._stream.results(self._run.results())
            self.close()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.close()
        except RunError:
            if kind is None:  # or else the caller's own error matters more
                raise

    def stop(self) -> None:
        """Read no further. Frames under way still give results. Any thread or signal handler may call this."""
        self._run.stop()

    def abort(self) -> None:
        """Drop the frames under way too. Recordings still get their ending."""
        self._run.abort()

    def close(self) -> None:
        """Stop, finish every output, and raise whatever went wrong. The end of the program does this too."""
        self._run.close()

    @property
    def web_url(self) -> str | None:
        """Return the address of the web view, once the run has started."""
        return self._run.outputs.web_url

    @property
    def expected_frames(self) -> int | None:
        """Return a guess at the number of results, for progress bars. It improves as files are opened."""
        plan = self._run.plan
        lengths = [min(file.length, self.settings.frames or file.length) for file in plan.files if file.length]
        if plan.is_live or self.settings.duration or not lengths:
            return None
        return round(sum(lengths) / len(lengths) * len(plan.files))

    @property
    def stats(self) -> dict[str, Any]:
        """Return the figures that `--stats` writes, so far."""
        return self._run.stats
