"""Adding and removing servers while clients work."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from typing import Any

from ._client import join_servers
from ._convert import check_function
from ._errors import exception_for
from ._forms import Blocking, Call
from ._structure import Structure


class ClusterPhase(Enum):
    """How far a change has come. In all but STABLE and CLEANING, calls on keys that move wait."""

    CLEANING = 0
    STABLE = 1
    ANNOUNCED = 2
    FROZEN = 3
    COPIED = 4
    ABORTING = 5


@dataclass(frozen=True, slots=True)
class ClusterServer:
    """One server of a cluster."""

    name: str
    member: bool
    """It holds keys now."""
    stays: bool
    """It holds keys when any change has ended."""
    problem: Exception | None
    """Why it lacks the cluster's record, such as an UnavailableError."""
    has_no_dump: bool = False
    """It will not list its keys, so a change needs `no_copy`."""


@dataclass(frozen=True, slots=True)
class ClusterInfo:
    """What the servers' records say. Each change raises `epoch`, also one that is aborted."""

    id: int
    epoch: int
    phase: ClusterPhase
    servers: tuple[ClusterServer, ...]


@dataclass(frozen=True, slots=True)
class ClusterLoad:
    """What a change does on one server, counted before it begins."""

    name: str
    keys: int
    leaving_keys: int
    leaving_bytes: int
    arriving_keys: int
    arriving_bytes: int
    stray_keys: int
    """Keys of this namespace that the server does not own. They are deleted."""


@dataclass(frozen=True, slots=True)
class ClusterProgress:
    """A step such as "copying", with its keys so far. `total` is an estimate, or 0 if unknown."""

    step: str
    done: int
    total: int


@dataclass(frozen=True, slots=True)
class ClusterChange:
    """What this call moved, or in a dry run would move."""

    epoch: int
    moved_keys: int
    moved_bytes: int
    freeze: timedelta
    """From this call's announcement to its switch. Calls on keys that moved waited that long."""
    loads: tuple[ClusterLoad, ...]


OnProgress = Callable[[ClusterProgress], object]


def _server(fields: dict[str, Any]) -> ClusterServer:
    status, message = fields.pop("problem.status"), fields.pop("problem.message")
    return ClusterServer(**fields, problem=exception_for(status, message) if status else None)


class ClusterBase(Structure):
    async def _move(
        self, operation: str, *arguments: object, on_progress: OnProgress | None
    ) -> ClusterChange:
        if on_progress is not None:
            check_function(on_progress, "on_progress")

        # The library calls it even with no `on_progress`, which lets Python notice Ctrl-C.
        def report(fields: dict[str, Any]) -> None:
            if on_progress is not None:
                on_progress(ClusterProgress(**fields))

        client = self._client._handle
        fields, rows = await self._call_long(operation, client, *arguments, report=report)
        return ClusterChange(**fields, loads=tuple(ClusterLoad(**row) for row in rows))

    @Call
    async def init(self) -> None:
        """Makes the servers of the client's list a cluster, which takes about 2 s.

        Keys stay where they are, so spell the list as the clients so far have. If the servers are
        that cluster already, it mends the records. It warns of members that will not list their
        keys.
        """
        await self._call_long("cluster_init", self._client._handle)
        if names := [
            each.name for each in (await ClusterBase.show(self)).servers if each.has_no_dump
        ]:
            warnings.warn(
                f"{', '.join(names)}: no key dump (lru_crawler metadump), so a change needs "
                "no_copy=True, and loses the keys that move",
                RuntimeWarning,
                stacklevel=2,
            )

    @Call
    async def show(self) -> ClusterInfo:
        """Reads the records, and writes nothing. Raises NotFoundError if there is no cluster."""
        fields, rows = await self._call_long("cluster_show", self._client._handle)
        fields["phase"] = ClusterPhase(fields["phase"])
        return ClusterInfo(**fields, servers=tuple(map(_server, rows)))

    @Call
    async def change(
        self,
        servers: str | Iterable[str],
        *,
        dry_run: bool = False,
        no_copy: bool = False,
        dead: str | Iterable[str] = (),
        on_progress: OnProgress | None = None,
    ) -> ClusterChange:
        """Makes `servers` the members, and moves the keys. It takes 2 s at least.

        If a server evicts or refuses the copies, it aborts and raises ServerFullError. If it is
        interrupted or fails in another way after its checks, keys that move stay out of service
        until you run it again or call abort().

        Args:
            servers: All the members from now on, written as for a Client.
            dry_run: Makes the checks and counts what would move, and changes nothing.
            no_copy: The keys that move are lost. For servers that will not list their keys.
            dead: Members that you know to be stopped, and to be empty if they return. Their keys
                are lost.
            on_progress: Called as the work goes on. An exception from it stops the change.
        """
        stopped = join_servers(dead, "dead") or None
        options = {"dry_run": dry_run, "no_copy": no_copy, "dead": stopped}
        members = join_servers(servers)
        return await self._move("cluster_change", members, options, on_progress=on_progress)

    @Call
    async def abort(
        self, *, dead: str | Iterable[str] = (), on_progress: OnProgress | None = None
    ) -> ClusterChange:
        """Goes back to the members from before an unfinished change, if there is one.

        Raises MismatchError if all keys have been copied, and the change can only be completed.
        """
        options = {"dead": join_servers(dead, "dead") or None}
        return await self._move("cluster_abort", options, on_progress=on_progress)

    @Call
    async def dissolve(self) -> tuple[ClusterServer, ...]:
        """Makes a plain list of the members again, and returns them.

        No key moves. Running clients go on with those members, and a new one needs all their names.
        Raises MismatchError while a change is unfinished.
        """
        _, rows = await self._call_long("cluster_dissolve", self._client._handle)
        return tuple(map(_server, rows))


class Cluster(Blocking, ClusterBase):
    """The members of a client's namespace, which can change while clients work.

    The calls are for an operator's script. They block for seconds, without the GIL.
    """
