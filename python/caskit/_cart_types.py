"""What carts hold, the changes to them, and what comes of those."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import Any, Literal

from ._convert import Name, choice, to_datetime, to_text
from ._errors import run

_ACTIONS = {"add": 1, "set": 2, "remove": 3, "clear": 4}


@dataclass(frozen=True, slots=True)
class CartChange:
    """One step of `Carts.apply`. A price or attributes of None keep what the line has."""

    action: Literal["add", "set", "remove", "clear"]
    sku: Name = ""
    quantity: int = 1
    unit_price: int | None = None
    attributes: Name | None = None


@dataclass(frozen=True, slots=True)
class CartLine:
    """One SKU in a cart. The price is in minor units, such as cents."""

    sku: str
    quantity: int
    unit_price: int
    attributes: bytes


@dataclass(frozen=True, slots=True)
class CartSummary:
    """A cart without its lines."""

    version: int
    """Rises by 1 with each applied call."""
    incarnation: int
    """0 if the cart has been deleted, or merged into another."""
    checked_out: bool
    line_count: int
    total_quantity: int
    total_price: int
    expires_at: datetime | None


@dataclass(frozen=True, slots=True)
class Cart(CartSummary):
    """A cart with its lines, in the order first added."""

    lines: tuple[CartLine, ...]


class CartOutcome(Enum):
    """What came of a change. All but the first two are refusals, which change nothing."""

    APPLIED = 1
    REPEATED = 2
    """An earlier call with this operation ID made this very change."""
    VERSION_DIFFERS = 3
    CHECKED_OUT = 4
    TARGET_CHECKED_OUT = 5
    REOPENED = 6
    """This checkout won, but is no longer in force."""
    ID_REUSED = 7
    """The operation ID was used for a different change."""


@dataclass(frozen=True, slots=True)
class CartResult(CartSummary):
    """The outcome of a change, and the cart as the call left it. It is true if `done`."""

    outcome: CartOutcome
    done: bool
    """Whether the outcome is APPLIED or REPEATED."""
    lines: tuple[CartLine, ...] | None
    """None unless the call was one that gives them."""

    def __bool__(self) -> bool:
        return self.done


def change_fields(change: CartChange) -> dict[str, object]:
    if not isinstance(change, CartChange):
        raise TypeError(f"each change must be a caskit.CartChange, not {type(change).__name__}")
    if change.sku is None or change.quantity is None:
        raise TypeError("sku and quantity must not be None")
    return {
        "action": choice(change.action, _ACTIONS, "action"),
        "sku": change.sku,
        "quantity": change.quantity,
        "unit_price": change.unit_price,
        "sets_price": change.unit_price is not None,
        "attributes": change.attributes,
    }


def _lines(fields: dict[str, Any]) -> tuple[CartLine, ...]:
    return tuple(
        CartLine(to_text(each["sku"]), each["quantity"], each["unit_price"], each["attributes"])
        for each in run("cart_lines", fields["lines"], fields["line_count"])
    )


def _summary(fields: dict[str, Any]) -> dict[str, Any]:
    numbers = ("version", "incarnation", "line_count", "total_quantity", "total_price")
    return {
        **{name: fields[name] for name in numbers},
        "checked_out": bool(fields["checked_out"]),
        "expires_at": to_datetime(fields["expires_at_ms"]) if fields["expires_at_ms"] else None,
    }


def cart_from(fields: dict[str, Any]) -> Cart:
    return Cart(**_summary(fields), lines=_lines(fields))


def result_from(fields: dict[str, Any]) -> CartResult:
    return CartResult(
        **_summary(fields),
        outcome=CartOutcome(fields["outcome"]),
        done=bool(fields["done"]),
        lines=None if fields["lines"] is None else _lines(fields),
    )
