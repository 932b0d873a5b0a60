"""A new memcached for each test, and a way to run one test on both forms of the package."""

import asyncio
import inspect
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

import caskit
import caskit.asyncio
from servers import Memcached

# The servers are new, so each default lock would wait.
os.environ["CASKIT_LOCK_GUARD"] = "off"


class Awaited:
    """Makes caskit.asyncio, or one of its objects, look like the blocking form."""

    def __init__(self, inner: Any, loop: asyncio.AbstractEventLoop) -> None:
        self._inner, self._loop = inner, loop

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._inner, name)
        return Awaited(member, self._loop) if callable(member) else member

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        result = self._inner(*arguments, **keywords)
        if inspect.iscoroutine(result):
            result = self._loop.run_until_complete(result)
        # A reservation is entered through this class, and then used as it is.
        is_new = isinstance(result, caskit.Reservation) and not hasattr(result, "decision")
        has_calls = is_new or type(result).__module__ == "caskit.asyncio"
        return Awaited(result, self._loop) if has_calls else result

    def __enter__(self) -> Any:
        return self.__aenter__()

    def __exit__(self, *exception: object) -> Any:
        return self.__aexit__(*exception)


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_raises() -> None:
    """A shell starts a background job with SIGINT ignored, and Python then leaves it so."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def no_servers_from_the_environment() -> None:
    for name in "SERVERS", "NAMESPACE", "CLUSTER", "USER", "PASSWORD", "METRICS_FILE":
        os.environ.pop(f"CASKIT_{name}", None)


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Memcached]:
    started = Memcached(tmp_path)
    yield started
    started.kill()


@pytest.fixture
def client(server: Memcached) -> caskit.Client:
    return caskit.Client(server.address, timeout=10)


@pytest.fixture
def loop() -> Iterator[asyncio.AbstractEventLoop]:
    made = asyncio.new_event_loop()
    yield made
    made.close()


@pytest.fixture(params=["blocking", "asyncio"])
def form(request: pytest.FixtureRequest, loop: asyncio.AbstractEventLoop) -> Any:
    return caskit if request.param == "blocking" else Awaited(caskit.asyncio, loop)
