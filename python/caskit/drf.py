"""The throttles of Django REST framework, exact under any number of workers.

Name these in place of those of rest_framework.throttling. They keep its rates, scopes and cache
keys, and take their servers from CACHES, as caskit.django does.
"""

import re
from functools import lru_cache
from http import HTTPStatus
from typing import Any

from rest_framework import exceptions, throttling
from rest_framework.settings import api_settings

from . import RateLimiter, _django
from ._http import refusal_status
from ._policy import Decision, Policy, Rule

__all__ = ["AnonRateThrottle", "ScopedRateThrottle", "SimpleRateThrottle", "UserRateThrottle"]


@lru_cache(maxsize=1024)
def _policy(limit: int, seconds: float, scope: str | None) -> Policy:
    """The scope names the rule in the metrics, if it is fit to."""
    label = scope if re.fullmatch(r"[ -~]{1,64}", scope or "") else None
    return Policy(Rule(limit, seconds, label))


class _Unavailable(exceptions.APIException):  # type: ignore[misc]
    status_code = HTTPStatus.SERVICE_UNAVAILABLE.value
    default_detail = "The request's rate could not be checked."
    default_code = "throttle_unavailable"
    wait = 1


class SimpleRateThrottle(throttling.SimpleRateThrottle):  # type: ignore[misc]
    """The base for a throttle of your own, which needs only `get_cache_key`."""

    decision: Decision
    """The limiter's answer, once `allow_request` has asked for one."""

    def get_ident(self, request: Any) -> str:
        """The visitor's address, as far as trusted proxies vouch for it. IPv6 counts by /64."""
        return _django.visitor(request, api_settings.NUM_PROXIES)

    def allow_request(self, request: Any, view: Any) -> bool:
        """Counts the request if the rate has room for it."""
        self.key = None if self.rate is None else self.get_cache_key(request, view)
        if self.key is None:
            return True
        has_own_cache = self.cache is not throttling.SimpleRateThrottle.cache
        alias = _django.alias_of(self.cache) if has_own_cache else None
        limiter: RateLimiter = _django.limiter(RateLimiter, "drf", alias)
        policy = _policy(self.num_requests, self.duration, self.scope)
        self.decision = limiter.hit(str(self.key), rules=policy)
        _django.warn_if_degraded(self.decision)
        if self.decision.allowed:
            return self.throttle_success()
        if refusal_status(limiter, self.decision) is HTTPStatus.SERVICE_UNAVAILABLE:
            raise _Unavailable
        return bool(self.throttle_failure())

    def throttle_success(self) -> bool:
        """The request is counted already."""
        return True

    def wait(self) -> float | None:
        """The seconds after which a request passes."""
        wait = self.decision.retry_after
        return None if wait is None else wait.total_seconds()


class AnonRateThrottle(throttling.AnonRateThrottle, SimpleRateThrottle):  # type: ignore[misc]
    """Limits each address that is not logged in, at the rate "anon"."""


class UserRateThrottle(throttling.UserRateThrottle, SimpleRateThrottle):  # type: ignore[misc]
    """Limits each user, or else each address, at the rate "user"."""


class ScopedRateThrottle(throttling.ScopedRateThrottle, SimpleRateThrottle):  # type: ignore[misc]
    """Limits each user, or else each address, at the rate of the view's `throttle_scope`."""
