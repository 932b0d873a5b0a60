"""What carts hold, the changes to them, and what comes of those."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from typing import Any, Literal

from ._convert import Name, choice
from ._errors import run

_ACTIONS = {"add": 1, "set": 2, "remove": 3, "clear": 4, "update": 5, "reprice": 6}


@dataclass(frozen=True, slots=True)
class CartChange:
    """One step of `Carts.apply`. What is None stays as the line has it.

    For "add" and "set", a quantity of None is 1. An "update" of a missing line refuses the whole
    call, and a "reprice" of one does nothing.
    """

    action: Literal["add", "set", "remove", "clear", "update", "reprice"]
    sku: Name = ""
    quantity: int | None = None
    unit_price: int | None = None
    attributes: Name | None = None


@dataclass(frozen=True, slots=True)
class CartLine:
    """One SKU in a cart. The price is in minor units, such as cents."""

    sku: str
    quantity: int
    unit_price: int
    attributes: bytes = b""


@dataclass(frozen=True, slots=True)
class CartSummary:
    """A cart without its lines."""

    version: int
    """Rises by 1 with each applied call, and with a lapse."""
    incarnation: int
    """0 if the cart has been deleted, or merged into another."""
    checked_out: bool
    line_count: int
    total_quantity: int
    total_price: int
    expires_at: datetime | None
    lapses_at: datetime | None
    """When the checkout that is in force lapses, if it does."""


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
    """This checkout won, but has lapsed or been undone."""
    ID_REUSED = 7
    """The operation ID was used for a different change."""
    NO_SUCH_LINE = 8
    EXISTS = 9
    COMPLETED = 10
    """This checkout won, and has been completed."""
    NO_SUCH_CHECKOUT = 11
    """It never won, or the cart has forgotten its ID."""
    NO_TARGET = 12
    """For a merge with `into_existing`."""
    ATTRIBUTES_DIFFER = 13
    """An add or a merge met its SKU with other attributes."""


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


Change = dict[str, object]
"""A change as C takes it."""


def change(
    action: str,
    sku: Name = "",
    quantity: int | None = None,
    unit_price: int | None = None,
    attributes: Name | None = None,
) -> Change:
    """It takes the fields of a CartChange, which would take longer to make than all the rest."""
    if sku is None:
        raise TypeError("sku must not be None")
    return {
        "action": choice(action, _ACTIONS, "action"),
        "sku": sku,
        "quantity": 1 if quantity is None and action != "update" else quantity,
        "sets_quantity": quantity is not None,
        "unit_price": unit_price,
        "sets_price": unit_price is not None,
        "attributes": attributes,
    }


def change_from(given: CartChange) -> Change:
    if not isinstance(given, CartChange):
        raise TypeError(f"each change must be a caskit.CartChange, not {type(given).__name__}")
    return change(given.action, given.sku, given.quantity, given.unit_price, given.attributes)


def _lines(fields: dict[str, Any]) -> tuple[CartLine, ...]:
    return tuple(run("cart_lines", CartLine, fields["lines"], fields["line_count"]))


def cart_from(fields: dict[str, Any]) -> Cart:
    del fields["outcome"], fields["done"]
    fields["lines"] = _lines(fields)
    return Cart(**fields)


def result_from(fields: dict[str, Any]) -> CartResult:
    fields["outcome"] = CartOutcome(fields["outcome"])
    fields["lines"] = None if fields["lines"] is None else _lines(fields)
    return CartResult(**fields)
