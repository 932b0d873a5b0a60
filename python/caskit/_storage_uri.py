"""A caskit:// URI as the arguments of a client."""

import os
import re
from typing import Any
from urllib.parse import parse_qsl, unquote

from ._convert import choice

_QUERY_OPTIONS = (
    "cluster",
    "namespace",
    "timeout",
    "tls_ca_file",
    "tls_cert_file",
    "tls_key_file",
    "tls_server_name",
)
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def _read_login(login: str) -> dict[str, str]:
    """All before the last "@" is the login, so a misplaced one would swallow servers."""
    if re.search(r"@.*[,;]", login):
        raise ValueError("give the URI's login once, before all servers, with %40 for its '@'")
    if re.search(rf"\?({'|'.join(_QUERY_OPTIONS)})=", login):
        raise ValueError("write %40 for an '@' in the URI's options")
    user, _, password = login.partition(":")
    return {"user": unquote(user), "password": unquote(password)}


def _read_option(name: str, value: str) -> str | float:
    if name not in _QUERY_OPTIONS:
        raise ValueError(f"the URI's option {name!r} is not one of {', '.join(_QUERY_OPTIONS)}")
    if name == "cluster":
        return choice(value.lower(), _BOOLEANS, "the URI's option 'cluster'")
    try:
        return float(value) if name == "timeout" else value
    except ValueError:
        raise ValueError("the URI's option 'timeout' must be a number of seconds") from None


def client_arguments(uri: str) -> dict[str, Any]:
    """Reads caskit[+tls]://[user:password@]server,server[?option=value]. No message quotes it."""
    scheme, has_slashes, rest = uri.partition("://")
    if not has_slashes:
        raise ValueError("the URI needs '://' after its scheme, as in caskit://cache1:11211")
    # The login is cut off first, so that no part of a password can be taken for a server.
    login, has_login, rest = rest.rpartition("@")
    place, _, query = rest.partition("?")
    prefix = "tls://" if scheme.lower().endswith("+tls") else ""
    # Only the path of a socket may hold a space.
    servers = re.findall(r"/[^,;]+|[^,;\s]+", unquote(place).removesuffix("/"))
    if not servers:
        servers = re.findall(r"[^,;]+", os.environ.get("CASKIT_SERVERS") or "127.0.0.1")
    options = parse_qsl(query, keep_blank_values=True)
    return {
        "servers": [prefix + each.removeprefix(prefix) for each in servers],
        **(_read_login(login) if has_login else {}),
        **{name: _read_option(name, value) for name, value in options},
    }
