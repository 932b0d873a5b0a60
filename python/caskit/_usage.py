"""Who uses a limiter most, and who is refused."""

import warnings
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from . import _native
from ._channel import Channel, Report
from ._convert import NO_END, positive, to_text, to_timedelta
from ._errors import Outcome, unwrap


@dataclass(frozen=True, slots=True)
class Usage:
    """What one subject has used of the fullest rule of its latest hit."""

    subject: str
    used: int
    limit: int
    """0 also if no rule is known, as for a subject that was only blocked."""
    window: timedelta
    retry_after: timedelta | None
    """Zero unless a hit of cost 1 is refused now. None if no wait can help."""
    blocked: bool
    partial: bool
    """`subject` is only the first 1,024 bytes of the name, or "#" and its hash."""

    @property
    def refused(self) -> bool:
        return self.retry_after != timedelta(0)


def _usage(fields: dict[str, Any]) -> Usage:
    wait_ms = fields.pop("retry_after_ms")
    fields["subject"] = to_text(fields["subject"])
    return Usage(**fields, retry_after=None if wait_ms == NO_END else to_timedelta(wait_ms))


async def list_usage(
    channel: type[Channel], limiter: object, top: int, refused: bool
) -> list[Usage]:
    """It may take seconds, so it stays off the connections that hits share."""
    options = {"top": positive(top, "top"), "only_refused": int(bool(refused))}
    rows: list[dict[str, Any]] = []

    def work(report: Report) -> Outcome:
        return _native.run_without_gil("ratelimit_list", (limiter, options, report, rows))

    if unreadable := unwrap(await channel.run_long(work, lambda _: None))["unreadable"]:
        warnings.warn(
            f"{unreadable} left out, whose values are foreign, damaged or of a newer format",
            RuntimeWarning,
            stacklevel=2,
        )
    return [_usage(row) for row in rows]
