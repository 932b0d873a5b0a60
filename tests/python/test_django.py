"""The throttles of Django REST framework, and the decorator."""

import asyncio
import io
import ssl
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import django
import pytest
from django.conf import settings
from django.core.cache import caches
from django.core.exceptions import ImproperlyConfigured
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpResponse, StreamingHttpResponse
from django.test import RequestFactory, override_settings
from django.utils.decorators import method_decorator
from django.views import View

import caskit
import caskit.django
from caskit.django import rate_limit
from servers import Memcached
from sites import gunicorn

settings.configure(
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    REST_FRAMEWORK={"DEFAULT_THROTTLE_RATES": {"anon": "2/hour", "user": "3/day", "é": "1/min"}},
)
django.setup()

# The framework reads the settings when it is imported.
from rest_framework import response, test, views  # noqa: E402

import caskit.drf  # noqa: E402

MEMCACHED = "django.core.cache.backends.memcached.PyMemcacheCache"
IN_MEMORY = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
Get = Callable[..., Any]


def user(number: int | None) -> Any:
    return SimpleNamespace(pk=number, is_authenticated=number is not None)


@pytest.fixture(autouse=True)
def memcached_in_caches(server: Memcached) -> Iterator[None]:
    default = {"BACKEND": MEMCACHED, "LOCATION": server.address}
    with override_settings(CACHES={"default": default}, CASKIT={"CLIENT": {"timeout": 10}}):
        yield


def api_view(*throttles: Any, **attributes: Any) -> Any:
    members = {"get": lambda *_: response.Response("ok"), "throttle_classes": throttles}
    kind: Any = type("Api", (views.APIView,), members | attributes)
    return kind.as_view()


def api(*throttles: Any, **attributes: Any) -> Get:
    view = api_view(*throttles, **attributes)

    def get(user_id: int | None = None, **meta: str) -> Any:
        request = test.APIRequestFactory().get("/", **meta)
        if user_id is not None:
            test.force_authenticate(request, user(user_id))
        return view(request)

    return get


def statuses(get: Get, count: int, *arguments: Any, **meta: str) -> list[int]:
    return [get(*arguments, **meta).status_code for _ in range(count)]


def test_a_site_under_gunicorn_admits_exactly_its_rate(server: Memcached, tmp_path: Path) -> None:
    options = "--preload --threads 8 drf_site:application"
    with gunicorn(tmp_path, options, 4, MEMCACHED=server.address) as site:
        replies = site.get_all(["/"] * 600, 32)
        workers = [reply.body for reply in replies if reply.status == 200]
        assert len(workers) == 100 and len(set(workers)) > 1
        assert {reply.status for reply in replies} == {200, 429}
        assert 3500 < int(site.get("/").headers["retry-after"]) <= 3600


def test_the_three_throttles_count_as_the_frameworks_own() -> None:
    anon, users = api(caskit.drf.AnonRateThrottle), api(caskit.drf.UserRateThrottle)
    assert statuses(anon, 3) == [200, 200, 429] and statuses(anon, 3, 7) == [200] * 3
    assert statuses(users, 4, 7) == statuses(users, 4) == [200, 200, 200, 429]
    assert users(8).status_code == 200 and 86000 < int(users(7)["Retry-After"]) <= 86400
    assert statuses(api(caskit.drf.ScopedRateThrottle, throttle_scope="é"), 2) == [200, 429]
    assert statuses(api(caskit.drf.ScopedRateThrottle), 2) == [200, 200]
    assert 'limiter="drf",rule="anon",result="refused"} 1' in caskit.django.client().metrics()


def test_a_throttle_of_the_sites_own(server: Memcached) -> None:
    other = {"BACKEND": MEMCACHED, "LOCATION": [server.address], "KEY_PREFIX": "other"}
    with override_settings(CACHES={**settings.CACHES, "other": other}):

        class Everyone(caskit.drf.SimpleRateThrottle):
            rate, cache = "1/hour", caches["other"]

            def get_cache_key(self, request: Any, view: Any) -> str:
                return "all"

        assert [api(Everyone)(number).status_code for number in (1, 2)] == [200, 429]
        assert server.keys() == ["ck:other:limit:drf:all"]
        Everyone.rate = "0/hour"
        assert "Retry-After" not in api(Everyone)()


