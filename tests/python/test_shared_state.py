"""Python, C programs and the command see the same state. They come from `./run build`."""

import os
import subprocess
from pathlib import Path

import caskit
from caskit import Answer, CartOutcome, Client
from servers import ROOT

BUILD = ROOT / os.environ.get("CASKIT_BUILD_DIR", "build")


def output_of(*arguments: str | Path) -> list[str]:
    return subprocess.run(arguments, stdout=subprocess.PIPE, text=True).stdout.split()


def in_c(example: str, client: Client) -> list[str]:
    return output_of(BUILD / f"examples/minimal_{example}", *client.servers)


def command(words: str, client: Client) -> list[str]:
    noun, verb, *rest = words.split()
    return output_of(BUILD / "tools/caskit", noun, verb, "--servers", *client.servers, *rest)


def test_limiter(client: Client) -> None:
    api = caskit.RateLimiter(client, "api", "100/1m")
    assert api.hit("user42", 2) and api.hit("user42")
    assert in_c("ratelimit", client) == ["allowed"]
    assert command("limit hit api user42 --rule 100/1m", client)[:2] == ["allowed", "95"]
    assert api.hit("user42", 95).remaining == 0
    assert in_c("ratelimit", client) == ["refused"]


def test_bloom_filter(client: Client) -> None:
    emails = caskit.BloomFilter(client, "emails", capacity=100000, error_rate=0.001)
    assert emails.add_many(["user42@example.org", "é"]) == [Answer.NEW] * 2
    assert in_c("bloom", client) == ["seen"]
    assert command("bloom add emails é other", client) == ["seen", "new"]
    assert "other" in emails


def test_counter(client: Client) -> None:
    likes = caskit.Counters(client, "likes")
    likes.add("post42", 40)
    assert in_c("shardcounter", client) == ["likes:", "41"]
    command("counter add post42 --family likes", client)
    assert "42" in command("counter get post42 --family likes", client)
    assert likes.get("post42").total == 42


def test_lock(client: Client) -> None:
    lock = caskit.Lock(client, "backup", family="jobs", label="from-python")
    token = int(in_c("lock", client)[3])
    assert lock.inspect().fence == token
    with lock as lease:
        assert lease.fence > token
        assert {"from-python", str(lease.fence)} <= set(
            command("lock show backup --family jobs", client)
        )
        assert in_c("lock", client) == ["busy"]


def test_ids(client: Client, tmp_path: Path) -> None:
    events = caskit.IdGenerator(client, "events")
    first = events.next()
    assert first < int(in_c("idgen", client)[0]) < int(command("id next events", client)[0])
    assert command("id next events --bits 53", client) == []
    assert caskit.IdGenerator(client, "orders", state_file=tmp_path / "ids").next() == 1
    assert command(f"id next orders --state-file {tmp_path}/ids", client) == ["2"]


def test_cart(client: Client) -> None:
    carts = caskit.Carts(client)
    assert in_c("cart", client) == ["applied;", "total", "900"]
    again = carts.add("user42", "tea", 2, unit_price=450, operation_id="click-17")
    assert again.outcome is CartOutcome.REPEATED
    carts.add("user42", "tea")
    assert command("cart show user42", client)[:3] == ["tea", "3", "450"]
    command("cart checkout user42", client)
    assert carts.read("user42").checked_out


def test_update_loop(client: Client) -> None:
    seats = caskit.Values(client, "seats")
    assert in_c("update", client) == ["yours"]
    assert seats.get("12A").data == b"user42"
    seats.update("12A", lambda _: caskit.DELETE)
    assert in_c("update", client) == ["yours"]
