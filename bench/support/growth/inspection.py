"""Rows for the commands that read a library: exports, header, diff, verify and dump."""
import subprocess
from collections.abc import Callable

from . import elf, native
from .formats import ELF, FORMATS, PE, THIS, WASM, Format, copies
from .neutral import LINUX, TARGETS, WASI, Record, Target, lines, one_function, ring, wide_enum, wide_struct
from .rows import Commands, each, row, rows, write

ANY_SIZE = f"--max-bytes {1 << 30}"


def library(target: Target, n: int, types: list[Record], returns: Callable[[int], int], output: str = "out") -> Commands:
    """N exported functions, with lines and frames. `returns` gives each one's result."""
    record = target.record([target.padded(1)] * n, lambda i: {"debug": {"returns": returns(i)}})
    frames = [{"function": f"f{i}"} for i in range(n) if target != WASI]
    more = {"types": types, "exports": [{"symbol": f"f{i}"} for i in range(n)], "lines": lines(n, "a.toy"), "frames": frames}
    return target.lower(record | more, output)


def ring_library(target: Target, n: int) -> Commands:
    return library(target, n, ring(n), lambda i: i)


@rows(TARGETS, 3000)
def header(target: Target, n: int) -> Commands:
    return [*ring_library(target, n), "header out"]


@rows(TARGETS, 3000)
def diff(target: Target, n: int) -> Commands:
    """One struct changes, which every export reaches."""
    types = ring(n)
    types[n]["size"] = 16
    return [*ring_library(target, n), *library(target, n, types, lambda i: i, "new"), f"diff out new --json {ANY_SIZE}"]


@row(3000)
def changed_types(n: int) -> Commands:
    """Every struct changes, and every export reaches them all."""
    types = [record | {"size": 16} if "size" in record else record for record in ring(n)]
    return [*ring_library(LINUX, n), *library(LINUX, n, types, lambda i: i, "new"), "diff out new"]


@row(1000)
def types_of_one_name(n: int) -> Commands:
    types = [record | {"name": "S", "size": 8 * index} if "size" in record else record for index, record in enumerate(ring(n))]
    return [*library(LINUX, n, types, lambda i: i), "header out"]


@row(5000)
def header_members(n: int) -> Commands:
    return [*LINUX.lower(one_function(LINUX, 1, {"returns": 1}, wide_struct(n))), "header out"]


@row(5000)
def header_enumerators(n: int) -> Commands:
    return [*LINUX.lower(one_function(LINUX, 1, {"returns": 1}, wide_enum(n))), "header out"]


@row(5000)
def changed_members(n: int) -> Commands:
    """The members come in the other order."""
    struct = wide_struct(n)
    turned = struct | {"members": [member | {"name": f"m{n - i}"} for i, member in enumerate(struct["members"])]}
    old, new = (one_function(LINUX, 1, {"returns": 1}, record) for record in (struct, turned))
    return [*LINUX.lower(old), *LINUX.lower(new, "new"), "diff out new"]


@row(3000)
def changed_versions(n: int) -> Commands:
    return [*elf.versions_of_one_name(n), ELF.link(ELF.assemble(ELF.function("f"), "new.o"), "-o new"), "diff out new"]


@rows(TARGETS, 5000)
def list_exports(target: Target, n: int) -> Commands:
    return [*ring_library(target, n), "exports out --json"]


@row(3000)
def verify(n: int) -> Commands:
    return [f"{ring_library(LINUX, n)[0]} --carrier build.json {ANY_SIZE}", "verify build.json"]


@row(500)
def carrier_inputs(n: int) -> Commands:
    paths = copies(n, ELF.assemble(ELF.function(f"f{THIS}")))
    return [f"link {paths} {ELF.target} -o out --carrier build.json {ANY_SIZE}", "diff build.json build.json"]


@rows(TARGETS, 2000)
def dump_image(target: Target, n: int) -> Commands:
    return [*ring_library(target, n), "dump out --decode"]


@rows(FORMATS, 2000)
def dump_object(form: Format, n: int) -> Commands:
    return [f"dump {form.callers(n)} --json"]


@rows([ELF, PE, WASM], 2000)
def dump_object_lines(form: Format, n: int) -> Commands:
    source = '.file 1 "a.c"\n' + "".join(
        form.function(f"f{i}").replace(f"\n{form.end}\n", f"\n.loc 1 {i + 1}\n{form.end}\n") for i in range(n))
    return [f"dump {form.assemble(source)} --decode"]


@rows(FORMATS, 2000)
def dump_rewrite(form: Format, n: int) -> Commands:
    return [f"dump {form.callers(n)} --rewrite out"]


@row(1000)
def dump_members(n: int) -> Commands:
    return [*native.members_written(ELF, n), "dump out"]


@row(3000)
def dump_versions(n: int) -> Commands:
    return [*elf.version_nodes(n), "dump out"]


@row(1000)
def virtual_functions(n: int) -> Commands:
    """Each moves by one slot."""
    for name, first in ("old", ""), ("new", "virtual void added();"):
        source = f"struct S {{ {first} {each(n, 'virtual void f{i}();')} }}; void S::f0() {{}}"
        command = ["clang++", "-g", "-fstandalone-debug", "-fPIC", "-c", write(f"{name}.cc", source)]
        subprocess.run(command, check=True)
    return [ELF.link("old.o"), ELF.link("new.o -o new"), "diff out new"]


@row(400)
def header_parameters(n: int) -> Commands:
    """Of a function from GCC, whose calling convention has to be found out."""
    subprocess.run(["gcc", "-g", "-fPIC", "-c", write("in.c", f"void f({each(n, 'int p{i}, ')} int last) {{}}")], check=True)
    return [ELF.link("in.o"), "header out"]