@pytest.mark.parametrize("peer", ["192.0.2.1", "127.0.0.1", "10.0.0.1", "172.17.0.1", "fd00::1"])
def test_by_default_no_forwarded_address_is_believed(
    peer: str, caplog: pytest.LogCaptureFixture
) -> None:
    limited = rate_limit("2/1h")(page)
    gets: list[Get] = [
        api(caskit.drf.AnonRateThrottle),
        lambda **meta: limited(RequestFactory().get("/", **meta)),
    ]
    for get in gets:
        got = [get(REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=f"203.0.113.{n}") for n in range(3)]
        assert [each.status_code for each in got] == [200, 200, 429]
        assert get(REMOTE_ADDR=peer).status_code == 429
        with pytest.raises(ImproperlyConfigured, match="TRUSTED_PROXIES"):
            get(REMOTE_ADDR="", HTTP_X_FORWARDED_FOR="203.0.113.1")
    assert caplog.text.count("TRUSTED_PROXIES") == 1


@pytest.mark.parametrize(
    ("peer", "written", "proxies", "trusted"),
    [
        ("10.0.0.1", ", 192.0.2.1, 10.0.0.2", None, {"TRUSTED_PROXIES": "10.0.0.0/8"}),
        ("", ", 192.0.2.1", 2, {"TRUSTED_PROXIES": 1}),
        ("198.51.100.1", ", 192.0.2.1", 1, {}),
        ("192.0.2.1", "", 0, {}),
    ],
)
def test_a_visitor_cannot_choose_its_address(
    peer: str, written: str, proxies: int | None, trusted: Any, caplog: pytest.LogCaptureFixture
) -> None:
    get = api(caskit.drf.AnonRateThrottle)
    framework = {**settings.REST_FRAMEWORK, "NUM_PROXIES": proxies}
    with override_settings(REST_FRAMEWORK=framework, CASKIT=settings.CASKIT | trusted):
        claims = [f"203.0.113.{number}{written}" for number in range(3)]
        got = [get(REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=each).status_code for each in claims]
        assert got == [200, 200, 429] and get(REMOTE_ADDR="192.0.2.1").status_code == 429
    assert "TRUSTED_PROXIES" not in caplog.text


def test_under_asgi_a_header_with_underscores_is_not_the_proxys() -> None:
    def request(written: bytes, claimed: bytes) -> Any:
        headers = [(b"x-forwarded-for", written), (b"x_forwarded_for", claimed)]
        scope = {"method": "GET", "path": "/", "client": ("10.0.0.1", 9), "headers": headers}
        return ASGIRequest(scope, io.BytesIO())

    with override_settings(CASKIT=settings.CASKIT | {"TRUSTED_PROXIES": 1}):
        for view in rate_limit("2/1h")(page), api_view(caskit.drf.AnonRateThrottle):
            got = [view(request(b"192.0.2.1", b"203.0.113.%d" % n)) for n in range(3)]
            assert [each.status_code for each in got] == [200, 200, 429]
            assert view(request(b"192.0.2.2", b"192.0.2.1")).status_code == 200


def test_without_memcached_each_process_judges_alone_and_says_so(
    server: Memcached, caplog: pytest.LogCaptureFixture
) -> None:
    get = api(caskit.drf.UserRateThrottle)
    assert get().status_code == 200
    server.kill()
    assert statuses(get, 3) == [200, 200, 429]
    assert caplog.text.count("without memcached") == 1
    with override_settings(CASKIT={"ON_FAILURE": "refuse"}):
        assert (get().status_code, get()["Retry-After"]) == (503, "1")
    with override_settings(CASKIT={"ON_FAILURE": "raise"}), pytest.raises(caskit.UnavailableError):
        get()


@pytest.mark.parametrize(
    ("entries", "ours", "servers"),
    [
        ({"default": "a:1; b:2"}, {}, ("a:1", "b:2")),
        ({"default": ["unix:/run/a.sock"]}, {}, ("/run/a.sock",)),
        ({"default": None, "pages": "a:1"}, {}, ("a:1",)),
        ({"default": "a:1", "limits": "b:2"}, {"CACHE": "limits"}, ("b:2",)),
        ({"default": None}, {"CLIENT": {"servers": "c:3"}}, ("c:3",)),
        ({"default": None}, {}, "is not a memcached"),
        ({"default": None, "a": "a:1", "b": "b:2"}, {}, "CASKIT\\['CACHE'\\]"),
        ({"default": "a:1"}, {"CACHES": "default"}, "not one of"),
    ],
)
def test_the_servers_come_from_caches(entries: Any, ours: Any, servers: Any) -> None:
    backends = {
        alias: {"BACKEND": MEMCACHED, "LOCATION": place} if place else IN_MEMORY
        for alias, place in entries.items()
    }
    with override_settings(CACHES=backends, CASKIT=ours):
        if isinstance(servers, tuple):
            assert caskit.django.client().servers == servers
        else:
            with pytest.raises(ImproperlyConfigured, match=servers):
                caskit.django.client()


