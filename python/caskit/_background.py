"""Work that goes on beside the caller's: in a thread for blocking calls, and else in a task."""

import threading
from collections.abc import Callable, Coroutine
from typing import Any

from ._blocking import blocking

Step = Callable[[], Coroutine[Any, Any, float | None]]
"""Returns the seconds until it is to run again, or None if it is finished."""

Stop = Callable[[], object]
"""Ends the repetition, and does not wait. Call it once at most."""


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
