"""What the structures share."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from . import _native
from ._channel import Channel, Report, Tidy
from ._client import Client
from ._errors import Outcome, unwrap

_TURN_POLL_S = 0.002


class Structure:
    _channel: Callable[..., type[Channel]]
    """Gives the kind of channel on which the caller can wait."""

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client):
            raise TypeError(f"client must be a caskit.Client, not {type(client).__name__}")
        self._client = client
        self._turns: dict[int, object] = {}

    def _attempt(
        self, operation: str, *arguments: object, tidy: Tidy | None = None
    ) -> Awaitable[Outcome]:
        pool = self._client._pool_of_this_process()
        return self._channel().call(pool, operation, arguments, tidy)

    async def _call(self, operation: str, *arguments: object, tidy: Tidy | None = None) -> Any:
        return unwrap(await self._attempt(operation, *arguments, tidy=tidy))

    async def _call_long(
        self, operation: str, *arguments: object, report: Report = lambda _: None
    ) -> tuple[Any, list[dict[str, Any]]]:
        """For a call of seconds, which stays off shared connections. Gives its result and rows."""
        rows: list[dict[str, Any]] = []

        def work(pass_on: Report) -> Outcome:
            return _native.run_without_gil(operation, (*arguments, pass_on, rows))

        return unwrap(await self._channel().run_long(work, report)), rows

    @asynccontextmanager
    async def _one_at_a_time(self, *, even_if_interrupted: bool = False) -> AsyncIterator[None]:
        """A mutex for threads and tasks alike, which a forked child does not inherit.

        With `even_if_interrupted`, a cancel or Ctrl-C during the wait is raised after the block.
        """
        process, turn = os.getpid(), object()
        interruption: BaseException | None = None
        try:
            while self._turns.setdefault(process, turn) is not turn:
                try:
                    await self._channel().sleep(_TURN_POLL_S)
                except BaseException as error:
                    if not even_if_interrupted or isinstance(error, GeneratorExit):
                        raise
                    interruption = error
            yield
        finally:
            if self._turns.get(process) is turn:
                del self._turns[process]
            if interruption:
                raise interruption
