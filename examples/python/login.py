"""A limit on logins that parallel guesses cannot pass."""

from collections.abc import Callable

import caskit

client = caskit.Client()
accounts = caskit.RateLimiter(client, "login-accounts", "5/15m")
addresses = caskit.RateLimiter(client, "login-addresses", "20/15m ban 1h")


def log_in(name: str, address: str, password_is_right: Callable[[], bool]) -> bool:
    # The attempt counts first. Counting failures would let all guesses that race get through.
    parts = [
        caskit.Part(accounts, name.strip().casefold(), ticket=True),
        caskit.Part(addresses, caskit.address_subject(address), ticket=True),
    ]
    decision = caskit.hit_all(parts)
    if not decision:
        raise caskit.RefusedError(decision)
    if not password_is_right():
        return False
    # A success gives back only itself. A reset would also forgive a stranger's guesses.
    accounts.settle(parts[0].subject, decision.tickets[0], 0)
    addresses.settle(parts[1].subject, decision.tickets[1], 0)
    return True
