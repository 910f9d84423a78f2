"""Rows that several formats have, from native objects."""
import subprocess
from pathlib import Path

from .formats import AARCH64, ELF, FORMATS, MACHO, MINGW, NEXT, PE, RISCV, THIS, WASM, Format, archive, copies, number
from .rows import Commands, each, rows, write

UNDEFINED = {ELF: "-z defs", PE: "", MACHO: "", WASM: ""}
NAMED_SECTION = {
    ELF: '.section s{i},"aw"\n.byte 1\n',
    PE: '.section s{i},"dw"\n.byte 1\n',
    WASM: '.section s{i},"",@\nd{i}: .int8 1\n.size d{i}, 1\n',
}


def ring_of_objects(form: Format, n: int) -> str:
    """Objects that each call the next."""
    return copies(n, form.assemble(form.function(f"f{THIS}", f"f{NEXT}")))


def first_caller(form: Format) -> str:
    return form.assemble(form.function("start", f"f{number(0)}"), "start.o")


@rows([*FORMATS, AARCH64, RISCV], 6000)
def sections(form: Format, n: int) -> Commands:
    """A chain of calls, which garbage collection follows."""
    source = "".join(form.function(f"f{i}", f"f{i + 1}" if i + 1 < n else "") for i in range(n))
    return [f"link {form.assemble(source)} {form.target} --export f0 -o out"]


@rows([ELF, PE, MACHO], 10_000)
def local_symbols(form: Format, n: int) -> Commands:
    """In one section."""
    return [form.link(form.assemble(".text\n" + each(n, f"{form.under}f{{i}}: ret\n") + form.table(n, "f{i}")))]


@rows([ELF, PE, MACHO], 10_000)
def symbols_at_one_address(form: Format, n: int) -> Commands:
    aliases = each(n, f".globl {form.under}f{{i}}\n{form.under}f{{i}} = {form.under}real\n")
    return [form.link(form.assemble(form.function("real") + aliases + form.table(n, "f{i}")))]


@rows(FORMATS, 50_000)
def relocations(form: Format, n: int) -> Commands:
    return [form.link(form.assemble(form.function("f") + form.table(n, "f")))]


@rows(FORMATS, 2000)
def input_files(form: Format, n: int) -> Commands:
    return [form.link(ring_of_objects(form, n))]


@rows(FORMATS, 2000)
def members(form: Format, n: int) -> Commands:
    """Each is found only once the one before it is taken."""
    return [form.link(first_caller(form), archive(ring_of_objects(form, n)))]


@rows(FORMATS, 1000)
def archives(form: Format, n: int) -> Commands:
    """Each needs the one that stands before it."""
    paths = copies(n, archive(form.assemble(form.function(f"f{THIS}", f"f{NEXT}"))))
    return [form.link(first_caller(form), *reversed(paths.split()))]


@rows(FORMATS, 300)
def repeated_archive(form: Format, n: int) -> Commands:
    """One archive of N members, named N times, as build tools do for each user of a library."""
    return [form.link(first_caller(form), f"{archive(ring_of_objects(form, n))} " * n)]


@rows(FORMATS, 2000)
def members_written(form: Format, n: int) -> Commands:
    return [f"link {ring_of_objects(form, n)} {form.target.rpartition(' ')[0]} static -o out"]


@rows([ELF, PE], 500)
def shared_libraries(form: Format, n: int) -> Commands:
    if form == ELF:
        definition = form.assemble(form.function(f"f{THIS}"))
        subprocess.run(["ld.lld", "-shared", definition, "-soname", f"lib{THIS}.so", "-o", "lib"], check=True)
    else:
        exports = write("in.def", f"LIBRARY {THIS}.dll\nEXPORTS\nf{THIS}\n")
        subprocess.run(["llvm-dlltool", "-m", "i386:x86-64", "-d", exports, "-l", "lib"], check=True)
    callers = "".join(form.function(f"g{i}", f"f{number(i)}") for i in range(n))
    return [form.link(form.assemble(callers), copies(n, "lib"))]


@rows([ELF, PE, WASM], 3000)
def output_sections(form: Format, n: int) -> Commands:
    return [form.link(form.assemble(each(n, NAMED_SECTION[form])))]


def inline_function(form: Format, name: str) -> str:
    start = {
        ELF: '.section .text.NAME,"axG",@progbits,NAME,comdat\n.weak NAME\nNAME:',
        PE: '.section .text,"xr",discard,NAME\n.globl NAME\nNAME:',
        MACHO: ".globl _NAME\n.weak_definition _NAME\n.p2align 2\n_NAME:",
        WASM: '.section .text.NAME,"G",@,NAME,comdat\n.weak NAME\nNAME:\n.functype NAME () -> ()',
    }[form]
    return f"{start.replace('NAME', name)}\n{form.end}\n"


