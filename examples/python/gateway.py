"""A gateway before a language model, which sells tokens by the month.

Usage: uvicorn gateway:app
       curl -H 'X-Customer: ann' 'localhost:8000/?prompt=hello'

SQLite has the bill, and memcached decides. When memcached has lost a customer's quota, the bill
restores it. CASKIT_SERVERS and GATEWAY_DATABASE choose other servers and another file.
"""

import asyncio
import os
import sqlite3
import time
from contextlib import closing
from typing import Any
from urllib.parse import parse_qs

import caskit.asyncio

PLAN = "month=20000/calendar-month, burst=15000/1m, calls=3 concurrent"
LONGEST_ANSWER = 4000


def query(statement: str, *values: object) -> Any:
    with (
        closing(sqlite3.connect(os.environ.get("GATEWAY_DATABASE", "gateway.db"))) as database,
        database,
    ):
        return database.execute(statement, values).fetchone()


query("CREATE TABLE IF NOT EXISTS calls (customer TEXT, at REAL, tokens INTEGER)")
query("CREATE INDEX IF NOT EXISTS by_customer ON calls (customer, at)")


async def billed_in(period: caskit.Period) -> int:
    statement = "SELECT total(tokens) FROM calls WHERE customer = ? AND at >= ? AND at < ?"
    bounds = period.start.timestamp(), period.end.timestamp()
    return int((await asyncio.to_thread(query, statement, period.subject, *bounds))[0])


tokens = caskit.asyncio.RateLimiter(caskit.Client(), "tokens", PLAN, restore=billed_in)


async def ask_the_model(prompt: str) -> str:
    """Stands in for the model. Each character is a token."""
    await asyncio.sleep(0.2)
    return prompt.upper()[:LONGEST_ANSWER]


async def complete(customer: str, prompt: str) -> tuple[int, caskit.Decision, str]:
    try:
        async with tokens.reserve(customer, len(prompt) + LONGEST_ANSWER) as call:
            answer = await ask_the_model(prompt)
            call.cost = len(prompt) + len(answer)
            # The bill comes first, so that no restored quota misses a call that was settled.
            row = customer, time.time(), call.cost
            await asyncio.to_thread(query, "INSERT INTO calls VALUES (?, ?, ?)", *row)
        return 200, call.decision, answer
    except caskit.RefusedError as refusal:
        return 429, refusal.decision, str(refusal)


async def app(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] != "http":
        return
    # A real gateway takes the customer from a key that it has checked.
    customer = dict(scope["headers"]).get(b"x-customer", b"guest").decode("latin-1")
    prompt = parse_qs(scope["query_string"].decode("latin-1")).get("prompt", [""])[0]
    status, decision, text = await complete(customer, prompt)
    fields = [("Content-Type", "text/plain; charset=utf-8"), *decision.headers()]
    headers = [(name.lower().encode(), value.encode()) for name, value in fields]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": f"{text}\n".encode()})
