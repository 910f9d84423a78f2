"""Rows from neutral objects, for each target."""
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .formats import NEXT, THIS, copies
from .rows import Commands, rows, write

Record = dict[str, Any]
INT = {"kind": "base", "name": "int", "encoding": "signed", "size": 4}


@dataclass(frozen=True)
class Target:
    name: str
    caller: str  # a function with a call that is relocated at offset 4
    nop: str
    end: str

    def __str__(self) -> str:
        return self.name

    @property
    def arch(self) -> str:
        return self.name.split("-")[1]

    def function(self, name: str) -> Record:
        return {"name": name, "kind": "function"} | ({"signature": {}} if self.arch == "wasm32" else {})

    def padded(self, count: int) -> str:
        """A function of `count` instructions that do nothing."""
        return ("00" if self.arch == "wasm32" else "") + self.nop * count + self.end

    def offset(self, index: int) -> int:
        """Of such an instruction."""
        return index * len(self.nop) // 2

    def record(self, code: list[str], more: Callable[[int], Record] = lambda _: {}) -> Record:
        """An object with the functions f0, f1 and so on, in the sections s0, s1 and so on. Only f0 is exported."""
        return {
            "schema": "downhaul.object.v1",
            "arch": self.arch,
            "sections": [{"name": f"s{i}", "kind": "code", "bytes": body} for i, body in enumerate(code)],
            "symbols": [self.function(f"f{i}") | {"section": f"s{i}", "size": len(body) // 2} | more(i)
                        for i, body in enumerate(code)],
            "exports": [{"symbol": "f0"}],
        }

    def link(self, paths: str, output: str = "out") -> str:
        return f"link {paths} -o {output} -t {self.name} -k {'module' if self.arch == 'wasm32' else 'shared'} --no-gc-sections"

    def lower(self, record: Record, output: str = "out") -> Commands:
        return [self.link(write(f"{output}.json", json.dumps(record)), output)]


LINUX = Target("linux-x86_64", "909090e800000000c3", "90", "c3")
AARCH64 = Target("linux-aarch64", "1f2003d500000094c0035fd6", "1f2003d5", "c0035fd6")
RISCV = Target("linux-riscv64", "1300000097000000e780000067800000", "13000000", "67800000")
WINDOWS = Target("windows-x86_64", LINUX.caller, LINUX.nop, LINUX.end)
DARWIN = Target("darwin-aarch64", AARCH64.caller, AARCH64.nop, AARCH64.end)
WASI = Target("wasi-wasm32", "0001011080808080000b", "01", "0b")
TARGETS = [LINUX, WINDOWS, DARWIN, WASI]


def calls(callees: list[str]) -> list[Record]:
    return [{"section": f"s{i}", "offset": 4, "kind": "call", "symbol": callee} for i, callee in enumerate(callees)]


def lines(n: int, file: str) -> list[Record]:
    return [{"function": f"f{i}", "file": file.format(i=i), "rows": [{"offset": 0, "line": i + 1}]} for i in range(n)]


def units(n: int) -> list[Record]:
    return [{"name": f"u{i}.toy"} for i in range(n)]


def ring(n: int) -> list[Record]:
    """Structs that each point to the next. Type i points to struct i."""
    structs = [{"kind": "struct", "name": f"S{i}", "size": 8, "members": [{"name": "m", "type": (i + 1) % n}]} for i in range(n)]
    return [{"kind": "pointer", "to": n + i} for i in range(n)] + structs


def wide_struct(n: int) -> Record:
    """Its members are of type 0, an int."""
    members = [{"name": f"m{i}", "type": 0, "offset": 4 * i} for i in range(n)]
    return {"kind": "struct", "name": "Wide", "size": 4 * n, "members": members}


def wide_enum(n: int) -> Record:
    return {"kind": "enum", "name": "Wide", "of": 0, "values": [{"name": f"E{i}", "value": i} for i in range(n)]}


def one_function(target: Target, n: int, debug: Record, *types: Record) -> Record:
    """An object with one function of N instructions. Type 0 is an int."""
    return target.record([target.padded(n)], lambda _: {"debug": debug}) | {"types": [INT, *types]}


@rows([*TARGETS, AARCH64, RISCV], 10_000)
def functions(target: Target, n: int) -> Commands:
    """With calls, lines and frames."""
    frames = [{"function": f"f{i}"} for i in range(n) if target != WASI]
    more = {"relocations": calls([f"f{(i + 1) % n}" for i in range(n)]), "lines": lines(n, "a.toy"), "frames": frames}
    return target.lower(target.record([target.caller] * n) | more)


@rows(TARGETS, 5000)
def functions_in_one_section(target: Target, n: int) -> Commands:
    size = len(target.caller) // 2
    symbols = [target.function(f"f{i}") | {"section": "s0", "offset": i * size, "size": size} for i in range(n)]
    relocations = [{"section": "s0", "offset": i * size + 4, "kind": "call", "symbol": "f0"} for i in range(n)]
    more = {"symbols": symbols, "relocations": relocations, "lines": lines(n, "a.toy")}
    return target.lower(target.record([target.caller * n]) | more)


@rows(TARGETS, 500)
def objects(target: Target, n: int) -> Commands:
    record = target.record([target.caller]) | {"relocations": calls([f"f{NEXT}"]), "lines": lines(1, "a.toy")}
    record["symbols"].append(target.function(f"f{NEXT}"))
    return [target.link(copies(n, write("in.json", json.dumps(record).replace('"f0"', f'"f{THIS}"'))))]


@rows(TARGETS, 5000)
def comdats(target: Target, n: int) -> Commands:
    record = target.record([target.padded(1)] * n)
    for i, section in enumerate(record["sections"]):
        section["comdat"] = f"f{i}"
    return target.lower(record)


@rows(TARGETS, 5000)
def exports(target: Target, n: int) -> Commands:
    return target.lower(target.record([target.padded(1)] * n) | {"exports": [{"symbol": f"f{i}"} for i in range(n)]})


def importer(target: Target, n: int, source: Callable[[int], Record]) -> Commands:
    record = target.record([target.caller] * n) | {"relocations": calls([f"g{i}" for i in range(n)])}
    record["symbols"] += [target.function(f"g{i}") for i in range(n)]
    return target.lower(record | {"imports": [{"symbol": f"g{i}"} | source(i) for i in range(n)]})


@rows(TARGETS, 5000)
def imports(target: Target, n: int) -> Commands:
    return importer(target, n, lambda _: {"library": "other"})


@rows([LINUX, WINDOWS, WASI], 1000)
def import_libraries(target: Target, n: int) -> Commands:
    return importer(target, n, lambda i: {"library": f"other{i}"})


@rows([LINUX], 3000)
def import_versions(target: Target, n: int) -> Commands:
    return importer(target, n, lambda i: {"library": "other", "version": f"V{i}"})


@rows(TARGETS, 3000)
def constructors(target: Target, n: int) -> Commands:
    hooks = [{"function": f"f{i}", "priority": n - i} for i in range(n)]
    more = {"constructors": hooks, "destructors": [] if target == WASI else hooks}
    return target.lower(target.record([target.padded(1)] * n) | more)


@rows(TARGETS, 3000)
def thread_locals(target: Target, n: int) -> Commands:
    """Each with an accessor."""
    record = target.record([target.padded(1)])
    record["sections"] += [{"name": f"t{i}", "kind": "thread_data", "bytes": "07"} for i in range(n)]
    record["symbols"] += [{"name": f"t{i}", "kind": "thread_local", "section": f"t{i}", "size": 1} for i in range(n)]
    record["symbols"] += [{"name": f"a{i}", "kind": "function"} for i in range(n)]
    return target.lower(record | {"tls_accessors": [{"function": f"a{i}", "variable": f"t{i}"} for i in range(n)]})


@rows([LINUX, WINDOWS, AARCH64, DARWIN], 2000)
def epilogues(target: Target, n: int) -> Commands:
    """Of one function, left for downhaul to find."""
    if target.arch == "x86_64":  # sub rsp, 8; then N of: jz past; add rsp, 8; ret
        code, grow = "4883ec08" + "74054883c408c3" * n + "4883c408c3", 8
    else:  # sub sp, sp, 16; then N of: cbz x0, past; add sp, sp, 16; ret
        code, grow = "ff4300d1" + "600000b4ff430091c0035fd6" * n + "ff430091c0035fd6", 16
    frame = {"function": "f0", "prologue": [{"end": 4, "op": "grow", "bytes": grow}]}
    return target.lower(target.record([code]) | {"frames": [frame]})


@rows(TARGETS, 400)
def unit_types(target: Target, n: int) -> Commands:
    """Units whose types all reach each other."""
    record = target.record([target.padded(1)] * n, lambda i: {"debug": {"unit": i, "returns": i}})
    return target.lower(record | {"units": units(n), "types": ring(n)})


@rows([LINUX], 250)
def unit_sources(target: Target, n: int) -> Commands:
    """Units that each have a line in one embedded text, which has 100 bytes for each."""
    sources = [{"file": "<prelude>", "text": ("x" * 99 + "\n") * n}]
    record = target.record([target.padded(1)] * n, lambda i: {"debug": {"unit": i}})
    return target.lower(record | {"units": units(n), "lines": lines(n, "<prelude>"), "sources": sources})


@rows([LINUX], 3000)
def line_files(target: Target, n: int) -> Commands:
    """Each in a folder of its own, with its text."""
    sources = [{"file": f"d{i}/a.toy", "text": "\n" * 2} for i in range(n)]
    firsts = [record | {"rows": [{"offset": 0, "line": 1}]} for record in lines(n, "d{i}/a.toy")]
    return target.lower(target.record([target.padded(1)] * n) | {"lines": firsts, "sources": sources})


@rows([LINUX], 3000)
def files_of_one_function(target: Target, n: int) -> Commands:
    records = [{"function": "f0", "file": f"{i}.toy", "rows": [{"offset": target.offset(i), "line": 1}]} for i in range(n)]
    return target.lower(target.record([target.padded(n)]) | {"lines": records})


@rows([LINUX, RISCV], 20_000)
def line_rows(target: Target, n: int) -> Commands:
    table = [{"offset": target.offset(i), "line": i + 1} for i in range(n)]
    return target.lower(target.record([target.padded(n)]) | {"lines": [{"function": "f0", "file": "a.toy", "rows": table}]})


@rows([LINUX], 5000)
def types(target: Target, n: int) -> Commands:
    return target.lower(target.record([target.padded(1)] * n, lambda i: {"debug": {"returns": i}}) | {"types": ring(n)})


@rows([LINUX], 3000)
def typedef_chain(target: Target, n: int) -> Commands:
    """Each typedef names the one before it, and is a member's type."""
    chain = [{"kind": "typedef", "name": f"T{i}", "of": i} for i in range(n)]
    struct = wide_struct(n)
    for i, member in enumerate(struct["members"]):
        member["type"] = i
    return target.lower(one_function(target, 1, {"returns": n + 1}, *chain, struct))


@rows([LINUX], 10_000)
def members(target: Target, n: int) -> Commands:
    return target.lower(one_function(target, 1, {"returns": 1}, wide_struct(n)))


@rows([LINUX], 10_000)
def enumerators(target: Target, n: int) -> Commands:
    return target.lower(one_function(target, 1, {"returns": 1}, wide_enum(n)))


@rows([LINUX], 5000)
def variables(target: Target, n: int) -> Commands:
    records = [{"name": f"v{i}", "type": 0, "location": {"constant": i}} for i in range(n)]
    return target.lower(one_function(target, 1, {"variables": records}))


@rows([LINUX], 5000)
def locations(target: Target, n: int) -> Commands:
    stays = [{"start": i, "end": i + 1, "location": {"constant": i}} for i in range(n)]
    return target.lower(one_function(target, n, {"variables": [{"name": "v", "type": 0, "locations": stays}]}))


@rows([LINUX], 3000)
def scopes(target: Target, n: int) -> Commands:
    """Inlined calls, each of another function, within one block that has a range for each."""
    position = {"file": "a.toy", "line": 1}
    ranges = [{"start": 2 * i, "end": 2 * i + 1} for i in range(n)]
    inlined = [{"depth": 1, "ranges": [part], "inlined": {"name": f"g{i}", "declared": position, "called": position},
                "variables": [{"name": "v", "type": 0}]} for i, part in enumerate(ranges)]
    return target.lower(one_function(target, 2 * n, {"scopes": [{"ranges": ranges}, *inlined]}))


@rows([LINUX], 5000)
def global_variables(target: Target, n: int) -> Commands:
    record = one_function(target, 1, {})
    record["sections"] += [{"name": f"d{i}", "kind": "zeroed", "size": 4} for i in range(n)]
    record["symbols"] += [{"name": f"d{i}", "kind": "data", "section": f"d{i}", "size": 4, "debug": {"type": 0}} for i in range(n)]
    return target.lower(record)
