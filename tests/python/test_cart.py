import math
import pickle
import time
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


def test_update_and_reprice_touch_only_lines_that_exist(form: Any, client: Client) -> None:
    carts = form.Carts(client)
    carts.create("ann", [CartLine("tea", 2, 450, b"green"), CartLine("cup", 1, 900)])
    assert carts.update("ann", "tea", quantity=3).total_price == 2250
    assert carts.update("ann", "cup", unit_price=0).total_quantity == 4
    assert carts.reprice("ann", {"tea": 475, "cup": 950, "pot": 1}).version == 4
    assert carts.update("ann", "cup", quantity=0)
    stale = carts.update("ann", "cup", quantity=2)
    assert not stale and stale.outcome is CartOutcome.NO_SUCH_LINE
    assert carts.read("ann").lines == (CartLine("tea", 3, 475, b"green"),)
    with pytest.raises(ValueError, match="gives no"):
        carts.update("ann", "tea")
    with pytest.raises(TypeError, match="mapping"):
        carts.reprice("ann", [("tea", 1)])


def test_create_leaves_a_cart_that_exists(form: Any, client: Client) -> None:
    carts = form.Carts(client)
    saved = (CartLine("tea", 2, 450),)
    assert carts.create("ann", saved).outcome is CartOutcome.APPLIED
    again = carts.create("ann", saved)
    assert not again and (again.outcome, again.lines) == (CartOutcome.EXISTS, saved)
    assert not carts.add("ann", "tea", if_absent=True)
    assert carts.create("bob") and carts.read("bob").lines == ()


@pytest.mark.parametrize(
    "policy, quantity, price", [("sum", 5, 7), ("max", 3, 7), ("keep", 3, 5), ("replace", 2, 7)]
)
def test_merge_policies(form: Any, client: Client, policy: str, quantity: int, price: int) -> None:
    carts = form.Carts(client)
    carts.add("guest", "tea", 2, unit_price=7)
    carts.add("ann", "tea", 3, unit_price=5)
    with pytest.raises(ValueError, match="on_conflict"):
        carts.merge("guest", "ann", on_conflict="min")
    assert carts.merge("guest", "bob", into_existing=True).outcome is CartOutcome.NO_TARGET
    merged = carts.merge("guest", "ann", on_conflict=policy, with_lines=True)
    assert merged.lines == (CartLine("tea", quantity, price),)


def test_one_sku_in_two_sizes_is_refused(form: Any, client: Client) -> None:
    carts = form.Carts(client)
    small, large = CartLine("jacket", 1, 90, b"size=48"), CartLine("jacket", 1, 90, b"size=50")
    assert carts.create("ann", [small]) and carts.create("guest", [large])
    for refused in (
        carts.add("ann", "jacket", attributes="size=50"),
        carts.create("bob", [small, large]),
        carts.merge("guest", "ann"),
        carts.merge("guest", "ann", on_conflict="max"),
    ):
        assert not refused and refused.outcome is CartOutcome.ATTRIBUTES_DIFFER
    assert (carts.read("ann").lines, carts.read("guest").lines) == ((small,), (large,))


def test_a_checkout_is_completed_or_lapses(form: Any, client: Client) -> None:
    carts = form.Carts(client)
    carts.add("ann", "tea")
    assert carts.checkout("ann", operation_id="first", lapse=0.005).lapses_at
    time.sleep(0.02)
    lost = carts.complete("ann", "first")
    assert not lost and (lost.outcome, lost.lapses_at) == (CartOutcome.REOPENED, None)
    assert carts.checkout("ann", operation_id="second", lapse=3600)
    assert carts.complete("ann", "second").outcome is CartOutcome.APPLIED
    assert carts.complete("ann", "second").outcome is CartOutcome.REPEATED
    with pytest.raises(caskit.NotFoundError):
        carts.read("ann")


def test_a_read_makes_its_lines_in_c(client: Client, monkeypatch: pytest.MonkeyPatch) -> None:
    carts = caskit.Carts(client)
    lines = tuple(CartLine(f"\udcffé{number}", number + 1, number, b"\0") for number in range(999))
    carts.create("ann", lines)
    monkeypatch.setattr(CartLine, "__init__", lambda *_: pytest.fail("made in Python"))
    found = carts.read("ann").lines
    assert found == lines == pickle.loads(pickle.dumps(found)) and hash(found) == hash(lines)
