"""Rows that only PE has."""
import struct
from pathlib import Path

from .formats import MINGW, PE
from .rows import Commands, each, row, write


def import_library(n: int, attribute: str = "") -> str:
    """A command that makes lib.lib, for f0, f1 and so on."""
    source = each(n, ".data\n.globl f{i}\nf{i}: .quad 0\n" if attribute else PE.function("f{i}"))
    exports = write("lib.def", "EXPORTS\n" + each(n, f"f{{i}} {attribute}\n"))
    return f"link {PE.assemble(source, 'lib.o')} {PE.target} --def {exports} -o lib.dll --interface lib.lib"


def directives(text: str) -> str:
    return f'.section .drectve,"yn"\n.ascii "{text}"\n'


@row(3000)
def resources(n: int) -> Commands:
    """Of a few types, by name."""
    def record(kind: int, name: bytes, data: bytes) -> bytes:
        header = struct.pack("<HH", 0xFFFF, kind) + name + bytes(-len(name) % 4 + 16)
        return struct.pack("<II", len(data), 8 + len(header)) + header + data

    records = [record(256 + i % 8, f"R{i}\0".encode("utf-16le"), b"data") for i in range(n)]
    Path("in.res").write_bytes(record(0, struct.pack("<HH", 0xFFFF, 0), b"") + b"".join(records))
    return [PE.link(PE.functions(1), "in.res")]


@row(5000)
def export_directives(n: int) -> Commands:
    return [PE.link(PE.assemble(each(n, PE.function("f{i}")) + directives(each(n, " /export:f{i}"))))]


@row(3000)
def other_directives(n: int) -> Commands:
    text = each(n, " /include:f{i} /failifmismatch:k{i}=v /manifestdependency:name='d{i}'")
    return [PE.link(PE.assemble(each(n, PE.function("f{i}")) + directives(text)), "/manifest:embed")]


@row(500)
def default_libraries(n: int) -> Commands:
    """Half of them are ruled out."""
    for i in range(n):
        write(f"l{i}.lib", "!<arch>\n")
    return [PE.link(PE.assemble(directives(each(n, " /defaultlib:L{i}"))), each(n // 2, "/nodefaultlib:l{i} "))]


@row(5000)
def forwarders(n: int) -> Commands:
    return [PE.link(PE.functions(1), "/def:" + write("in.def", "EXPORTS\n" + each(n, "g{i} = other.g{i}\n")))]


@row(5000)
def automatic_exports(n: int) -> Commands:
    return [MINGW.link(MINGW.functions(n), "--out-implib out.a --output-def out.def", each(n // 2, "--exclude-symbols f{i} "))]


@row(3000)
def delayed_imports(n: int) -> Commands:
    helper = PE.assemble(PE.function("__delayLoadHelper2"), "helper.o")
    return [import_library(n), PE.link(PE.callers(n), helper, "lib.lib /delayload:lib.dll")]


@row(3000)
def imports_from_a_dll(n: int) -> Commands:
    return [import_library(n), MINGW.link(MINGW.callers(n), "lib.dll")]


@row(3000)
def pseudo_relocations(n: int) -> Commands:
    runtime = MINGW.assemble(MINGW.function("_pei386_runtime_relocator"), "runtime.o")
    return [import_library(n, "DATA"), MINGW.link(MINGW.assemble(MINGW.table(n, "f{i}")), runtime, "lib.lib")]


@row(3000)
def local_imports(n: int) -> Commands:
    """Each `dllimport` is of a function in the same image."""
    return [PE.link(PE.assemble(PE.table(n, "__imp_f{i}"), "table.o"), PE.functions(n))]


@row(3000)
def associated_sections(n: int) -> Commands:
    """Each goes with the one before it."""
    chain = "".join(f'.section .rdata,"dr",associative,f{i}\nf{i + 1}: .byte 1\n' for i in range(n))
    return [PE.link(PE.assemble(PE.function("f0") + chain), "/opt:ref /include:f0")]


@row(2000)
def section_flags(n: int) -> Commands:
    return [PE.link(PE.assemble(each(n, '.section s{i},"dw"\n.byte 1\n')), each(n, "/merge:s{i}=t{i} /section:t{i},r "))]


@row(5000)
def guarded_functions(n: int) -> Commands:
    return [PE.link(PE.assemble(each(n, PE.function("f{i}")) + PE.table(n, "f{i}")), "/guard:cf")]
