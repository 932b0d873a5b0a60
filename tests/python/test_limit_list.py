from datetime import timedelta
from pathlib import Path
from typing import Any

import pytest

import caskit
from caskit import Client, Usage
from servers import Memcached


def test_it_lists_the_heaviest_and_the_refused(form: Any, client: Client) -> None:
    limiter = form.RateLimiter(client, "api", "5/1h")
    long_name = "é\udcff" * 100
    limiter.hit("ann", 5)
    limiter.hit(long_name, 70, rules="100/1d")
    limiter.block("eve", 3600)
    first, second = limiter.list_subjects(2)
    assert first == Usage(long_name, 70, 100, timedelta(days=1), timedelta(0), False, False)
    assert (first.refused, second.subject, second.refused) == (False, "ann", True)
    refused = limiter.list_subjects(refused=True)
    assert [(each.subject, each.blocked) for each in refused] == [("ann", False), ("eve", True)]
    with pytest.raises(ValueError, match="top"):
        limiter.list_subjects(0)


def test_a_server_with_no_key_dump_says_so(form: Any, tmp_path: Path) -> None:
    server = Memcached(tmp_path, "-X")
    try:
        with pytest.raises(caskit.MismatchError, match="metadump"):
            form.RateLimiter(Client(server.address), "api").list_subjects()
    finally:
        server.kill()
