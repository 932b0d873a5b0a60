"""Clusters whose records say `localhost`, reached through one member as `127.0.0.1`."""

import asyncio
import os
import signal
import socket
import threading
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest
from limits.storage import storage_from_string

import caskit
import caskit.asyncio
import caskit.limits
from caskit import Client, ClusterPhase, ClusterProgress
from private_servers import wait_until
from servers import Memcached

NAMES = [f"post{i}" for i in range(40)]


def by_name(*members: Memcached) -> list[str]:
    return [f"localhost:{each.port}" for each in members]


def through(seed: Memcached) -> Client:
    return Client(seed.address, cluster=True, timeout=20)


def totals(counters: Any) -> set[int]:
    return {each.total for each in counters.get_many(NAMES)}


@pytest.fixture(scope="module")
def members(tmp_path_factory: pytest.TempPathFactory) -> Iterator[list[Memcached]]:
    """One cluster for all tests, since each takes 2 s to make. The first server always stays."""
    started = [Memcached(tmp_path_factory.mktemp("member")) for _ in range(2)]
    caskit.Cluster(Client(by_name(*started), timeout=20)).init()
    counters = caskit.Counters(through(started[0]), "standing")
    for name in NAMES:
        counters.add(name, 7)
    yield started
    for each in started:
        each.kill()


def test_one_member_leads_to_the_rest(form: Any, members: list[Memcached]) -> None:
    client = through(members[0])
    assert client.servers == (members[0].address,)
    assert totals(form.Counters(client, "standing")) == {7}
    assert set(client.servers) == {members[0].address, *by_name(*members)}

    info = form.Cluster(client).show()
    assert info.phase is ClusterPhase.STABLE
    assert set(info.servers) == {
        caskit.ClusterServer(name, True, True, None) for name in by_name(*members)
    }


def test_a_slow_look_up_leaves_the_event_loop_running(
    members: list[Memcached], monkeypatch: pytest.MonkeyPatch
) -> None:
    asked, may_answer, real = threading.Event(), threading.Event(), socket.getaddrinfo

    def look_up(*arguments: Any, **keywords: Any) -> Any:
        asked.set()
        assert may_answer.wait(10)
        return real(*arguments, **keywords)

    async def main() -> None:
        counters = caskit.asyncio.Counters(through(members[0]), "standing")
        reading = asyncio.ensure_future(counters.get_many(NAMES))
        while not (asked.is_set() or reading.done()):
            await asyncio.sleep(0.001)
        assert not reading.done()
        may_answer.set()
        assert {each and each.total for each in await reading} == {7}

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    asyncio.run(main())


def test_a_storage_checks_every_member(members: list[Memcached]) -> None:
    uri = f"caskit://{members[0].address}?cluster=true"
    assert storage_from_string(f"{uri}&timeout=20").check()
    with members[1].paused():
        assert not storage_from_string(f"{uri}&timeout=0.2").check()
        servers = caskit.Cluster(Client(members[0].address, timeout=0.5)).show().servers
    problems = {each.name: each.problem for each in servers}
    assert isinstance(problems[by_name(members[1])[0]], caskit.UnavailableError)


def test_a_missing_record_is_an_error_only_if_a_cluster_is_expected(
    form: Any, client: Client, server: Memcached
) -> None:
    form.Counters(client, "likes").add("post")
    with pytest.raises(caskit.UnavailableError, match="cluster"):
        form.Counters(Client(server.address, cluster=True), "likes").add("post")
    with pytest.raises(caskit.NotFoundError):
        form.Cluster(client).show()
    assert storage_from_string(f"caskit://{server.address}?cluster=false").check()
    assert not storage_from_string(f"caskit://{server.address}?cluster=True").check()
    with pytest.raises(ValueError, match="cluster"):
        storage_from_string(f"caskit://{server.address}?cluster=maybe")


def test_a_dry_run_counts_and_bad_input_changes_nothing(
    form: Any, members: list[Memcached], server: Memcached
) -> None:
    cluster = form.Cluster(through(members[0]))
    before, grown = cluster.show(), by_name(*members, server)
    plan = cluster.change(grown, dry_run=True)
    arriving = {each.name: each.arriving_keys for each in plan.loads}
    assert 0 < arriving[grown[-1]] <= sum(arriving.values()) == plan.moved_keys

    cases: list[tuple[object, dict[str, Any], type[Exception], str]] = [
        ([], {}, ValueError, "server"),
        (None, {}, TypeError, "servers"),
        (grown, {"dead": 5}, TypeError, "dead"),
        (grown, {"dry_run": "no"}, TypeError, "dry_run"),
        (grown, {"on_progress": asyncio.sleep}, TypeError, "on_progress"),
        (grown, {"dry_run": True, "on_progress": lambda _: 1 / 0}, ZeroDivisionError, "zero"),
    ]
    for servers, options, kind, cause in cases:
        with pytest.raises(kind, match=cause):
            cluster.change(servers, **options)
    assert cluster.show() == before
    assert server.keys() == []


