import time
from typing import Any

import pytest

import caskit
from caskit import DELETE, KEEP, Client, Value, Write
from servers import Memcached


def test_write_keep_and_delete(form: Any, client: Client) -> None:
    seats = form.Values(client, "seats")
    assert seats.get("1A").data is None
    assert seats.update("1A", lambda _: "").data == seats.get("1A").data == b""
    written = seats.update("1A", lambda seat: seat.data + b"ann")
    kept = seats.update("1A", lambda _: KEEP)
    assert abs(kept.now.timestamp() - time.time()) < 60
    assert (kept.data, kept.version) == (b"ann", written.version)
    assert seats.update("1A", lambda _: DELETE).data is seats.get("1A").data is None


def test_lifetimes(form: Any, client: Client) -> None:
    seats = form.Values(client, lifetime=0.01)
    seats.update_many(["a", "b"], lambda seat: "x" if seat.name == "a" else Write("y", None))
    time.sleep(0.03)
    assert [seats.get("a").data, seats.get("b").data] == [None, b"y"]


def test_the_function_runs_again_after_a_conflict(form: Any, client: Client) -> None:
    rival = caskit.Values(client)
    seen = []

    def append(value: Value) -> bytes:
        seen.append(value.data)
        if len(seen) == 1:
            rival.update("a", lambda _: "rival,")
        return (value.data or b"") + b"mine"

    assert form.Values(client).update("a", append).data == b"rival,mine"
    assert seen == [None, b"rival,"]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda _: 1 / 0, ZeroDivisionError),
        (lambda _: None, TypeError),
        (lambda _: Write("a", -1), ValueError),
        (lambda _: bytes(1_000_001), caskit.OverLimitError),
    ],
)
def test_a_failing_function_writes_nothing(
    form: Any, client: Client, function: Any, expected: type[Exception]
) -> None:
    values = form.Values(client)
    with pytest.raises(expected):
        values.update("a", function)
    with pytest.raises(expected):
        values.update_many(["a", "b"], lambda value: function(value) if value.name == "a" else "b")
    assert [values.get("a").data, values.get("b").data] == [None, b"b"]


def test_a_batch_says_which_names_failed(form: Any, client: Client, server: Memcached) -> None:
    values = form.Values(client, "seats")
    server.ask("set ck::value:seats:b 0 0 3\r\nodd")
    with pytest.raises(caskit.CorruptValueError) as raised:
        values.update_many(["a", "b"], lambda _: "x")
    assert [type(each) for each in raised.value.partial] == [type(None), caskit.CorruptValueError]
