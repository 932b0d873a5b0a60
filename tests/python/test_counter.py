from datetime import datetime, timedelta, timezone
from typing import Any

import pytest

import caskit
from caskit import Client, Flushed
from servers import Memcached


def test_adds_reads_and_merges(form: Any, client: Client) -> None:
    likes = form.Counters(client, "likes", lifetime=timedelta(hours=1))
    likes.add("a")
    likes.add("a", -5)
    likes.grow("a", 4)
    total = likes.get("a")
    assert (total.total, total.shards, total.lost) == (-4, 4, False)
    assert (
        timedelta(minutes=59) < total.expires_at - datetime.now(timezone.utc) < timedelta(hours=2)
    )
    assert likes.get_many(["none", "a"]) == [None, total]
    assert [likes.merge("a").n, likes.merge_many(["a"])[0].n] == [1, 2]
    likes.add("a", 10)
    assert likes.get_merged(["a"])[0].total == -4
    with pytest.raises(caskit.NotFoundError):
        likes.get("none")


def test_buffered_adds_arrive_at_a_flush_or_when_collected(form: Any, client: Client) -> None:
    likes = form.Counters(client, buffer_age=600)
    likes.add_buffered("a", 2)
    assert likes.get_many(["a"]) == [None]
    assert likes.flush() == Flushed(sent=1, kept=0, unknown=0)
    likes.add_buffered("a", 3)
    del likes
    assert form.Counters(client).get("a").total == 5


def test_a_loss_raises_until_a_restore(form: Any, client: Client, server: Memcached) -> None:
    likes = form.Counters(client)
    likes.add("a", 7)
    merged = likes.merge("a")
    server.delete(max(server.keys(), key=len))
    with pytest.raises(caskit.StateLostError) as raised:
        likes.get("a")
    assert (raised.value.partial.total, raised.value.partial.lost_shard) == (7, True)
    with pytest.raises(caskit.StateLostError) as raised:
        likes.get_many(["a", "none"])
    assert raised.value.partial[0].lost and raised.value.partial[1] is None
    likes.restore("a", merged.total, epoch=1, incarnation=merged.incarnation)
    assert likes.get("a").total == 7
    assert likes.restore("a", 9, epoch=2).epoch == 2
    assert likes.get("a").total == 9


def test_a_failed_read_is_not_a_missing_counter(client: Client, server: Memcached) -> None:
    server.kill()
    with pytest.raises(caskit.UnavailableError) as raised:
        caskit.Counters(client).get_many(["a"])
    assert isinstance(raised.value.partial[0], caskit.UnavailableError)


def test_a_lost_reply_is_an_unknown_outcome(form: Any, server: Memcached) -> None:
    likes = form.Counters(Client(server.address, timeout=0.5))
    likes.add("a")
    with server.paused(), pytest.raises(caskit.OutcomeUnknownError) as raised:
        likes.add("a")
    assert not isinstance(raised.value, caskit.UnavailableError)


def test_a_counter_stays_touched_until_its_total_is_taken(form: Any, client: Client) -> None:
    likes = form.Counters(client, max_touched=10)
    likes.add("é", 3)
    with pytest.raises(ZeroDivisionError):
        likes.merge_touched(lambda *_: 1 / 0)
    stored: list[tuple[str, int]] = []
    for _ in range(2):
        likes.merge_touched(lambda name, total: stored.append((name, total.total)))
    assert stored == [("é", 3)]