@rows(FORMATS, 5000)
def comdat_groups(form: Format, n: int) -> Commands:
    source = each(n, inline_function(form, "f{i}"))
    return [form.link(form.assemble(source), form.assemble(source, "again.o"))]


@rows(FORMATS, 2000)
def comdat_copies(form: Format, n: int) -> Commands:
    return [form.link(copies(n, form.assemble(inline_function(form, "f"))))]


@rows([ELF, PE, MACHO], 6000)
def commons(form: Format, n: int) -> Commands:
    small, large = (each(n, f".comm {form.under}c{{i}}, {size}\n") for size in (4, 8))
    return [form.link(form.assemble(small), form.assemble(large, "again.o"))]


@rows([ELF, MINGW, MACHO, WASM], 5000)
def weak_definitions(form: Format, n: int) -> Commands:
    weak = inline_function(form, "f{i}") if form == MACHO else form.function("f{i}", binding=".weak")
    return [form.link(form.assemble(each(n, weak), "weak.o"), form.functions(n))]


@rows([ELF, MINGW, MACHO, WASM], 5000)
def weak_references(form: Format, n: int) -> Commands:
    weak = ".weak_reference _f{i}\n" if form == MACHO else ".weak f{i}\n"
    allow = "-undefined dynamic_lookup" if form == MACHO else ""
    return [form.link(form.assemble(each(n, form.function("g{i}", "f{i}") + weak)), allow)]


@rows([ELF, PE, MINGW, MACHO, WASM], 3000)
def constructors(form: Format, n: int) -> Commands:
    """Each with a priority of its own, where the format has them."""
    section = {
        ELF: '.section .init_array.{i},"aw",@init_array',
        PE: '.section .CRT$XCT{i},"dr"',
        MINGW: '.section .ctors.{i},"dw"',
        MACHO: ".mod_init_func",
        WASM: '.section .init_array.{i},"",@\n.p2align 2',
    }[form]
    return [form.link(form.assemble(each(n, f"{form.function('f{i}')}{section}\n{form.pointer} {form.under}f{{i}}\n")))]


@rows([ELF, PE, MACHO], 10_000)
def strings(form: Format, n: int) -> Commands:
    """Strings that can be merged, with a pointer to each."""
    section = {
        ELF: '.section .rodata.str1.1,"aMS",@progbits,1',
        PE: '.section .rdata,"dr",discard,s{i}\n.globl s{i}',
        MACHO: ".cstring",
    }[form]
    texts = each(n, f'{section}\n{form.under}s{{i}}: .asciz "text {{i}}"\n')
    return [form.link(form.assemble(texts + form.table(n, "s{i}")))]


@rows([ELF, PE, MINGW, MACHO], 5000)
def frames(form: Format, n: int) -> Commands:
    seh = ".seh_proc f{i}\npush %rbx\n.seh_pushreg %rbx\n.seh_endprologue\npop %rbx\nret\n.seh_endproc\n"
    cfi = ".cfi_startproc\nnop\n.cfi_def_cfa_offset 1{i}8\nret\n.cfi_endproc\n"
    start = f".globl {form.under}f{{i}}\n{form.start.replace('NAME', form.under + 'f{i}')}\n"
    source = each(n, start + (seh if form in (PE, MINGW) else cfi))
    return [form.link(form.assemble(source), "--eh-frame-hdr" if form == ELF else "")]


@rows(FORMATS, 1000)
def debug_units(form: Format, n: int) -> Commands:
    source = form.function(f"f{THIS}") if form != PE else f".globl f{THIS}\nf{THIS}: ret\n"
    return [f"link {copies(n, form.assemble(source, 'in.o', '-g'))} {form.target} --no-gc-sections -o out"]


@rows([ELF, PE, MACHO], 5000)
def imports(form: Format, n: int) -> Commands:
    exports = write("in.def", "EXPORTS\n" + each(n, "f{i}\n"))
    return [f"link {form.functions(n)} {form.target} --def {exports} -o lib --interface lib.stub",
            form.link(form.callers(n, "callers.o"), "lib.stub")]


@rows(FORMATS, 5000)
def export_flags(form: Format, n: int) -> Commands:
    return [f"link {form.functions(n)} {form.target} -o out {each(n, '--export g{i}=f{i} ')}"]


