"""A caskit:// URI as the arguments of a client."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl, unquote

_QUERY_OPTIONS: dict[str, Callable[[str], object]] = {
    "namespace": str,
    "timeout": float,
    "tls_ca_file": str,
    "tls_cert_file": str,
    "tls_key_file": str,
    "tls_server_name": str,
}


def client_arguments(uri: str) -> dict[str, Any]:
    """Reads caskit[+tls]://[user:password@]server,server[?option=value]. No message quotes it."""
    scheme, _, rest = uri.partition("://")
    # The login is cut off first, so that no part of a password can be taken for a server.
    login, has_login, rest = rest.rpartition("@")
    place, _, query = rest.partition("?")
    prefix = "tls://" if scheme.lower().endswith("+tls") else ""
    servers = unquote(place).removesuffix("/").replace(",", " ").replace(";", " ").split()
    arguments: dict[str, Any] = {"servers": [prefix + each for each in servers or ["127.0.0.1"]]}
    if has_login:
        user, _, password = login.partition(":")
        arguments.update(user=unquote(user), password=unquote(password))
    for name, value in parse_qsl(query, keep_blank_values=True):
        if name not in _QUERY_OPTIONS:
            raise ValueError(f"the URI's option {name!r} is not one of {', '.join(_QUERY_OPTIONS)}")
        arguments[name] = _QUERY_OPTIONS[name](value)
    return arguments