def test_a_cache_on_tls_is_not_reached_in_plain_text(server: Memcached) -> None:
    secure = {
        **settings.CACHES["default"],
        "OPTIONS": {"tls_context": ssl.create_default_context()},
    }
    with override_settings(CACHES={"default": secure}, CASKIT={"CLIENT": {"timeout": 0.2}}):
        api(caskit.drf.UserRateThrottle)()
    assert server.keys() == []


def call(view: Any, method: str = "GET", user_id: int | None = None, path: str = "/") -> Any:
    request = RequestFactory().generic(method, path)
    request.user = user(user_id)
    answer = view(request)
    return asyncio.run(answer) if asyncio.iscoroutine(answer) else answer


def page(request: Any) -> Any:
    return HttpResponse(str(getattr(request, "rate_limit", None) and request.rate_limit.remaining))


async def async_page(request: Any) -> Any:
    return page(request)


@pytest.mark.parametrize("view", [page, async_page])
def test_the_decorator(view: Any) -> None:
    limited = rate_limit("3/1h", key="user", methods=["post"], cost=lambda r: len(r.path))(view)
    assert asyncio.iscoroutinefunction(limited) == (view is async_page)
    first = call(limited, "POST", 7, "/a")
    assert (first.content, first["X-RateLimit-Remaining"]) == (b"1", "1")
    refused = call(limited, "POST", 7, "/a")
    assert (refused.status_code, refused.content) == (429, b"Too Many Requests\n")
    assert 3590 < int(refused["Retry-After"]) <= 3600
    assert "RateLimit" not in call(limited, "GET", 7, "/a")
    assert call(limited, "POST", 8, "/a").status_code == 200
    assert statuses(call, 2, limited, "POST", None, "/a") == [200, 429]


@pytest.mark.parametrize("view", [page, async_page])
def test_stacked_decorators_count_apart(view: Any) -> None:
    limited = rate_limit("9/1h")(rate_limit("2/1m", key=lambda request: 7)(view))
    twice = rate_limit("9/1h", name="outer")(rate_limit("9/1h")(rate_limit("2/1m")(view)))
    answer = call(limited)
    assert answer["X-RateLimit-Limit"] == "2" and answer["RateLimit"].count("r=") == 2
    assert statuses(call, 3, twice) == [200, 200, 429]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_view_holds_its_slot_until_its_response_ends(is_async: bool) -> None:
    def view(request: Any) -> Any:
        return {"/": HttpResponse, "/stream": StreamingHttpResponse}[request.path](["a"])

    async def async_view(request: Any) -> Any:
        return view(request)

    limited = rate_limit("1 concurrent")(async_view if is_async else view)
    with pytest.raises(KeyError):
        call(limited, path="/broken")
    assert statuses(call, 2, limited) == [200, 200]
    streaming = call(limited, path="/stream")
    assert call(limited).status_code == 429
    streaming.close()
    assert call(limited).status_code == 200


def test_each_class_based_view_has_its_own_quota() -> None:
    class Base(View):  # type: ignore[misc]
        def get(self, request: Any) -> Any:
            return page(request)

    def subclass(name: str, base: Any = Base) -> Any:
        return type(name, (base,), {})

    class AsyncBase(View):  # type: ignore[misc]
        async def get(self, request: Any) -> Any:
            return page(request)

    on_dispatch = method_decorator(rate_limit("1/1h"), name="dispatch")
    bases = [Base, Base, AsyncBase] if hasattr(View, "view_is_async") else [Base, Base]
    for number, base in enumerate(bases):
        in_urls = rate_limit("1/1h")(subclass(f"InUrls{number}", base).as_view())
        decorated = on_dispatch(subclass(f"Decorated{number}", base)).as_view()
        assert statuses(call, 2, in_urls) == statuses(call, 2, decorated) == [200, 429]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"rules": "3/fortnight"}, "fortnight"), ({"key": "ip"}, "address"), ({"cost": -1}, "cost")],
)
def test_a_mistake_is_named_at_import(settings: Any, cause: str) -> None:
    with pytest.raises(ValueError, match=cause):
        rate_limit(**{"rules": "1/1s"} | settings)
