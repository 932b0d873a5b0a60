import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest

import caskit
import caskit.asyncio
from caskit import Answer, Client
from servers import Memcached


def test_it_answers_singly_and_in_batches(form: Any, client: Client) -> None:
    seen = form.BloomFilter(client, "seen", capacity=1000, error_rate=1e-6)
    assert [seen.add("é"), seen.add("é".encode())] == [Answer.NEW, Answer.SEEN]
    assert [seen.check("é"), seen.check("e")] == [Answer.PRESENT, Answer.ABSENT]
    assert seen.contains("é") and not seen.contains("e")
    added = seen.add_many(item for item in ("a", b"\0\xff", bytearray(b"a")))
    assert [bool(answer) for answer in added] == [True, True, False]
    assert seen.check_many(["\0\udcff", "b"]) == [Answer.PRESENT, Answer.ABSENT]
    assert seen.check_many([]) == []
    info = seen.info()
    assert (info.kind, info.capacity, info.window, info.lost_pages) == ("growing", 1000, None, 0)
    assert 0 < info.bytes <= seen.size and not seen.over_full


def test_only_settings_create_a_filter(form: Any, client: Client) -> None:
    with pytest.raises(caskit.NotFoundError):
        form.BloomFilter(client, "seen").check("a")
    form.BloomFilter(client, "seen", capacity=10, error_rate=0.1, window=timedelta(days=1)).open()
    info = form.BloomFilter(client, "seen").info()
    assert (info.kind, info.window) == ("windowed", timedelta(days=1))
    with pytest.raises(caskit.MismatchError):
        form.BloomFilter(client, "seen", capacity=99, error_rate=0.1).add("a")


def test_an_over_full_filter_raises(form: Any, client: Client) -> None:
    seen = form.BloomFilter(client, "seen", capacity=100, error_rate=1e-9, kind="fixed")
    with pytest.raises(caskit.OverLimitError, match="over-full"):
        for number in range(1000):
            assert seen.add(str(number)) is Answer.NEW
    assert seen.over_full and seen.check(str(number)) is Answer.ABSENT
    with pytest.raises(caskit.OverLimitError) as raised:
        seen.add_many(["a", "b"])
    assert raised.value.partial == [Answer.UNKNOWN] * 2
    assert form.BloomFilter(client, "seen", allow_over_full=True).add("a") is Answer.NEW


def test_it_tells_of_its_creation_and_its_false_positives(form: Any, client: Client) -> None:
    first, second = (
        form.BloomFilter(client, "seen", capacity=2000, error_rate=0.1) for _ in range(2)
    )
    assert not first.created and first.false_seen == 0
    wrong = first.add_many(map(str, range(20000))).count(Answer.SEEN)
    assert first.false_seen == pytest.approx(wrong, rel=0.2)
    second.open()
    assert first.created and not second.created


def test_save_drop_and_load(form: Any, client: Client, tmp_path: Path) -> None:
    seen = form.BloomFilter(client, "seen", capacity=1000, error_rate=0.001, kind="fixed")
    seen.add("a")
    seen.save(tmp_path / "seen")
    with pytest.raises(OSError, match="missing"):
        seen.save(tmp_path / "missing" / "seen")
    seen.drop()
    with pytest.raises(caskit.NotFoundError):
        seen.check("a")
    seen.load(tmp_path / "seen")
    assert seen.check("a") is Answer.PRESENT


def test_unknown_cannot_pass_for_no(client: Client, server: Memcached) -> None:
    seen = caskit.BloomFilter(client, "seen", capacity=100000, error_rate=0.01, kind="fixed")
    items = [str(number) for number in range(1000)]
    seen.add_many(items)
    assert items[0] in seen
    server.delete(max(server.keys(), key=len))
    answers = seen.check_many(items)
    assert set(answers) == {Answer.PRESENT, Answer.UNKNOWN}
    lost = items[answers.index(Answer.UNKNOWN)]
    accidents: list[Callable[[], bool]] = [
        lambda: lost in seen,
        lambda: lost not in seen,
        lambda: not seen.check(lost),
        lambda: all(answers),
    ]
    for accident in accidents:
        with pytest.raises(caskit.StateLostError):
            accident()


