#!/usr/bin/env python3
"""Fails if the docs drift from the tree: a listing, a link, or the name of a test."""

import re
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def stale_listings(page: Path) -> Iterator[str]:
    """A comment with a path before a code block says that the block is taken from that file."""
    for path, block in re.findall(r"<!-- (\S+) -->\n```\w*\n(.*?)```", page.read_text(), re.S):
        source = (ROOT / path).read_text()
        if block not in source and block not in re.sub(r"(?m)^    ", "", source):
            yield f"the listing differs from {path}"


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"the link to {path}#{anchor} is broken"


def unknown_names(page: Path, sources: str) -> Iterator[str]:
    """Names of tests, which have many words, and of the API."""
    pattern = r"`((?:[a-z0-9]+_){4,}[a-z0-9]+|caskit_\w*[a-z]|CASKIT_\w*[A-Z])`"
    for name in re.findall(pattern, page.read_text()):
        if name not in sources:
            yield f"{name} is not in the source"


def main() -> None:
    sources = "".join(path.read_text()
                      for part in ("lib", "tools", "tests", "examples", "nginx")
                      for path in ROOT.glob(f"{part}/**/*.[ch]"))
    sources += "".join(path.read_text() for path in ROOT.glob("python/caskit/*.py"))
    faults = [f"{page.relative_to(ROOT)}: {fault}" for page in PAGES
              for fault in [*stale_listings(page), *broken_links(page),
                            *unknown_names(page, sources)]]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
