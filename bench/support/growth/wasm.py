"""Rows that only wasm has."""
from .formats import WASM
from .rows import Commands, each, row, write


@row(3000)
def imports(n: int) -> Commands:
    return [WASM.link(WASM.callers(n), "--allow-undefined-file", write("in.list", each(n, "f{i}\n")))]


@row(3000)
def signatures(n: int) -> Commands:
    def parameters(i: int) -> str:
        return ", ".join("i64" if digit == "1" else "i32" for digit in f"{i:b}")

    return [WASM.link(WASM.assemble("".join(WASM.function(f"f{i}").replace("()", f"({parameters(i)})", 1) for i in range(n))))]


@row(2000)
def mismatched_calls(n: int) -> Commands:
    definitions = WASM.assemble(each(n, WASM.function("f{i}").replace("()", "(i32)", 1)), "definitions.o")
    return [WASM.link(WASM.callers(n), definitions)]


@row(5000)
def table_entries(n: int) -> Commands:
    return [WASM.link(WASM.assemble(each(n, WASM.function("f{i}")) + WASM.table(n, "f{i}")))]


@row(5000)
def globals_exported(n: int) -> Commands:
    return [WASM.link(WASM.assemble(each(n, ".globaltype g{i}, i32, immutable\n.globl g{i}\ng{i}:\n")), "--export-all")]


@row(3000)
def custom_sections(n: int) -> Commands:
    source = each(n, '.section .custom_section.s{i},"",@\n.int8 1\n')
    return [WASM.link(WASM.assemble(source), "--strip-all", each(n, "--keep-section s{i} "))]


@row(5000)
def strings(n: int) -> Commands:
    source = each(n, '.section .rodata.s{i},"S",@\ns{i}: .asciz "text {i}"\n.size s{i}, . - s{i}\n')
    return [WASM.link(WASM.assemble(source + WASM.table(n, "s{i}")))]
