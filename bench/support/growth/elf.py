"""Rows that only ELF has."""
from .formats import AARCH64, ELF, NEXT, RISCV, THIS, archive, copies, number
from .rows import Commands, each, row, write

FIRMWARE = "link in.o -o out -t freestanding-x86_64 -k bin --layout in.layout"


@row(3000)
def version_nodes(n: int) -> Commands:
    """Each inherits from the one before it."""
    script = "".join(f"V{i} {{ f{i}; }} {f'V{i - 1}' if i else ''};\n" for i in range(n))
    return [ELF.link(ELF.functions(n), "--version-script", write("in.map", script))]


@row(3000)
def listed_versions(n: int) -> Commands:
    """Each export has a version of its own, and the first has an old definition in every other."""
    lines = "".join(f"f{i} SINCE=V{i}\n" + (f"f0 = f{i} COMPAT=V{i}\n" if i else "") for i in range(n))
    return [ELF.link(ELF.functions(n), "--def", write("in.def", f"EXPORTS\n{lines}"))]


@row(10_000)
def version_names(n: int) -> Commands:
    return [ELF.link(ELF.functions(n), "--version-script", write("in.map", f"V {{ global: {each(n, 'f{i}; ')} local: *; }};"))]


@row(5000)
def version_cpp_names(n: int) -> Commands:
    source = "".join(ELF.function(f"_Z8f{number(i)}v") for i in range(n))
    names = "".join(f'"f{number(i)}()"; ' for i in range(n))
    script = write("in.map", f'V {{ global: extern "C++" {{ {names} }}; local: *; }};')
    return [ELF.link(ELF.assemble(source), "--version-script", script)]


@row(8000)
def version_globs(n: int) -> Commands:
    """A glob for every tenth symbol. Some start with a wildcard."""
    script = write("in.map", f"{{ global: {each(n // 20, 'f{i}_*; *_f{i}; ')} local: *; }};")
    return [ELF.link(ELF.functions(n), "--version-script", script)]


@row(3000)
def versions_of_one_name(n: int) -> Commands:
    source = each(n, ELF.function("f{i}") + ".symver f{i}, f@V{i}\n")
    return [ELF.link(ELF.assemble(source), "--version-script", write("in.map", each(n, "V{i} {{ }};\n")))]


@row(3000)
def needed_versions(n: int) -> Commands:
    script = write("in.map", each(n, "V{i} {{ f{i}; }};\n"))
    return [ELF.link(ELF.functions(n), "--version-script", script, "-o lib.so"), ELF.link(ELF.callers(n, "callers.o"), "lib.so")]


@row(5000)
def dynamic_list(n: int) -> Commands:
    return [ELF.link(ELF.functions(n), "--dynamic-list", write("in.list", f"{{ {each(n, 'f{i}; ')} }};"))]


