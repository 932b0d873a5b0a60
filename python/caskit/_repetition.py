"""Running work in a thread of its own, which work that is soon called off never has to start."""

import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

_STANDBY_S = 0.2


def _start_thread(work: Callable[[], None]) -> None:
    threading.Thread(target=work, name="caskit", daemon=True).start()


class _Standby:
    """Threads that sleep for a moment, and then each take the oldest work that is left, or end.

    Starting a thread takes several times as long as a lock and its release. Here, short blocks that
    follow each other share one. There is no mutex, since a signal handler or a finalizer may leave
    a block while another is being entered.
    """

    def __init__(self) -> None:
        self._waiting: deque[Callable[[], None]] = deque()
        self._sleepers: set[threading.Event] = set()

    def add(self, work: Callable[[], None]) -> None:
        # A thread stops counting as a sleeper before it looks, so each one counted sees this work.
        self._waiting.append(work)
        if len(self._waiting) > len(self._sleepers):
            _start_thread(self._stand_by)

    def remove(self, work: Callable[[], None]) -> None:
        with suppress(ValueError):
            self._waiting.remove(work)

    def _stand_by(self) -> None:
        never = threading.Event()
        self._sleepers.add(never)
        never.wait(_STANDBY_S)
        self._sleepers.remove(never)
        try:
            work = self._waiting.popleft()
        except IndexError:
            return
        work()


# A forked child has none of its parent's threads.
_standbys: dict[int, _Standby] = {}


def repeat_in_thread(step: Callable[[], float | None], may_wait_s: float) -> Callable[[], None]:
    """As Channel.repeat, for a step that blocks."""
    # Unlike an Event, a bare lock can be released in a forked child whatever its state.
    going_on = threading.Lock()
    going_on.acquire()

    def run() -> None:
        pause_s: float | None = 0
        # After a slow step the next can be overdue, and a lock takes no negative time-out.
        while pause_s is not None and not going_on.acquire(timeout=max(pause_s, 0)):
            pause_s = step()

    if may_wait_s < _STANDBY_S:
        _start_thread(run)
        return going_on.release

    process = os.getpid()
    standby = _standbys.get(process) or _standbys.setdefault(process, _Standby())

    def stop() -> None:
        going_on.release()
        standby.remove(run)

    try:
        standby.add(run)
    except BaseException:
        stop()
        raise
    return stop
