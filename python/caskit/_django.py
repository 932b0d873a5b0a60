"""What Django's settings say: the servers, what to do when they fail, and whom to believe."""

import logging
import os
import time
from functools import cache
from typing import Any

from django.conf import settings
from django.core.cache.backends.memcached import BaseMemcachedCache
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.utils.module_loading import import_string

from ._addresses import Proxies, forwarded_in
from ._client import Client, join_servers
from ._policy import Decision
from ._ratelimit import RateLimiterBase

_SETTINGS = ("CACHE", "CLIENT", "ON_FAILURE", "TRUSTED_PROXIES")
_CURE = "set CASKIT['TRUSTED_PROXIES'] to the number of your proxies that append to X-Forwarded-For"
_WARNING_INTERVAL_S = 60

_clients: dict[str | None, Client] = {}
_limiters: dict[tuple[type, str, str | None], Any] = {}
_warned_at: dict[str, float] = {}


@cache
def _settings() -> dict[str, Any]:
    given: dict[str, Any] = getattr(settings, "CASKIT", {})
    if unknown := [name for name in given if name not in _SETTINGS]:
        raise ImproperlyConfigured(f"CASKIT[{unknown[0]!r}] is not one of {', '.join(_SETTINGS)}")
    return given


def _memcached_aliases() -> list[str]:
    backends = {alias: import_string(each["BACKEND"]) for alias, each in settings.CACHES.items()}
    return [alias for alias, kind in backends.items() if issubclass(kind, BaseMemcachedCache)]


def _servers_in(location: Any) -> list[str]:
    return [each.strip() for each in join_servers(location).replace(";", ",").split(",")]


def alias_of(backend: Any) -> str:
    """The name in CACHES of one of django.core.cache.caches."""
    for alias in _memcached_aliases() if isinstance(backend, BaseMemcachedCache) else ():
        entry = settings.CACHES[alias]
        is_alike = _servers_in(entry["LOCATION"]) == _servers_in(backend.client_servers)
        if is_alike and entry.get("KEY_PREFIX", "") == backend.key_prefix:
            return alias
    raise ImproperlyConfigured(f"the throttle's cache is not a memcached of CACHES: {backend!r}")


def _arguments_from_caches(wanted: str | None) -> dict[str, Any]:
    aliases = _memcached_aliases()
    alias = wanted or (aliases[0] if len(aliases) == 1 else "default")
    if alias not in aliases:
        if not wanted and not aliases and os.environ.get("CASKIT_SERVERS"):
            return {}
        raise ImproperlyConfigured(
            f"CACHES[{alias!r}] is not a memcached: name one that is in CASKIT['CACHE'], or give"
            " CASKIT['CLIENT']['servers']"
        )
    entry = settings.CACHES[alias]
    options = entry.get("OPTIONS") or {}
    scheme = "tls://" if options.get("tls_context") else ""
    return {
        "servers": [scheme + each for each in _servers_in(entry["LOCATION"])],
        # Sites that share a memcached are told apart by their prefixes.
        "namespace": entry.get("KEY_PREFIX") or None,
        "user": options.get("username"),
        "password": options.get("password"),
    }


def client(cache: str | None = None) -> Client:
    """The client of the decorator and the throttles, or that for another alias of CACHES."""
    if cache not in _clients:
        given = _settings().get("CLIENT", {})
        alias = cache or _settings().get("CACHE")
        found = {} if "servers" in given else _arguments_from_caches(alias)
        _clients.setdefault(cache, Client(**found | given))
    return _clients[cache]


def limiter(form: type[RateLimiterBase], name: str, alias: str | None = None) -> Any:
    """One for each name, since it holds what the process judges by when memcached fails."""
    key = (form, name, alias)
    if key not in _limiters:
        made = form(client(alias), name, on_failure=_settings().get("ON_FAILURE", "allow"))
        _limiters.setdefault(key, made)
    return _limiters[key]


def _warn(message: str, *arguments: object) -> None:
    now = time.monotonic()
    if message not in _warned_at or now - _warned_at[message] > _WARNING_INTERVAL_S:
        _warned_at[message] = now
        logging.getLogger("caskit").warning(message, *arguments)


def warn_if_degraded(decision: Decision) -> None:
    if decision.degraded:
        _warn("rate limits are decided without memcached: %s", decision.failure)


@cache
def _proxies(count: int | None) -> Proxies:
    """None by default, since a peer on this host or network may be a visitor or pass its header."""
    return Proxies(_settings().get("TRUSTED_PROXIES", count or 0))


def visitor(request: Any, proxy_count: int | None = None) -> str:
    """The subject of the request's address."""
    # Under ASGI, Django mixes a visitor's X_Forwarded_For into what META has from the proxy.
    scope = getattr(request, "scope", None)
    forwarded = forwarded_in(scope) if scope else request.META.get("HTTP_X_FORWARDED_FOR", "")
    peer = request.META.get("REMOTE_ADDR")
    if proxy_count is None and "TRUSTED_PROXIES" not in _settings():
        if not peer:
            raise ImproperlyConfigured(f"the request has no address, as on a unix socket: {_CURE}")
        if forwarded:
            _warn("X-Forwarded-For is ignored, so a proxy's visitors share one quota: %s", _CURE)
    return _proxies(proxy_count).subject(peer, forwarded)


def _forget_settings(*, setting: str, **others: object) -> None:
    """For override_settings in a site's tests."""
    if setting in ("CACHES", "CASKIT"):
        _settings.cache_clear()
        _proxies.cache_clear()
        _clients.clear()
        _limiters.clear()
        _warned_at.clear()


setting_changed.connect(_forget_settings)
