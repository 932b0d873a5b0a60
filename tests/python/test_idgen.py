from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import pytest

import caskit
from caskit import Client
from servers import Memcached


def test_clock_ids_rise_and_tell_their_time(form: Any, client: Client) -> None:
    ids = form.IdGenerator(client, "events", bits=53, max_skew=0.01)
    taken = [ids.next(), *ids.next_many(1000)]
    assert taken == sorted(set(taken)) and len(taken) == 1001 and taken[-1] < 2**53
    assert abs(ids.time_of(taken[0]) - datetime.now(timezone.utc)) < timedelta(minutes=1)


def test_a_file_gives_small_numbers(form: Any, client: Client, tmp_path: Path) -> None:
    ids = form.IdGenerator(client, "orders", state_file=tmp_path / "orders", start=500)
    assert ids.next_many(3) == [500, 501, 502]


def test_a_function_gives_ranges_and_its_exceptions_arrive(form: Any, client: Client) -> None:
    answers: list[Any] = [70, -1, None]
    counts = []

    def take_range(count: int) -> Any:
        counts.append(count)
        return answers.pop() if len(counts) > 1 else 1 / 0

    ids = form.IdGenerator(client, "orders", take_range=take_range, range_size=20)
    for expected in ZeroDivisionError, TypeError, ValueError:
        with pytest.raises(expected):
            ids.next()
    assert ids.next() == 70 and counts == [20] * 4


def test_an_offset_goes_on_from_ids_that_ran_ahead(form: Any, client: Client) -> None:
    ids = form.IdGenerator(client, "events", max_skew=0.01, max_jump=timedelta(hours=1))
    with pytest.raises(caskit.NotFoundError):
        ids.inspect()
    year = timedelta(days=365)
    ahead = form.IdGenerator(client, "events", max_skew=0.01, clock_offset=year).next()
    with pytest.raises(caskit.MismatchError, match="clock offset"):
        ids.next()
    info = ids.inspect()
    assert (info.bits, info.max_skew) == (63, timedelta(seconds=0.01)) and info.next > ahead
    assert abs(info.ahead - year) < timedelta(minutes=1)

    ids = form.IdGenerator(client, "events", max_skew=0.01, clock_offset=info.ahead)
    taken = ids.next()
    assert taken > ahead
    assert abs(ids.time_of(taken) - datetime.now(timezone.utc)) < timedelta(minutes=1)


def test_spare_ids_outlast_an_outage(
    form: Any, client: Client, server: Memcached, tmp_path: Path
) -> None:
    ids = form.IdGenerator(client, "orders", state_file=tmp_path / "orders", spare_ids=50)
    assert ids.next() == 1
    server.kill()
    assert [ids.next() for _ in range(50)] == list(range(2, 52))
    with pytest.raises(caskit.UnavailableError):
        ids.next()
