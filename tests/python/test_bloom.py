from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest

import caskit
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
