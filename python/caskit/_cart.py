"""Shopping carts."""

import math
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Literal

from ._cart_types import (
    Cart,
    CartChange,
    CartLine,
    CartResult,
    CartSummary,
    Change,
    cart_from,
    change,
    change_from,
    result_from,
)
from ._client import Client
from ._convert import NO_END, Duration, Name, batch, choice, optional_milliseconds, positive
from ._errors import run
from ._forms import Blocking, Call
from ._structure import Structure

Version = CartSummary | tuple[int, int]

_POLICIES = {"sum": 0, "max": 1, "keep": 2, "replace": 3}


def _lifetime_ms(lifetime: Duration | None) -> int:
    endless = lifetime in (math.inf, timedelta.max)
    return NO_END if endless else optional_milliseconds(lifetime, "lifetime")


def _expected(given: Version) -> tuple[int, int]:
    pair = (given.incarnation, given.version) if isinstance(given, CartSummary) else given
    if not isinstance(pair, tuple) or len(pair) != 2 or None in pair:
        raise TypeError("if_version must be a Cart, a CartResult or (incarnation, version)")
    return positive(pair[0], "if_version's incarnation"), positive(pair[1], "if_version's version")


def _request(
    operation_id: Name | None,
    if_version: Version | None,
    lifetime: Duration | None = None,
    *,
    if_absent: bool = False,
    with_lines: bool = False,
) -> dict[str, object]:
    incarnation, version = (0, 0) if if_version is None else _expected(if_version)
    return {
        "operation_id": operation_id,
        "expected_incarnation": incarnation,
        "expected_version": version,
        "lifetime_ms": _lifetime_ms(lifetime),
        "if_absent": bool(if_absent),
        "with_lines": bool(with_lines),
    }


def _with_quantity(quantity: int) -> int:
    """In a change, None would stand for 1."""
    if quantity is None:
        raise TypeError("quantity must not be None")
    return quantity


def _addition(line: CartLine) -> Change:
    if not isinstance(line, CartLine):
        raise TypeError(f"each line must be a caskit.CartLine, not {type(line).__name__}")
    quantity = _with_quantity(line.quantity)
    return change("add", line.sku, quantity, line.unit_price, line.attributes)


