"""Work that goes on beside the caller's: in a thread for blocking calls, and else in a task."""

import threading
from collections.abc import Callable, Coroutine
from contextvars import copy_context
from typing import Any

from ._blocking import blocking, running_gevent
from ._errors import Outcome

Step = Callable[[], Coroutine[Any, Any, float | None]]
"""Returns the seconds until it is to run again, or None if it is finished."""

Stop = Callable[[], object]
"""Ends the repetition, and does not wait. Call it once at most."""

Report = Callable[[Any], object]
"""Hears how far a long call has come. An exception from it stops the call."""


def repeat_in_thread(step: Step) -> Stop:
    # Unlike an Event, a bare lock can be released in a forked child whatever its state.
    going_on = threading.Lock()
    going_on.acquire()

    def repeat() -> None:
        pause_s: float | None = 0
        while pause_s is not None and not going_on.acquire(timeout=pause_s):
            pause_s = blocking(step)()

    threading.Thread(target=repeat, name="caskit", daemon=True).start()
    return going_on.release


def repeat_in_task(step: Step) -> Stop:
    # It takes long to import, and a program of blocking calls has no use for it.
    import asyncio

    async def repeat() -> None:
        while (pause_s := await step()) is not None:
            await asyncio.sleep(pause_s)

    return asyncio.create_task(repeat(), name="caskit").cancel


async def run_here(work: Callable[[Report], Outcome], report: Report) -> Outcome:
    if running_gevent():
        from . import _gevent

        return _gevent.run_in_thread(work, report)
    return work(report)


async def run_in_thread(work: Callable[[Report], Outcome], report: Report) -> Outcome:
    """Keeps `report` on the event loop. Its exception, or cancelling, stops the work soon after."""
    import asyncio

    from ._event_loop import wait_despite_cancels

    event_loop, context = asyncio.get_running_loop(), copy_context()
    reasons_to_stop: list[BaseException] = []

    def deliver(progress: object) -> None:
        try:
            if not reasons_to_stop:
                report(progress)
        except Exception as error:
            reasons_to_stop.append(error)

    def pass_on(progress: object) -> None:
        if reasons_to_stop:
            raise reasons_to_stop[0]
        event_loop.call_soon_threadsafe(deliver, progress, context=context)

    # Not a task, which asyncio.run would cancel at its end while the thread went on.
    running = event_loop.run_in_executor(None, work, pass_on)
    try:
        outcome = await asyncio.shield(running)
    except asyncio.CancelledError as cancelled:
        reasons_to_stop.append(cancelled)
        await wait_despite_cancels(running, None)
        raise
    if reasons_to_stop:
        raise reasons_to_stop[0]
    return outcome