def test_a_failed_batch_keeps_its_answers(form: Any, client: Client, server: Memcached) -> None:
    seen = form.BloomFilter(client, "seen", capacity=1000, error_rate=0.01)
    seen.open()
    server.kill()
    with pytest.raises(caskit.UnavailableError) as raised:
        seen.check_many(["a", "b"])
    assert raised.value.partial == [Answer.UNKNOWN] * 2


ITEMS = [str(number) for number in range(25000)]


def filter_with_a_lost_page(form: Any, client: Client, server: Memcached) -> Any:
    seen = form.BloomFilter(client, "seen", capacity=len(ITEMS), error_rate=1e-9, large_pages=True)
    seen.add_many(ITEMS)
    server.delete(max(server.keys(), key=len))
    return seen


def test_a_repair_heals_a_lost_page(form: Any, client: Client, server: Memcached) -> None:
    seen = filter_with_a_lost_page(form, client, server)
    keys_before = len(server.keys())

    def read_items() -> Iterator[str]:
        assert len(server.keys()) == keys_before + 1, "the stand-in must come before the items"
        yield from ITEMS

    steps: list[int] = []
    report = seen.repair(read_items(), progress=steps.append)
    pages = seen.info().pages
    assert report == caskit.RepairReport(len(ITEMS), pages, 1, 0, pages - 1, 1)
    assert steps == [10000, 20000, 25000]
    assert set(seen.check_many(ITEMS)) == {Answer.PRESENT}
    assert set(seen.check_many("x" + item for item in ITEMS)) == {Answer.ABSENT}


def test_a_source_that_fails_or_falls_short_heals_nothing(
    form: Any, client: Client, server: Memcached
) -> None:
    seen = filter_with_a_lost_page(form, client, server)

    def break_off() -> Iterator[str]:
        yield from ITEMS
        raise ConnectionError("the database went away")

    with pytest.raises(ConnectionError):
        seen.repair(break_off(), force=True, memory_bytes=1000)
    with pytest.raises(TypeError):
        seen.repair([*ITEMS, 7], force=True)
    with pytest.raises(TypeError, match="iterable"):
        seen.repair("items", force=True)
    assert seen.info().lost_pages == 1
    server.delete(max(server.keys(), key=len))
    with pytest.raises(caskit.StateLostError, match="too few items") as raised:
        seen.repair(ITEMS[:1000])
    assert raised.value.partial.lost_pages == seen.info().lost_pages > 0
    report = seen.repair(ITEMS[:1000], force=True)
    assert (report.lost_pages, report.checked_pages, report.max_unnoticed) == (0, 0, None)


def test_only_a_stated_number_of_items_may_be_missing(
    form: Any, client: Client, server: Memcached
) -> None:
    seen = filter_with_a_lost_page(form, client, server)
    with pytest.raises(caskit.StateLostError, match="max_missing"):
        seen.repair(ITEMS[10:])
    with pytest.raises(ValueError):
        seen.repair(ITEMS, max_missing=-1)
    assert seen.repair(ITEMS[10:], max_missing=20).healed_pages == 1


def test_a_repair_takes_an_async_iterable(client: Client, server: Memcached) -> None:
    filter_with_a_lost_page(caskit, client, server)

    async def read_items() -> AsyncIterator[str]:
        for item in ITEMS:
            yield item
        await asyncio.sleep(0)

    report = asyncio.run(caskit.asyncio.BloomFilter(client, "seen").repair(read_items()))
    assert (report.items, report.healed_pages) == (len(ITEMS), 1)


def test_a_union_takes_a_filter_of_the_same_settings(client: Client) -> None:
    into, source, other = (
        caskit.BloomFilter(client, name, capacity=capacity, error_rate=1e-6)
        for name, capacity in (("into", 100), ("source", 100), ("other", 200))
    )
    into.add("a")
    source.add("b")
    assert into.union(source).estimated_items == 2
    assert into.check_many(["a", "b", "c"]) == [Answer.PRESENT, Answer.PRESENT, Answer.ABSENT]
    with pytest.raises(caskit.MismatchError, match="capacity is 200, not 100"):
        into.union(other)

    awaited = caskit.asyncio.BloomFilter(client, "source")
    with pytest.raises(TypeError, match="same form"):
        into.union(awaited)
    info = asyncio.run(awaited.union(caskit.asyncio.BloomFilter(client, "into")))
    assert info.estimated_items == 2 and "a" in source
