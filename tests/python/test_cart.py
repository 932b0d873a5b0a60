import math
from typing import Any

import pytest

import caskit
from caskit import CartChange, CartLine, CartOutcome, Client


def test_lines_and_totals(form: Any, client: Client) -> None:
    carts = form.Carts(client, lifetime=math.inf)
    with pytest.raises(caskit.NotFoundError):
        carts.read("ann")
    assert carts.add("ann", "thé", 2, unit_price=450, attributes=b"\xff").total_price == 900
    carts.add("ann", "thé")
    carts.add("ann", "gift", unit_price=100)
    carts.set("ann", "gift", 4, unit_price=0)
    cart = carts.read("ann")
    assert cart.lines == (CartLine("thé", 3, 450, b"\xff"), CartLine("gift", 4, 0, b""))
    assert (cart.version, cart.total_quantity, cart.expires_at) == (4, 7, None)
    assert carts.remove("ann", "thé").line_count == 1
    assert carts.clear("ann") and carts.read("ann").lines == ()


def test_changes_apply_together_or_not_at_all(form: Any, client: Client) -> None:
    carts = form.Carts(client)
    changes = [CartChange("add", "a"), CartChange("set", "b", 5), CartChange("remove", "a")]
    result = carts.apply("ann", changes, with_lines=True, lifetime=60)
    assert result.lines == (CartLine("b", 5, 0, b""),) and result.expires_at
    with pytest.raises(caskit.OverLimitError):
        carts.apply("ann", [CartChange("clear"), CartChange("add", "c", 4, 2**62)])
    assert carts.read("ann").lines == result.lines


def test_refusals_are_false_and_repeats_are_true(form: Any, client: Client) -> None:
    carts = form.Carts(client)
    first = carts.add("ann", "tea", operation_id="click")
    again = carts.add("ann", "tea", operation_id="click")
    assert again and (again.outcome, again.total_quantity) == (CartOutcome.REPEATED, 1)
    assert carts.add("ann", "tea", if_version=first)
    stale = (first.incarnation, first.version)
    assert carts.checkout("ann", if_version=stale).outcome is CartOutcome.VERSION_DIFFERS
    assert carts.checkout("ann").lines == (CartLine("tea", 2, 0, b""),)
    refused = carts.add("ann", "tea")
    assert not refused and refused.outcome is CartOutcome.CHECKED_OUT
    assert not carts.reopen("ann").checked_out
    assert carts.merge("ann", "bob").total_quantity == 2
    assert carts.delete("bob").incarnation == 0


def test_a_version_of_another_incarnation_does_not_match(form: Any, client: Client) -> None:
    carts = form.Carts(client)
    other = carts.add("bob", "tea")
    assert carts.add("ann", "tea").version == other.version
    assert not carts.add("ann", "tea", if_version=other)
