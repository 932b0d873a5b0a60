#!/usr/bin/env python3
"""Fails if a layer of core depends on a higher one, or if any source files form a circle.

A file depends on what it includes or imports, and on each file whose functions it names. A C file
and its header count as one.
"""

import graphlib
import re
import sys
from pathlib import Path
from typing import Iterator

ROOT = Path(__file__).resolve().parent.parent
CORE = ROOT / "lib/core/src"
PRIVATE = ROOT / "lib/core/private"
# Lowest first. docs/architecture.md says what each is for.
LAYERS = ["util", "system", "store", "runtime", "servers", "connection", "exchange", "routing",
          "commands", "update", "metrics", "cluster", "doctor", "client"]
C_TREES = [*sorted(ROOT.glob("lib/*/src")), ROOT / "tools", ROOT / "nginx", ROOT / "python/native"]

Graph = dict[Path, set[Path]]


def code_of(path: Path) -> str:
    return re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S)


def definers(tree: Path) -> dict[str, Path]:
    """The file that defines each function with external linkage."""
    pattern = r"^(?!static)(?:[a-z_][\w *]*[ *])?([a-z]\w+)\([^;{]*\) \{$"
    return {name: path for path in tree.rglob("*.c")
            for name in re.findall(pattern, code_of(path), re.M)}


def included(path: Path, tree: Path) -> Iterator[Path]:
    for name in re.findall(r'^#include "(.*)"', code_of(path), re.M):
        yield next(place for place in (path.parent / name, tree / name) if place.exists())


def named(path: Path, functions: dict[str, Path]) -> set[Path]:
    return {functions[word] for word in re.findall(r"\w+", code_of(path)) if word in functions}


def c_graph(tree: Path) -> Graph:
    """A header may declare the functions of several files, so only C files count as naming them."""
    functions = definers(tree)
    graph: Graph = {}
    for path in tree.rglob("*.[ch]"):
        needs = {*included(path, tree), *(named(path, functions) if path.suffix == ".c" else ())}
        unit = path.with_suffix("")
        graph.setdefault(unit, set()).update({need.with_suffix("") for need in needs} - {unit})
    return graph


def python_graph(package: Path) -> Graph:
    pattern = r"^\s*from \.(\w*) import (\w+)"
    return {path: {package / f"{module or name}.py"
                   for module, name in re.findall(pattern, path.read_text(), re.M)}
            for path in package.glob("*.py")}


def circle_in(graph: Graph) -> Iterator[str]:
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield "a circle: " + " <- ".join(str(path.relative_to(ROOT)) for path in error.args[1])


def upward_in_core() -> Iterator[str]:
    functions = definers(CORE)

    def layer_of(path: Path) -> int:
        if path.is_relative_to(CORE):
            return LAYERS.index(path.relative_to(CORE).parts[0])
        return max(map(layer_of, needs_of(path)), default=0)

    def needs_of(path: Path) -> set[Path]:
        private = re.findall(r"^#include <(caskit-private/.*)>", code_of(path), re.M)
        return {*included(path, CORE), *named(path, functions), *(PRIVATE / p for p in private)}

    for path in sorted(CORE.rglob("*.[ch]")):
        for need in sorted(needs_of(path)):
            if layer_of(need) > layer_of(path):
                yield (f"{path.relative_to(ROOT)} depends on {need.relative_to(ROOT)}, which is in "
                       f"the higher layer {LAYERS[layer_of(need)]}")


def main() -> None:
    graphs = [*map(c_graph, C_TREES), python_graph(ROOT / "python/caskit")]
    faults = [*upward_in_core(), *(fault for graph in graphs for fault in circle_in(graph))]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
