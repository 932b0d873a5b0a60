"""Flushing buffered adds when the process ends, whoever still refers to their counters."""

import atexit
import logging
import os
import sys
from weakref import WeakKeyDictionary

from . import _native
from ._channel import finish_stranded_flushes
from ._client import Client
from ._errors import Error, unwrap
from ._forms import Blocking
from ._thread import blocking

# The handle of each live family that has had a buffered add, with its client.
_buffers: WeakKeyDictionary[object, tuple[Client, _native.Handle]] = WeakKeyDictionary()
_watched_worker = 0
_ending_process = 0


def flush_at_exit(owner: object, client: Client, handle: _native.Handle) -> None:
    """Call it before each buffered add."""
    global _watched_worker
    if owner not in _buffers:
        _buffers[owner] = (client, handle)
    processes = sys.modules.get("multiprocessing.process")
    if processes and _watched_worker != os.getpid() and processes.parent_process():
        _watched_worker = os.getpid()
        _watch_worker()


def is_ending() -> bool:
    """Whether the last flush has begun, so that a later add must be flushed at once."""
    return _ending_process != 0 and _ending_process == os.getpid()


def _watch_worker() -> None:
    """A worker of multiprocessing runs no atexit function, and `with Pool()` ends it by SIGTERM."""
    from multiprocessing import util

    if util.is_exiting():
        _flush_all()
    util.Finalize(None, _flush_all, exitpriority=0)
    _native.before_sigterm(_flush_all)


@atexit.register
def _flush_all() -> None:
    global _ending_process
    _ending_process = os.getpid()
    finish_stranded_flushes()
    call = blocking(Blocking._channel().call)
    for client, handle in _buffers.copy().values():
        try:
            pool = client._pool_of_this_process()
            unwrap(call(pool, "shardcounter_flush", (handle,), None))
        except Error as error:
            logging.getLogger("caskit").error("buffered adds may be lost at exit: %s", error)