@row(3000)
def dynamic_symbol_flags(n: int) -> Commands:
    return [ELF.link(ELF.functions(n), each(n // 2, "--export-dynamic-symbol f{i} --export-dynamic-symbol g{i}* "))]


@row(5000)
def retained_symbols(n: int) -> Commands:
    return [ELF.link(ELF.functions(n), "--retain-symbols-file", write("in.list", each(n, "f{i}\n")))]


@row(1000)
def excluded_libraries(n: int) -> Commands:
    paths = copies(n, archive(ELF.assemble(ELF.function(f"f{THIS}", f"f{NEXT}"))))
    return [ELF.link("--whole-archive", paths, each(n, "--exclude-libs {i}in.a "))]


@row(1000)
def script_inputs(n: int) -> Commands:
    paths = copies(n, ELF.assemble(ELF.function(f"f{THIS}")))
    return [ELF.link(write("in.ld", f"GROUP({paths})"), "--dependency-file out.d")]


@row(3000)
def copy_relocations(n: int) -> Commands:
    variables = ELF.assemble(".data\n" + each(n, ".globl d{i}\n.type d{i},@object\n.size d{i},8\nd{i}: .quad 0\n"), "lib.o")
    user = ELF.assemble(".globl _start\n_start:\n" + each(n, "mov d{i}(%rip), %eax\n"))
    return [ELF.link(variables, "-o lib.so"), f"-flavor gnu {user} lib.so -o out"]


@row(5000)
def got_entries(n: int) -> Commands:
    return [ELF.link(ELF.assemble(each(n, "mov d{i}@GOTPCREL(%rip), %rax\n")))]


@row(5000)
def ifuncs(n: int) -> Commands:
    return [ELF.link(ELF.assemble(each(n, ".type f{i},@gnu_indirect_function\nf{i}: call f{j}\n")))]


@row(3000)
def link_order_sections(n: int) -> Commands:
    source = each(n, ELF.function("f{i}") + '.section meta,"awo",@progbits,f{i}\n.quad f{i}\n')
    return [ELF.link(ELF.assemble(source), "--gc-sections")]


@row(3000)
def linkonce_sections(n: int) -> Commands:
    source = each(n, '.section .gnu.linkonce.t.f{i},"ax"\n.weak f{i}\nf{i}: ret\n')
    return [ELF.link(ELF.assemble(source), ELF.assemble(source, "again.o"))]


@row(2000)
def warning_sections(n: int) -> Commands:
    source = each(n, ELF.function("f{i}") + '.section .gnu.warning.f{i}\n.asciz "f{i} is unsafe"\n')
    return [ELF.link(ELF.callers(n, "callers.o"), ELF.assemble(source))]


@row(3000)
def common_warnings(n: int) -> Commands:
    small, large = (each(n, f".comm c{{i}}, {size}\n") for size in (4, 8))
    return [ELF.link(ELF.assemble(small), ELF.assemble(large, "again.o"), "--warn-common")]


@row(2000)
def text_relocation_warnings(n: int) -> Commands:
    return [ELF.link(ELF.assemble(each(n, ELF.function("f{i}") + ".quad f{i}\n")), "-z notext --warn-textrel")]


@row(3000, status=1)
def relocation_errors(n: int) -> Commands:
    return [ELF.link(ELF.assemble(each(n, ".globl f{i}\nf{i}: mov $f{i}, %eax\n")))]


@row(5000)
def collected_sections(n: int) -> Commands:
    return [ELF.link(ELF.assemble(each(n, ELF.function("f{i}", binding=".local"))), "--gc-sections --print-gc-sections")]


@row(3000)
def relocatable_sections(n: int) -> Commands:
    source = each(n, '.section .text.f{i},"axG",@progbits,f{i},comdat\n.weak f{i}\nf{i}: call f{j}\n')
    return [f"-flavor gnu -r {ELF.assemble(source)} -o out"]


@row(5000)
def emitted_relocations(n: int) -> Commands:
    return [ELF.link(ELF.callers(n), "--emit-relocs")]


@row(20_000)
def packed_relocations(n: int) -> Commands:
    return [ELF.link(ELF.assemble("f: ret\n" + ELF.table(n, "f")), "-z pack-relative-relocs")]


@row(1000)
def indexed_units(n: int) -> Commands:
    return [ELF.link(copies(n, ELF.assemble(ELF.function(f"f{THIS}"), "in.o", "-g")), "--gdb-index")]


@row(1000)
def section_starts(n: int) -> Commands:
    flags = "".join(f"--section-start .s{i}={0x1000000 + 0x1000 * i:#x} " for i in range(n))
    return [ELF.link(ELF.assemble(each(n, '.section .s{i},"ax"\nret\n')), flags)]


@row(3000)
def thunks(n: int) -> Commands:
    source = '.section .near,"ax"\n' + each(n, "bl f{i}\n") + '.section .far,"ax"\n' + each(n, "f{i}: ret\n")
    return [AARCH64.link(AARCH64.assemble(source), "--section-start .near=0x1000000 --section-start .far=0x40000000")]


@row(10_000)
def errata(n: int) -> Commands:
    """Local functions in one section, each with data after it, and sequences that errata 843419 and 835769 can strike."""
    body = "adrp x0, f{i}\nldr x1, [x1]\nldr x2, [x0]\nmadd x3, x4, x5, x6\n" * 4
    source = each(n, f".type f{{i}},@function\nf{{i}}:\n{body}ret\n.word 0\n")
    return [AARCH64.link(AARCH64.assemble(source), "--fix-cortex-a53-843419 --fix-cortex-a53-835769")]


@row(5000)
def relaxations(n: int) -> Commands:
    """RISC-V calls that shrink, pairs of relocations and padding, in one section."""
    source = each(n, ".p2align 3\nf{i}: call f{j}\nlla a0, f{j}\n") + ".data\n" + each(n, ".word f{j} - f{i}\n")
    return [RISCV.link(RISCV.assemble(source, "in.o", "-mattr=+relax,+c"))]


def firmware(n: int, layout: str) -> None:
    ELF.assemble(".globl _start\n_start:\n" + each(n, '.section .s{i},"ax"\nret\n'))
    write("in.layout", layout)


@row(6000)
def layout_offsets(n: int) -> Commands:
    firmware(n, "".join(f"offset = .s{i},{16 * i}\n" for i in range(n)))
    return [f"{FIRMWARE} --format flat"]


@row(3000)
def layout_sections(n: int) -> Commands:
    firmware(n, "region = rom,0,0x1000000,rx\n" + each(n, "section = .s{i}\n"))
    return [FIRMWARE]


@row(1000)
def layout_regions(n: int) -> Commands:
    firmware(n, "".join(f"region = r{i},{16 * i},16,rx\nrun-region = .s{i},r{i}\n" for i in range(n)))
    return [f"{FIRMWARE} --no-gc-sections"]


@row(1000)
def layout_unknown_sections(n: int) -> Commands:
    firmware(n, each(n, "section = .t{i}\n"))
    return [f"{FIRMWARE} --format flat"]