def test_ctrl_c_stops_a_change_that_can_then_be_aborted(
    members: list[Memcached], server: Memcached
) -> None:
    cluster = caskit.Cluster(through(members[0]))
    watcher = caskit.Cluster(through(members[0]))

    def interrupt_once_announced() -> None:
        wait_until(lambda: watcher.show().phase is not ClusterPhase.STABLE, "the announcement")
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

    thread = threading.Thread(target=interrupt_once_announced)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        cluster.change(by_name(*members, server))
    thread.join()
    assert cluster.show().phase is ClusterPhase.ANNOUNCED
    cluster.abort()
    assert {each.name for each in cluster.show().servers} == set(by_name(*members))
    assert totals(caskit.Counters(through(members[0]), "standing")) == {7}


def test_cancelling_stops_the_thread_of_a_change(
    members: list[Memcached], server: Memcached
) -> None:
    async def main() -> None:
        cluster = caskit.asyncio.Cluster(through(members[0]))
        change: asyncio.Task[Any] = asyncio.create_task(
            cluster.change(by_name(*members, server), on_progress=lambda _: change.cancel())
        )
        with pytest.raises(asyncio.CancelledError):
            await change
        await cluster.abort()

    asyncio.run(main())
    info = caskit.Cluster(through(members[0])).show()
    assert {each.name for each in info.servers} == set(by_name(*members))


def test_clients_and_a_forked_child_follow_a_change_that_drops_a_dead_member(
    tmp_path: Path, server: Memcached, request: pytest.FixtureRequest
) -> None:
    doomed, *newcomers = others = [Memcached(tmp_path) for _ in range(3)]
    for each in others:
        request.addfinalizer(each.kill)
    asyncio.run(caskit.asyncio.Cluster(Client(by_name(server, doomed), timeout=20)).init())
    client = through(server)
    blocking = caskit.Counters(client, "likes")
    awaited = caskit.asyncio.Counters(client, "likes")
    seats = caskit.Values(client, "seats")
    for name in NAMES:
        seats.update(name, lambda _: "taken")
    kept = {key.rpartition(":")[2] for key in server.keys()} & set(NAMES)  # noqa: SIM118
    doomed.kill()
    heard: list[tuple[str, int]] = []

    def note(progress: ClusterProgress) -> None:
        heard.append((progress.step, threading.get_ident()))

    async def main() -> caskit.ClusterChange:
        await caskit.asyncio.Values(client, "seats").get(min(kept))
        cluster = caskit.asyncio.Cluster(through(server))
        change = await cluster.change(by_name(*newcomers), dead=by_name(doomed), on_progress=note)
        # All at once, so that each meets the dead member before any has heard of the change.
        await asyncio.gather(*(awaited.add(name) for name in NAMES))
        return change

    change = asyncio.run(main())
    assert change.moved_keys == len(kept) and change.freeze > timedelta(0)
    assert ("copying", threading.get_ident()) in heard

    if (child := os.fork()) == 0:
        try:
            for name in NAMES:
                blocking.add(name)
            asyncio.run(awaited.get_many(NAMES))
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert totals(blocking) == {2}
    assert {name for name in NAMES if seats.get(name).data == b"taken"} == kept


def test_servers_with_no_dump_change_without_copying_and_are_dissolved(
    tmp_path: Path, request: pytest.FixtureRequest
) -> None:
    first, second = started = [Memcached(tmp_path, "-o", "no_modern") for _ in range(2)]
    for each in started:
        request.addfinalizer(each.kill)
    cluster = caskit.Cluster(Client(by_name(first, second), timeout=20))
    with pytest.warns(RuntimeWarning, match="no_copy"):
        cluster.init()
    with pytest.raises(caskit.MismatchError, match="list its keys"):
        cluster.change(by_name(first))
    assert cluster.change(by_name(first), no_copy=True).epoch == 2

    members = asyncio.run(caskit.asyncio.Cluster(through(first)).dissolve())
    assert [each.name for each in members] == by_name(first)
    with pytest.raises(caskit.NotFoundError):
        caskit.Cluster(through(first)).dissolve()