class CartsBase(Structure):
    def __init__(
        self, client: Client, family: str = "default", *, lifetime: Duration | None = None
    ) -> None:
        """Makes no round trip.

        Args:
            family: Families of different names share nothing.
            lifetime: How long a new cart lasts after each change. Default 14 days; math.inf has
                no end.
        """
        super().__init__(client)
        options = {"lifetime_ms": _lifetime_ms(lifetime)}
        self._handle = run("cart_open", client._handle, family, options)

    async def _change(self, operation: str, *arguments: object) -> CartResult:
        return result_from(await self._call(operation, self._handle, *arguments))

    async def _apply(
        self, cart: Name, changes: Iterable[Change], request: dict[str, object]
    ) -> CartResult:
        return await self._change("cart_apply", cart, tuple(changes), request)

    @Call
    async def read(self, cart: Name) -> Cart:
        """The cart and its lines. A missing cart raises NotFoundError, and is never empty."""
        return cart_from(await self._call("cart_read", self._handle, cart))

    @Call
    async def apply(
        self,
        cart: Name,
        changes: Iterable[CartChange],
        *,
        operation_id: Name | None = None,
        if_version: Version | None = None,
        if_absent: bool = False,
        lifetime: Duration | None = None,
        with_lines: bool = False,
    ) -> CartResult:
        """Makes the changes in order, all or none. It creates the cart if they put a line in it.

        Args:
            operation_id: A call with one applies once, however often it is sent.
            if_version: Apply only if the cart is still as in this Cart or CartResult, or at this
                (incarnation, version).
            if_absent: Apply only if there is no such cart.
            lifetime: The cart's lifetime from this change on.
            with_lines: Give `lines` in the result.
        """
        request = _request(
            operation_id, if_version, lifetime, if_absent=if_absent, with_lines=with_lines
        )
        return await self._apply(cart, map(change_from, batch(changes, "changes")), request)

    @Call
    async def create(
        self,
        cart: Name,
        lines: Iterable[CartLine] = (),
        *,
        operation_id: Name | None = None,
        lifetime: Duration | None = None,
    ) -> CartResult:
        """Makes the cart unless it exists, and gives its lines in either case.

        Of racing calls, such as restores from a database, only one is APPLIED.
        """
        changes = [_addition(line) for line in batch(lines, "lines")] or [change("clear")]
        request = _request(operation_id, None, lifetime, if_absent=True, with_lines=True)
        return await self._apply(cart, changes, request)

    @Call
    async def add(
        self,
        cart: Name,
        sku: Name,
        quantity: int = 1,
        *,
        unit_price: int | None = None,
        attributes: Name | None = None,
        operation_id: Name | None = None,
        if_version: Version | None = None,
        if_absent: bool = False,
    ) -> CartResult:
        """Adds to a line's quantity. The price is in minor units, such as cents.

        If `attributes` are given and are not the line's, the outcome is ATTRIBUTES_DIFFER.
        """
        step = change("add", sku, _with_quantity(quantity), unit_price, attributes)
        request = _request(operation_id, if_version, if_absent=if_absent)
        return await self._apply(cart, [step], request)

    @Call
    async def update(
        self,
        cart: Name,
        sku: Name,
        *,
        quantity: int | None = None,
        unit_price: int | None = None,
        attributes: Name | None = None,
        operation_id: Name | None = None,
        if_version: Version | None = None,
    ) -> CartResult:
        """Changes only what is given, of a line that exists. A quantity of 0 removes the line."""
        step = change("update", sku, quantity, unit_price, attributes)
        return await self._apply(cart, [step], _request(operation_id, if_version))

    @Call
    async def reprice(
        self,
        cart: Name,
        prices: Mapping[str, int] | Mapping[bytes, int],
        *,
        operation_id: Name | None = None,
        if_version: Version | None = None,
    ) -> CartResult:
        """Sets unit prices by SKU in one step, and passes over a SKU that the cart lacks."""
        if not isinstance(prices, Mapping):
            raise TypeError(f"prices must be a mapping such as a dict, not {type(prices).__name__}")
        changes = [change("reprice", sku, unit_price=price) for sku, price in prices.items()]
        return await self._apply(cart, changes, _request(operation_id, if_version))

    @Call
    async def set(
        self,
        cart: Name,
        sku: Name,
        quantity: int,
        *,
        unit_price: int | None = None,
        attributes: Name | None = None,
        operation_id: Name | None = None,
        if_version: Version | None = None,
    ) -> CartResult:
        """Sets a line's quantity; 0 removes the line. Unlike `update`, it makes a missing one."""
        step = change("set", sku, _with_quantity(quantity), unit_price, attributes)
        return await self._apply(cart, [step], _request(operation_id, if_version))

    @Call
    async def remove(
        self,
        cart: Name,
        sku: Name,
        *,
        operation_id: Name | None = None,
        if_version: Version | None = None,
    ) -> CartResult:
        """Removes a line, if it is there."""
        step = change("remove", sku)
        return await self._apply(cart, [step], _request(operation_id, if_version))

    @Call
    async def clear(
        self, cart: Name, *, operation_id: Name | None = None, if_version: Version | None = None
    ) -> CartResult:
        """Removes every line."""
        step = change("clear")
        return await self._apply(cart, [step], _request(operation_id, if_version))

    @Call
    async def checkout(
        self,
        cart: Name,
        *,
        operation_id: Name | None = None,
        if_version: Version | None = None,
        lapse: Duration | None = None,
    ) -> CartResult:
        """Freezes the cart, and gives its lines. Of racing checkouts only one is `done`.

        Args:
            lapse: The cart opens again after this time, unless the checkout is completed first.
        """
        request = _request(operation_id, if_version, with_lines=True)
        request["lapse_ms"] = optional_milliseconds(lapse, "lapse")
        return await self._change("cart_checkout", cart, request)

    @Call
    async def complete(self, cart: Name, checkout_id: Name) -> CartResult:
        """Ends the cart, but only while the checkout with that operation ID is in force.

        It is safe to repeat. If the result is false, the order must not be placed.
        """
        return await self._change("cart_complete", cart, checkout_id)

    @Call
    async def reopen(
        self, cart: Name, *, operation_id: Name | None = None, if_version: Version | None = None
    ) -> CartResult:
        """Undoes a checkout, if there is one."""
        return await self._change("cart_reopen", cart, _request(operation_id, if_version))

    @Call
    async def delete(
        self, cart: Name, *, operation_id: Name | None = None, if_version: Version | None = None
    ) -> CartResult:
        """Ends the cart, checked out or not."""
        return await self._change("cart_delete", cart, _request(operation_id, if_version))

    @Call
    async def merge(
        self,
        source: Name,
        into: Name,
        *,
        on_conflict: Literal["sum", "max", "keep", "replace"] = "sum",
        into_existing: bool = False,
        operation_id: Name | None = None,
        if_version: Version | None = None,
        lifetime: Duration | None = None,
        with_lines: bool = False,
    ) -> CartResult:
        """Moves the lines of `source` to `into`, and ends `source`. It is safe to repeat.

        For a line that both have, `on_conflict` sums the quantities, takes their max, keeps the
        line of `into`, or replaces it. The first two refuse the merge if the lines' attributes
        differ. A missing `into` is created, unless `into_existing` is set.

        `if_version` concerns `source`. The lifetime and the result concern `into`.
        """
        request = _request(operation_id, if_version, lifetime, with_lines=with_lines)
        request["on_conflict"] = choice(on_conflict, _POLICIES, "on_conflict")
        request["into_existing"] = bool(into_existing)
        return await self._change("cart_merge", source, into, request)


class Carts(Blocking, CartsBase):
    """A family of carts. Each call is atomic, and none is lost to a concurrent one.

    A change that the cart refuses, as after a checkout, returns a result that is false.
    """
