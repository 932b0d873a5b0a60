"""The client: a list of servers and the connections to them."""

import os
import pathlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Final

from . import _native
from ._channel import Pool
from ._convert import NO_END, Duration, batch, choice, milliseconds, positive
from ._errors import FileError, run
from ._metrics_file import MetricsFile

Path = str | os.PathLike[str]

# Not None, which is more often a setting that is missing than a wish for the local server.
_FROM_ENVIRONMENT: Final = ("$CASKIT_SERVERS",)
_VARIABLES = {
    "key_namespace": "CASKIT_NAMESPACE",
    "tls_ca_file": "CASKIT_TLS_CA",
    "tls_cert_file": "CASKIT_TLS_CERT",
    "tls_key_file": "CASKIT_TLS_KEY",
    "tls_server_name": "CASKIT_TLS_NAME",
    "user": "CASKIT_USER",
    "password": "CASKIT_PASSWORD",
}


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


def _from_environment(options: Mapping[str, object]) -> dict[str, object]:
    """For the options that are None. As in the command, an empty variable counts as unset."""
    found: dict[str, object] = {
        name: os.environ.get(variable) or None
        for name, variable in _VARIABLES.items()
        if options[name] is None
    }
    if options["cluster"] is None:
        given = os.environ.get("CASKIT_CLUSTER") or "0"
        found["cluster"] = choice(given, {"0": False, "1": True}, "CASKIT_CLUSTER")
    return found


class Client:
    """A list of memcached servers. It connects when a call first needs to.

    One client serves any number of threads, event loops and structures, and both sides of a fork.

    Like the command, it takes what you do not give from CASKIT_SERVERS (or else 127.0.0.1),
    CASKIT_CLUSTER, CASKIT_NAMESPACE, CASKIT_TLS_CA, CASKIT_TLS_CERT, CASKIT_TLS_KEY,
    CASKIT_TLS_NAME, CASKIT_USER and CASKIT_PASSWORD.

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
        metrics_file: Makes `metrics()` the sum over all processes that name this file, such as
            gunicorn's workers. A thread in each adds to it every second, and at exit. Default:
            CASKIT_METRICS_FILE.
    """

    METRICS_CONTENT_TYPE: Final = _native.METRICS_CONTENT_TYPE
    """The HTTP Content-Type to serve `metrics()` with."""

    def __init__(
        self,
        servers: str | Iterable[str] = _FROM_ENVIRONMENT,
        *,
        cluster: bool | None = None,
        namespace: str | None = None,
        timeout: Duration = 1,
        max_attempts: int | None = None,
        cache_bytes: int | None = None,
        tls_ca_file: Path | None = None,
        tls_cert_file: Path | None = None,
        tls_key_file: Path | None = None,
        tls_server_name: str | None = None,
        user: str | None = None,
        password: str | None = None,
        metrics_file: Path | None = None,
    ) -> None:
        self._timeout_ms = milliseconds(timeout, "timeout")
        if servers is _FROM_ENVIRONMENT:
            servers = os.environ.get("CASKIT_SERVERS") or "127.0.0.1:11211"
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
        self._handle = run("client_new", options | _from_environment(options))
        _check_tls_is_on(server_list, options)
        self._listed = self.servers
        metrics_file = metrics_file or os.environ.get("CASKIT_METRICS_FILE")
        self._metrics_path = pathlib.Path(metrics_file).absolute() if metrics_file else None
        if self._metrics_path and not os.path.isdir(self._metrics_path.parent):
            raise FileError(f"metrics_file: there is no directory {self._metrics_path.parent}")
        self._metrics_files: dict[int, MetricsFile] = {}
        self._pool: Pool | None = None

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
        """The counts of the client and its limiters, in Prometheus text format.

        They are those of this process, or with `metrics_file` the sums over all.
        """
        file = self._metrics_file()
        return file.sum_up() if file else str(run("client_metrics", self._handle))

    def _metrics_file(self) -> MetricsFile | None:
        """That of this process, which must be made before its first call."""
        process = os.getpid()
        if self._metrics_path and process not in self._metrics_files:
            made = MetricsFile(self._metrics_path, self._handle)
            if self._metrics_files.setdefault(process, made) is made:
                made.keep_adding(self)
        return self._metrics_files.get(process)

    def close(self) -> None:
        """Lets go of the connections. Calls in flight finish, and a later call connects again."""
        self._pool = None
        _native.run_without_gil("client_disconnect", (self._handle,))

    def _pool_of_this_process(self) -> Pool:
        pool = self._pool
        # A fork from C, as in uWSGI, runs no handler of os.register_at_fork.
        if pool is None or pool.process != os.getpid():
            self._metrics_file()
            pool = self._pool = Pool(self._handle, self._listed, self._timeout_ms / 1000)
        return pool

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"caskit.Client({','.join(self._listed)!r})"
