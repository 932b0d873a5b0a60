"""Metrics that are summed over processes."""

import gc
import re
from pathlib import Path

import pytest

import caskit
from private_servers import wait_until
from servers import Memcached
from sites import gunicorn


def decisions(text: str) -> int:
    counts = re.findall(r'^caskit_ratelimit.*result="(?:allowed|refused)"} (\d+)$', text, re.M)
    return sum(map(int, counts))


def test_each_scrape_of_gunicorn_has_the_sum_of_all_workers_past_and_present(
    server: Memcached, tmp_path: Path
) -> None:
    with gunicorn(
        tmp_path,
        "--preload --max-requests 70 limited_site:wsgi",
        4,
        CASKIT_SERVERS=server.address,
        CASKIT_METRICS_FILE=str(tmp_path / "caskit.prom"),
        HITS_AT_IMPORT="1",
    ) as site:
        seen = []
        for _ in range(10):
            assert sum(site.statuses(["/ann"] * 30, 8).values()) == 30
            seen.append(decisions(site.get("/metrics/").body.decode()))
        assert seen == sorted(seen)
        wait_until(lambda: decisions(site.get("/metrics/").body.decode()) >= 301, "all the gains")

        def several_workers_give_the_sum() -> bool:
            scrapes = site.get_all(["/metrics/"] * 40, 8)
            assert {decisions(each.body.decode()) for each in scrapes} == {301}
            return len({each.headers["x-process"] for each in scrapes}) > 1

        wait_until(several_workers_give_the_sum, "a second worker")
        assert "Autorestarting" in site.log.read_text()


def test_one_client_has_the_same_metrics_with_a_file(server: Memcached, tmp_path: Path) -> None:
    client = caskit.Client(server.address, metrics_file=tmp_path / "m")
    for name in 'a "b" \\ 1', "é\u2028\r\n# HELP":
        caskit.RateLimiter(client, name, "1/1h").hit("ann")
        summed = client.metrics()
    own = caskit._errors.run("client_metrics", client._handle)
    assert sorted(re.sub(r"(\.\d*?)0+$", r"\1", summed, flags=re.M).split("\n")) == sorted(
        own.split("\n")
    )


def test_a_client_that_is_dropped_adds_its_last_counts(server: Memcached, tmp_path: Path) -> None:
    reader = caskit.Client(server.address, metrics_file=tmp_path / "m")
    dropped = caskit.Client(server.address, metrics_file=tmp_path / "m")
    caskit.RateLimiter(dropped, "api", "1/1h").hit("ann")
    del dropped
    gc.collect()
    wait_until(lambda: decisions(reader.metrics()) == 1, "the count")


def test_a_file_that_cannot_serve_is_named_and_left_alone(tmp_path: Path) -> None:
    with pytest.raises(caskit.FileError, match="no directory"):
        caskit.Client(metrics_file=tmp_path / "missing/m")
    (tmp_path / "notes").write_text("mine\n")
    with pytest.raises(caskit.FileError, match=r"notes.*something else"):
        caskit.Client(metrics_file=tmp_path / "notes").metrics()
    assert (tmp_path / "notes").read_text() == "mine\n"
