#!/usr/bin/env python3
"""Turns the output of `./run bench --json` into the manual's tables and its chart."""

import json
import math
import re
import sys
from pathlib import Path
from typing import Iterable, NamedTuple
from xml.sax.saxutils import escape

ROOT = Path(__file__).resolve().parent.parent
LUA = "a sliding log in Lua"


class Row(NamedTuple):
    work: str
    peer: str
    is_headline: bool = False


ROWS = (
    Row("Limiter, 16 processes, 1,000 subjects", LUA, True),
    Row("Limiter, 64 processes, one subject", LUA, True),
    Row("Limiter, 256 hits in flight, 1,000 subjects", "the same, pipelined", True),
    Row("Limiter, 256 hits in flight, one subject", "the same, pipelined"),
    Row("Limiter, 256 hits in flight, a new subject each time", "the same, pipelined"),
    Row("Limiter, 1 process, 1,000 subjects, beside a fixed window", "`INCREX`, a weaker promise"),
    Row("Python limits, moving window, 4 processes", "`limits` on Redis"),
    Row("nginx, caskit_limit, 1,000 keys", "`limit_req`, on one host"),
    Row("serve, /auth, 1,000 keys", "its own health check"),
    Row("Counter add, 16 processes", "`INCRBY`", True),
    Row("Counter flush, 1,000 counters", "`INCRBY`, pipelined"),
    Row("Counter, first add to a new one", "`INCRBY`"),
    Row("Counter read, 50 totals", "`MGET`", True),
    Row("Lock and release, a new name each time", "`SET NX`, `DELEX`", True),
    Row("Lock and release, a new name on a full cache", "`SET NX`, `DELEX`"),
    Row("Once: claim and done", "`SET NX`, `SET`"),
    Row("Bloom add, 16 processes", "`BF.ADD`", True),
    Row("Bloom check, batches of 10,000, capacity 1M", "`BF.MEXISTS`"),
    Row("Bloom add, batches of 1,000, capacity 10M", "`BF.MADD`", True),
    Row("dedup", "`sort -u`"),
    Row("dedup --json-key", "jq with awk"),
    Row("Next ID, blocks of 1,000", "`INCRBY` of a block"),
    Row("Cart add, 10 lines, carts that others wrote last", "a hash, in Lua"),
)

Ratios = dict[tuple[str, str], float]

# The chart, in pixels. Its scale is logarithmic, so that half and twice are equally far from a tie.
LABELS_WIDTH, DOUBLING_WIDTH, ROW_HEIGHT = 370, 70, 20
TICKS = (0.125, 0.25, 0.5, 1, 2, 4, 8)


def read_ratios(lines: Iterable[str]) -> Ratios:
    """Of a work that is measured at several sizes, the first counts."""
    ratios: Ratios = {}
    for figures in map(json.loads, lines):
        if "ratio" in figures and figures.get("transport") != "libmemcached":
            work, distant = re.subn(", at 500 µs$", "", figures["work"])
            network = "distant" if distant else figures.get("network", "loopback")
            ratios.setdefault((work, network), figures["ratio"])
    return ratios


def table(rows: Iterable[Row], ratios: Ratios) -> str:
    lines = ["| Work | Beside | Loopback | Modelled 500 µs |", "|---|---|--:|--:|"]
    for row in rows:
        near, far = ratios[row.work, "loopback"], ratios.get((row.work, "distant"))
        lines.append(f"| {row.work} | {row.peer} | {near:.2f} | {f'{far:.2f}' if far else ''} |")
    return "\n".join(lines)


def place(ratio: float) -> int:
    shown = min(max(ratio, TICKS[0]), TICKS[-1])
    return LABELS_WIDTH + round(DOUBLING_WIDTH * math.log2(shown / TICKS[0]))


def chart(ratios: Ratios) -> str:
    width, height, tie = place(TICKS[-1]) + 20, (len(ROWS) + 2) * ROW_HEIGHT, place(1)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>']
    for tick in TICKS:
        parts.append(f'<path d="M{place(tick)} 20V{height}" stroke="#ddd"/>'
                     f'<text x="{place(tick)}" y="14" text-anchor="middle">{tick}</text>')
    for number, row in enumerate(ROWS, 1):
        top, end = number * ROW_HEIGHT + 8, place(ratios[row.work, "loopback"])
        colour = "#2a7ab0" if end >= tie else "#d0762c"
        parts.append(f'<text x="{LABELS_WIDTH - 8}" y="{top + 11}" text-anchor="end">'
                     f'{escape(row.work)}</text><rect x="{min(end, tie)}" y="{top}" '
                     f'width="{max(abs(end - tie), 1)}" height="14" fill="{colour}"/>')
    return "\n".join([*parts, "</svg>\n"])


def put_table(page: Path, text: str) -> None:
    page.write_text(re.sub(r"(?m)^\| Work \| Beside .*(\n\|.*)*", text, page.read_text()))


def main() -> None:
    ratios = read_ratios(sys.stdin)
    missing = [row.work for row in ROWS if (row.work, "loopback") not in ratios]
    if missing:
        sys.exit("The run has no ratio for:\n" + "\n".join(missing))
    put_table(ROOT / "docs/performance.md", table(ROWS, ratios))
    put_table(ROOT / "README.md", table((row for row in ROWS if row.is_headline), ratios))
    (ROOT / "docs/ratios.svg").write_text(chart(ratios))


if __name__ == "__main__":
    main()