@rows(FORMATS, 5000)
def def_lines(form: Format, n: int) -> Commands:
    """With the library that clients link against."""
    exports = write("in.def", "EXPORTS\n" + "".join(f"f{i} @{i + 1}\n" for i in range(n)))
    return [f"link {form.functions(n)} {form.target} -o out --def {exports} {'' if form == WASM else '--interface lib.stub'}"]


@rows(FORMATS, 5000)
def undefined_flags(form: Format, n: int) -> Commands:
    flag = "/include:f{i} " if form == PE else f"-u {form.under}f{{i}} "
    return [form.link(archive(form.functions(n)), each(n, flag))]


@rows([ELF, PE, MINGW, WASM], 2000)
def wraps(form: Format, n: int) -> Commands:
    wrappers = form.assemble(each(n, form.function("__wrap_f{i}", "__real_f{i}")), "wrappers.o")
    flags = each(n, "/wrap:f{i} " if form == PE else "--wrap f{i} ")
    return [form.link(form.functions(n), form.callers(n, "callers.o"), wrappers, flags)]


ALIAS = {ELF: "--defsym {}={} ", PE: "/alternatename:{}={} ", MACHO: "-alias _{1} _{0} "}


@rows(ALIAS, 3000)
def alias_flags(form: Format, n: int) -> Commands:
    flags = each(n, ALIAS[form].format("f{i}", "g{i}"))
    return [form.link(form.callers(n), flags)]


@rows([ELF, PE], 3000)
def alias_chain(form: Format, n: int) -> Commands:
    """Each alias stands for the one before it."""
    flags = "".join(ALIAS[form].format(f"f{i}", f"f{i - 1}" if i else "g0") for i in range(n))
    return [form.link(form.callers(n), flags)]


@rows([ELF, WASM], 3000)
def section_bounds(form: Format, n: int) -> Commands:
    source = each(n, NAMED_SECTION[form]) + form.table(n, f"__start_s{{i}}\n{form.pointer} __stop_s{{i}}")
    return [form.link(form.assemble(source))]


@rows(FORMATS, 3000, status=1)
def undefined_symbols(form: Format, n: int) -> Commands:
    return [form.link(form.callers(n), UNDEFINED[form])]


@rows([ELF, PE, WASM], 2000, status=1)
def unlimited_errors(form: Format, n: int) -> Commands:
    return [form.link(form.callers(n), UNDEFINED[form], "/errorlimit:0" if form == PE else "--error-limit=0")]


@rows(FORMATS, 3000, status=1)
def undefined_references(form: Format, n: int) -> Commands:
    return [form.link(form.assemble(each(n, form.function("g{i}", "absent"))), UNDEFINED[form])]


@rows(FORMATS, 3000, status=1)
def duplicate_symbols(form: Format, n: int) -> Commands:
    return [form.link(form.functions(n), form.assemble(each(n, form.function("f{i}")), "again.o"))]


@rows([ELF, PE, WASM], 3000)
def warnings(form: Format, n: int) -> Commands:
    return [form.link(form.callers(n), UNDEFINED[form], "/force:unresolved" if form == PE else "--warn-unresolved-symbols")]


@rows(FORMATS, 5000)
def map_lines(form: Format, n: int) -> Commands:
    return [f"link {form.functions(n)} {form.target} --no-gc-sections -o out --map out.map"]


@rows([ELF, PE, MACHO], 1000)
def marked_inputs(form: Format, n: int) -> Commands:
    source = f".set __mach_needs_dit, 1\n{form.function(f'f{THIS}', f'f{NEXT}')}{inline_function(form, 'shared')}"
    return [f"link {copies(n, form.assemble(source))} {form.target} --no-gc-sections -o out --map out.map -v"]


@rows([ELF, WASM], 3000)
def traced_symbols(form: Format, n: int) -> Commands:
    return [form.link(form.functions(n), each(n, "-y f{i} "))]


@rows([ELF, MACHO], 2000)
def run_paths(form: Format, n: int) -> Commands:
    return [form.link(form.functions(1), each(n, "-rpath /opt/{i} "))]


@rows(FORMATS, 200)
def library_folders(form: Format, n: int) -> Commands:
    """Libraries that each lie in a folder of their own."""
    for i in range(n):
        Path(f"d{i}").mkdir()
        write(f"d{i}/lib{i}.a", "!<arch>\n")
    flags = "/libpath:d{i} lib{i}.a " if form == PE else "-Ld{i} -l{i} "
    return [form.link(form.functions(1), each(n, flags))]
