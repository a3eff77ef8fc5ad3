"""`Pipeline` with `async with` and `async for`."""

import asyncio
import threading

import numpy as np
import pytest

from lookonce import InputError, LookonceError, Pipeline, RunError
from lookonce.runtime.run import Run
from support.videos import decoded, scene, walking_patch


def test_an_async_generator_gives_the_results_of_a_list(spotter):
    async def frames():
        buffer = np.empty((128, 128, 3), np.uint8)
        async with asyncio.timeout(None):  # which needs one task from start to end
            for picture in walking_patch():
                buffer[:] = picture
                yield buffer

    async def main():
        async with Pipeline(frames(), **spotter) as results:
            return [result.to_dict() async for result in results]

    assert asyncio.run(main()) == [result.to_dict() for result in Pipeline(walking_patch(), **spotter)]
    with pytest.raises(InputError, match="need `async with`"):
        list(Pipeline(frames(), **spotter))


def test_the_loop_goes_on_while_a_run_opens_and_closes(spotter, clip, monkeypatch):
    async def main():
        loop = asyncio.get_running_loop()
        waited = []

        def waiting_for_the_loop(method):
            def wait_and_call(*arguments):
                asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(timeout=60)
                waited.append(method.__name__)
                return method(*arguments)

            return wait_and_call

        for name in ("__init__", "start", "close"):
            monkeypatch.setattr(Run, name, waiting_for_the_loop(getattr(Run, name)))
        pipeline = Pipeline(clip, **spotter, frames=3)
        assert [result.frame async for result in pipeline] == [0, 1, 2]
        assert waited[:3] == ["__init__", "start", "close"] and pipeline.stats["frames"] == 3
        with pytest.raises(LookonceError, match="has been closed"):
            await anext(aiter(pipeline))

    asyncio.run(main())


@pytest.mark.parametrize("results_before", [0, 2])
def test_cancelling_ends_every_thread_and_finishes_the_recording(spotter, tmp_path, results_before):
    endings = []

    async def frames():
        try:
            for _ in range(3):
                yield scene()
            await asyncio.Event().wait()
        finally:
            endings.append("frames")

    async def watch(has_begun):
        pipeline = Pipeline(frames(), **spotter, record=tmp_path / "out.mp4", fps=10)
        if not results_before:
            has_begun.set()
        async with pipeline as results:
            async for result in results:
                if result.frame == results_before:
                    has_begun.set()

    async def main():
        threads = set(threading.enumerate())
        has_begun = asyncio.Event()
        task = asyncio.create_task(watch(has_begun))
        await has_begun.wait()
        while task.cancel():  # again and again, as a task group's cancel scope does
            await asyncio.sleep(0.005)
        assert task.cancelled() and endings == ["frames"] and asyncio.all_tasks() == {asyncio.current_task()}
        assert set(threading.enumerate()) <= threads

    asyncio.run(main())
    assert not results_before or len(decoded(tmp_path / "out.mp4")) == 3


def test_a_timeout_loses_no_result_and_errors_reach_the_loop(spotter):
    async def main():
        may_go_on = asyncio.Event()

        async def frames():
            yield scene()
            await may_go_on.wait()
            yield scene()
            raise KeyError("lens")

        async with Pipeline(frames(), **spotter) as pipeline:
            results = aiter(pipeline)
            assert (await anext(results)).frame == 0
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(results), 0.01)
            may_go_on.set()
            assert (await anext(results)).frame == 1
            with pytest.raises(RunError, match="frame 2: KeyError: 'lens'"):
                await anext(results)
        with pytest.raises(InputError, match=r"missing\.mp4"):
            await Pipeline("missing.mp4").__aenter__()

    asyncio.run(main())
