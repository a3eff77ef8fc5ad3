"""Detects objects in videos, pictures, folders, cameras and a program's own frames. `lookonce run` uses it too."""

import sys
import threading
import weakref
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lookonce.result import Result
from lookonce.runtime.base.health import Health
from lookonce.runtime.opening import open_run
from lookonce.runtime.result_stream import ResultStream
from lookonce.runtime.run import Run
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from lookonce.sources.own.async_items import AsyncItems
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError, LookonceError, RunError
from lookonce_engines.core.geometry import AnyPixels
from lookonce_engines.core.text.keywords import errors_with_keywords

if TYPE_CHECKING:  # a program without asyncio starts sooner
    from lookonce.runtime.async_results import AsyncResults

SourceName = str | int | Path | Mapping[str, Any]
OwnFrame = AnyPixels | tuple[AnyPixels, float]  # BGR, perhaps with its time in seconds

_CLOSED = "This Pipeline has been closed. Make a new one to run again."


class Pipeline:
    """Detects objects in videos, pictures, folders, cameras or an iterable of frames. Iterate for each `Result`.

    The keywords are the flags of `lookonce run`. An iterable of frames also takes `fps` and `name`. `step` is a
    function that gets each frame's `Result` before the tracker does. It may return other detections, and draw on the
    result's `image`.

    Bad settings and files raise `InputError` when the pipeline is made, and its threads start with the `with` block or
    the iteration. Inside an event loop, which must not wait for a model to load, both happen on entering the block.

        with Pipeline("gate.mp4", classes=["person"]) as results:
            for result in results:
                print(result.time, result.detections.boxes)
    """

    def __init__(
        self,
        sources: SourceName | Iterable[SourceName | OwnFrame] | AsyncIterable[OwnFrame] | RunSettings | None = None,
        *,
        config: str | Path | SettingsSource | None = None,
        step: Callable[[Result], Detections | None] | None = None,
        **settings: Any,
    ) -> None:
        self._sources: Any = sources
        self._config = config
        self._keywords = {**settings, "step": step}
        self._is_for_a_command = isinstance(sources, RunSettings)
        self._stopping = threading.Event()
        self._opening = threading.RLock()
        self._opened: tuple[Run, ResultStream] | None = None
        self._is_closed = False
        self._async_results: AsyncResults | None = None
        if not (_is_in_an_event_loop() or _is_only_async(sources)):
            self._open()

    def __enter__(self) -> Self:
        run = self._run
        if run.is_closed:
            raise LookonceError(_CLOSED)
        if not run.has_started:
            with self._wording():
                run.start()
        return self

    def __iter__(self) -> Iterator[Result]:
        run, stream = self._open()
        with ExitStack() as stack:
            if run.is_closed or not run.has_started:  # outside a `with` block, the loop stands in for one
                stack.enter_context(self)
            yield from stream.results(run.results())
            self.close()
            if (own_frames := run.plan.own_frames) and own_frames.error:
                raise own_frames.error

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.close()
        except RunError:
            if kind is None:  # an error from the caller's block matters more than the run's
                raise

    async def __aenter__(self) -> Self:
        from lookonce.runtime.async_results import AsyncResults

        if self._is_closed:
            raise LookonceError(_CLOSED)
        if self._async_results is None:
            if isinstance(self._sources, AsyncIterable):
                self._sources = AsyncItems(self._sources)
            self._async_results = AsyncResults()
            try:
                await self._async_results.start(lambda: iter(self.__enter__()))
            except BaseException as error:
                await self.__aexit__(type(error))
                raise
        return self

    def __aiter__(self) -> AsyncIterator[Result]:
        if self._async_results is None or self._is_closed:
            return self._results_without_a_block()
        return self._async_results

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        from lookonce.runtime.async_results import AsyncResults

        self.stop()
        results = self._async_results = self._async_results or AsyncResults()
        reading = self._sources.task if isinstance(self._sources, AsyncItems) else None
        await results.close(lambda: self.__exit__(kind), reading)

    def stop(self) -> None:
        """Stop reading the sources, and let the frames under way finish. Any thread or signal handler may call this."""
        self._stopping.set()

    def abort(self) -> None:
        """Stop at once, and drop the frames under way. Recordings are still finished properly."""
        self.stop()
        if self._opened:
            self._run.abort()

    def close(self) -> None:
        """Stop the run, finish every output, and raise any error that it had. The program's exit also closes it."""
        with self._opening:
            self._is_closed = True
        if self._opened:
            with self._wording():
                self._run.close()

    async def aclose(self) -> None:
        """Close the pipeline as `close` does, without blocking the event loop."""
        await self.__aexit__(None)

    @property
    def settings(self) -> RunSettings:
        """Return the checked settings."""
        return self._run.plan.settings

    @property
    def health(self) -> Health:
        """Return the state of each camera, output, receiver and disk."""
        return self._run.health

    @property
    def web_url(self) -> str | None:
        """Return the address of the web page, once the run has started."""
        return self._run.outputs.web_url if self._opened else None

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
        """Return the run's figures up to now, with the keys that `--stats` writes."""
        return self._run.stats

    @property
    def _run(self) -> Run:
        return self._open()[0]

    def _open(self) -> tuple[Run, ResultStream]:
        """Check the settings and load the model, unless that has been done."""
        with self._opening:
            if self._opened is None:
                if self._is_closed:
                    raise LookonceError(_CLOSED)
                if _is_only_async(self._sources):
                    raise InputError("Frames from an async iterable need `async with` and `async for`.")
                with self._wording():
                    run = open_run(self._sources, self._config, self._keywords, self._stopping)
                if run.plan.own_frames:  # their reading thread has started already
                    weakref.finalize(self, run.plan.own_frames.close)
                self._opened = run, ResultStream(run.may_be_last)
            return self._opened

    async def _results_without_a_block(self) -> AsyncIterator[Result]:
        async with self:
            async for result in self:
                yield result

    def _wording(self) -> AbstractContextManager[None]:
        return nullcontext() if self._is_for_a_command else errors_with_keywords()


def _is_in_an_event_loop() -> bool:
    try:
        sys.modules["asyncio"].get_running_loop()
    except (KeyError, RuntimeError):
        return False
    return True


def _is_only_async(sources: object) -> bool:
    return isinstance(sources, AsyncIterable) and not isinstance(sources, Iterable)
