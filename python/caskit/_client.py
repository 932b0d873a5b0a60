"""The client: a list of servers and the connections to them."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Final

from . import _native
from ._channel import Pool
from ._convert import NO_END, Duration, batch, milliseconds, positive
from ._errors import run

Path = str | os.PathLike[str]


@dataclass(frozen=True, slots=True)
class Counts:
    """Totals since a client was made. Many conflicts for each call mean a hot key."""

    calls: int
    round_trips: int
    conflicts: int
    retries: int
    errors: int


def join_servers(servers: str | Iterable[str], name: str = "servers") -> str:
    entries = (servers,) if isinstance(servers, str) else batch(servers, name)
    for entry in entries:
        if not isinstance(entry, str):
            raise TypeError(
                f'a server must be a str, as in "host:port", not {type(entry).__name__}'
            )
    # Django's settings write a socket as unix:/path.
    return re.sub(r"(?<![^,;\s])unix:(?=/)", "", ",".join(entries))


def _check_tls_is_on(servers: str, options: Mapping[str, object]) -> None:
    """Who names a CA expects TLS, and must not get plain text in silence."""
    given = [name for name, value in options.items() if name.startswith("tls_") and value]
    if given and "tls://" not in servers.lower():
        raise ValueError(f"{given[0]} needs TLS: write tls://host, or caskit+tls:// in a URI")


class Client:
    """A list of memcached servers. It connects when a call first needs to.

    One client serves any number of threads, event loops and structures, and both sides of a fork.

    Args:
        servers: "host[:port]", "[ipv6][:port]", "tls://host[:port]" or "[unix:]/socket/path", in
            a list or separated by commas. All clients must spell each server alike, in any order,
            unless the servers are a Cluster. Then one member is enough.
        cluster: Says that the servers are a Cluster, so that calls fail if its record is missing.
        namespace: Clients in different namespaces share no state.
        timeout: The deadline of one call, or of each 1,000 keys of a batch.
        max_attempts: The most writes of one key in one call. Default 1,000.
        cache_bytes: Room for values that were written last, which saves the next change of each
            its read. Default 2 MiB; 0 for none.
        tls_ca_file: For tls:// servers: whom to trust, in PEM. Default: the system's CAs.
        tls_cert_file: The client's certificate, if the servers want one.
        tls_key_file: Its key. Default: in `tls_cert_file`.
        tls_server_name: What the servers' certificates name. Default: each host.
        user: With `password`, memcached's text login (-Y).
    """

    METRICS_CONTENT_TYPE: Final = _native.METRICS_CONTENT_TYPE
    """The HTTP Content-Type to serve `metrics()` with."""

    def __init__(
        self,
        servers: str | Iterable[str] = "127.0.0.1:11211",
        *,
        cluster: bool = False,
        namespace: str = "",
        timeout: Duration = 1,
        max_attempts: int | None = None,
        cache_bytes: int | None = None,
        tls_ca_file: Path | None = None,
        tls_cert_file: Path | None = None,
        tls_key_file: Path | None = None,
        tls_server_name: str | None = None,
        user: str | None = None,
        password: str | None = None,
    ) -> None:
        self._timeout_ms = milliseconds(timeout, "timeout")
        server_list = join_servers(servers)
        options = {
            "servers": server_list,
            "key_namespace": namespace,
            "timeout_ms": self._timeout_ms,
            "max_attempts": positive(max_attempts, "max_attempts"),
            "cache_bytes": NO_END if cache_bytes == 0 else cache_bytes,
            "tls_ca_file": tls_ca_file,
            "tls_cert_file": tls_cert_file,
            "tls_key_file": tls_key_file,
            "tls_server_name": tls_server_name,
            "user": user,
            "password": password,
            "cluster": cluster,
        }
        self._handle = run("client_new", options)
        _check_tls_is_on(server_list, options)
        self._listed = self.servers
        self.close()

    @property
    def servers(self) -> tuple[str, ...]:
        """Each server as "host:port" or the path of its socket.

        Behind your list come any that a cluster's record has named so far, former members too.
        Cluster.show() has the members of today.
        """
        return tuple(run("client_servers", self._handle))

    def counts(self) -> Counts:
        """The calls, round trips, conflicts, retries and errors so far."""
        return Counts(**run("client_counts", self._handle))

    def metrics(self) -> str:
        """This process's counts for the client and its limiters, in Prometheus text format."""
        return str(run("client_metrics", self._handle))

    def close(self) -> None:
        """Lets go of the connections. Calls in flight finish, and a later call connects again."""
        self._pool = Pool(self._handle, self._listed, self._timeout_ms / 1000)

    def _pool_of_this_process(self) -> Pool:
        # A fork from C, as in uWSGI, runs no handler of os.register_at_fork.
        if self._pool.process != os.getpid():
            self.close()
        return self._pool

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"caskit.Client({','.join(self._listed)!r})"
