"""Rows that only Mach-O has."""
from .formats import MACHO
from .rows import Commands, each, row, write


def stub(name: str, keys: str) -> str:
    return f"--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: /usr/lib/{name}.dylib\n{keys}"


def listed(key: str, inner: str, values: str) -> str:
    return f"{key}:\n  - targets: [ arm64-macos ]\n    {inner}: [ {values.rstrip(', ')} ]\n"


@row(5000)
def exported_symbols(n: int) -> Commands:
    return [MACHO.link(MACHO.functions(n), "-exported_symbols_list", write("in.list", each(n, "_f{i}\n")))]


@row(8000)
def exported_globs(n: int) -> Commands:
    """A glob for every tenth symbol. Some start with a wildcard."""
    return [MACHO.link(MACHO.functions(n), "-exported_symbols_list", write("in.list", each(n // 20, "_f{i}_*\n*_f{i}\n")))]


@row(5000)
def unexported_symbols(n: int) -> Commands:
    return [MACHO.link(MACHO.functions(n), each(n, "-unexported_symbol _f{i} "))]


@row(3000)
def reexported_symbols(n: int) -> Commands:
    library = write("lib.tbd", stub("lib", listed("exports", "symbols", each(n, "_f{i}, "))) + "...\n")
    return [MACHO.link(MACHO.callers(1), library, "-reexported_symbols_list", write("in.list", each(n, "_f{i}\n")))]


@row(500)
def reexported_libraries(n: int) -> Commands:
    """An umbrella's stub, which holds those of its parts."""
    umbrella = stub("all", listed("reexported-libraries", "libraries", each(n, "/usr/lib/{i}.dylib, ")))
    parts = each(n, stub("{i}", listed("exports", "symbols", "_f{i}")))
    return [MACHO.link(MACHO.callers(n), write("all.tbd", f"{umbrella}{parts}...\n"))]


@row(500)
def unused_libraries(n: int) -> Commands:
    paths = [write(f"{i}.tbd", stub(str(i), listed("exports", "symbols", f"_h{i}")) + "...\n") for i in range(n)]
    return [MACHO.link(MACHO.callers(n), *paths, "-dead_strip_dylibs -undefined dynamic_lookup")]


@row(5000)
def symbols_left_undefined(n: int) -> Commands:
    return [MACHO.link(MACHO.callers(n), each(n, "-U _f{i} "), "-no_fixup_chains -U dyld_stub_binder")]


@row(5000)
def ordered_symbols(n: int) -> Commands:
    order = write("in.order", "".join(f"_f{i}\n" for i in reversed(range(n))))
    return [MACHO.link(MACHO.functions(n), "-order_file", order)]


@row(3000)
def objc_stubs(n: int) -> Commands:
    return [MACHO.link(MACHO.assemble(each(n, MACHO.function("f{i}", "objc_msgSend$s{i}"))), "-U _objc_msgSend")]


@row(5000)
def data_in_code(n: int) -> Commands:
    return [MACHO.link(MACHO.assemble(each(n, MACHO.function("f{i}") + ".data_region\n.long 0\n.end_data_region\n")))]


@row(5000)
def alternate_entries(n: int) -> Commands:
    source = MACHO.function("f") + each(n, ".globl _f{i}\n.alt_entry _f{i}\n_f{i}: bl _f{i}\n")
    return [MACHO.link(MACHO.assemble(source), "-dead_strip")]


@row(1000)
def linker_options(n: int) -> Commands:
    for i in range(n):
        write(f"lib{i}.a", "!<arch>\n")
    return [MACHO.link(MACHO.assemble(each(n, '.linker_option "-l{i}"\n')), "-L.")]


@row(5000)
def debug_map(n: int) -> Commands:
    return [MACHO.link(MACHO.assemble(each(n, MACHO.function("f{i}")), "in.o", "-g"))]
