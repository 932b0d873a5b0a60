from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import pytest

from caskit import Client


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
