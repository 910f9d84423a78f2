#!/usr/bin/env python3
"""A compiler for polynomials that writes a neutral object as JSON.

Each line of the source is a name and its coefficients, highest power first: `square 1 0 0`. It becomes the exported
x86-64 function `long long square(long long x)`.

    examples/python/producer.py examples/python/curves.poly >curves.json
    downhaul link curves.json -t linux-x86_64 -k shared -o libcurves.so
"""

import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

Record = dict[str, object]

CLEAR = bytes.fromhex("31c0")  # xor eax, eax
MULTIPLY_AND_ADD = bytes.fromhex("480fafc7 4805")  # imul rax, rdi; add rax, ...
RETURN = bytes.fromhex("c3")
LONG_LONG = 0  # an index into `types`


def function(path: Path, line: int, words: list[re.Match[str]]) -> Iterator[tuple[str, Record]]:
    """Yields one function's records, each with the name of its list."""
    name, code = words[0][0], CLEAR
    rows = [{"offset": 0, "line": line}]
    for coefficient in words[1:]:
        rows.append({"offset": len(code), "line": line, "column": coefficient.start() + 1})
        code += MULTIPLY_AND_ADD + struct.pack("<i", int(coefficient[0]))
    code += RETURN
    x = {"name": "x", "type": LONG_LONG, "parameter": True, "location": {"register": "rdi"}}
    debug = {"returns": LONG_LONG, "variables": [x]}
    yield "sections", {"name": name, "kind": "code", "bytes": code.hex()}
    yield "symbols", {"name": name, "kind": "function", "section": name, "size": len(code), "debug": debug}
    yield "exports", {"symbol": name}
    yield "lines", {"function": name, "file": path.name, "rows": rows}
    yield "frames", {"function": name}


def compile_file(path: Path) -> Record:
    lists: dict[str, list[Record]] = {}
    for line, text in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), start=1):
        if words := list(re.finditer(r"\S+", text.partition("#")[0])):
            for key, record in function(path, line, words):
                lists.setdefault(key, []).append(record)
    return {
        "schema": "downhaul.object.v1",
        "arch": "x86_64",
        "unit": {"name": path.name, "directory": str(path.resolve().parent), "producer": "producer.py"},
        "types": [{"kind": "base", "name": "long long", "encoding": "signed", "size": 8}],
        **lists,
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: producer.py SOURCE >OBJECT.json")
    print(json.dumps(compile_file(Path(sys.argv[1])), indent=2))
