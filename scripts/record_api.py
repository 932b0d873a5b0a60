#!/usr/bin/env python3
"""Adds what is new in the public headers to tests/api/released.def.

It only ever appends, so it cannot be used to wave a break through. With --check it changes
nothing, and fails if something is not recorded.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Iterator

ROOT = Path(__file__).resolve().parent.parent
RECORD = ROOT / "tests/api/released.def"
HEADERS = sorted(ROOT.glob("lib/*/include/caskit/*.h"))

Node = dict[str, Any]


def clang(*options: str) -> str:
    """Runs clang on a file that includes every public header."""
    includes = [f"-I{header.parent.parent}" for header in HEADERS]
    source = "".join(f"#include <caskit/{header.name}>\n" for header in HEADERS)
    command = ["clang", "-std=c11", *includes, *options, "-x", "c", "-"]
    return subprocess.run(command, input=source, text=True, check=True,
                          stdout=subprocess.PIPE).stdout


def layouts() -> Iterator[str]:
    dump = clang("-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete")
    for name, body, size in re.findall(r"\| struct (caskit_\w+)\n(.*?)\[sizeof=(\d+)", dump, re.S):
        # Deeper lines are the fields of a nested struct.
        for offset, kind, field in re.findall(r"(\d+) \|   (\S.*) (\w+)$", body, re.M):
            yield f"FIELD({name}, {field}, {offset}, {kind})"
        if " struct_size\n" not in body:
            yield f"FIXED_SIZE({name}, {size})"


def constant_of(node: Node) -> str:
    return str(node["value"]) if "value" in node else constant_of(node["inner"][0])


def declarations() -> Iterator[str]:
    for node in json.loads(clang("-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]:
        name = node.get("name", "")
        if not name.startswith("caskit_"):
            continue
        if node["kind"] == "FunctionDecl":
            yield f"FUNCTION({name}, {node['type']['qualType']})"
        elif node["kind"] == "TypedefDecl":
            yield f"TYPE({name}, {node['type']['qualType']})"
        elif node["kind"] == "EnumDecl":
            for member in node["inner"]:
                if member["kind"] == "EnumConstantDecl":
                    yield f"CONSTANT({member['name']}, {constant_of(member)})"


def macros() -> Iterator[str]:
    for name, parameters, body in re.findall(r"^#define (CASKIT_\w+)(\(.*?\))? (.+)$",
                                             clang("-E", "-dM"), re.M):
        if not parameters and name != "CASKIT_API":
            is_real = re.search(r"\d(\.|e-?)\d", body)
            yield f"{'REAL' if is_real else 'CONSTANT'}({name}, {body})"
        elif struct := re.match(r"CASKIT_STRUCT\((\w+)", body):
            yield f"BUILDER({name}, {struct[1]})"


def main() -> None:
    recorded = set(RECORD.read_text().splitlines())
    new = [line for line in [*declarations(), *layouts(), *sorted(macros())]
           if line not in recorded]
    if sys.argv[1:] != ["--check"]:
        with RECORD.open("a") as record:
            record.writelines(line + "\n" for line in new)
    elif new:
        sys.exit("\n".join(["Not recorded; run scripts/record_api.py:", *new]))


if __name__ == "__main__":
    main()
