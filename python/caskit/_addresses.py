"""The subject by which to limit a visitor's address, also behind proxies."""

from collections.abc import Iterable, Mapping
from typing import Any

from ._convert import batch
from ._errors import run

TrustedProxies = int | str | Iterable[str]
"""How many proxies stand in front, or their networks, as in "10.0.0.0/8, ::1"."""


def address_subject(address: str) -> str:
    """The subject by which to limit an IP address. Other text raises ValueError.

    An IPv6 client can choose any address of its /64, so the subject is that network, as in
    "2001:db8::/64". An IPv4 address has one subject, however it is spelled.
    """
    return str(run("address_subject", address))


def forwarded_in(scope: Mapping[str, Any]) -> str:
    """All lines of X-Forwarded-For in an ASGI scope."""
    lines = (value for name, value in scope.get("headers", ()) if name == b"x-forwarded-for")
    return b",".join(lines).decode("latin-1")


class Proxies:
    """Those whose entries in X-Forwarded-For are believed."""

    def __init__(self, trusted: TrustedProxies) -> None:
        if isinstance(trusted, int):
            if trusted < 0:
                raise ValueError(f"trusted_proxies must be 0 or more, not {trusted}")
            self._count, networks = trusted, ""
        else:
            listed = (trusted,) if isinstance(trusted, str) else batch(trusted, "trusted_proxies")
            self._count, networks = 0, ",".join(map(str, listed))
        self._networks = run("ratelimit_networks_parse", networks)
        self._has_networks = bool(networks)

    def subject(self, peer: str | None, forwarded_for: str) -> str:
        # A peer on a unix socket is in no network, but is nearer than any that is.
        count = self._count or int(self._has_networks and not peer)
        address = str(run("client_address", peer or "", forwarded_for, count, self._networks))
        if address == "testclient":  # Starlette's and FastAPI's tests give this.
            return address
        try:
            return address_subject(address)
        except ValueError:
            raise ValueError(
                f"the request's peer is {peer!r} and has no IP address, as on a unix socket, so all"
                " visitors would share one quota: have a trusted proxy send X-Forwarded-For, or"
                " give a key= that returns the subject"
            ) from None
