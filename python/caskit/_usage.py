"""Who uses a limiter most, and who is refused."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ._convert import NO_END, to_text, to_timedelta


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


def usage_from(fields: dict[str, Any]) -> Usage:
    wait_ms = fields.pop("retry_after_ms")
    fields["subject"] = to_text(fields["subject"])
    return Usage(**fields, retry_after=None if wait_ms == NO_END else to_timedelta(wait_ms))
