"""Rows for the timing report."""
from .formats import AARCH64, ELF, FORMATS, RISCV, Format
from .rows import Commands, each, row, rows

REPORT = "--no-gc-sections --needs-dit marked.o --timing-report report.json -o out"


@rows([*FORMATS, AARCH64, RISCV], 5000)
def timing_call_chain(form: Format, n: int) -> Commands:
    """A marked function starts a chain of unmarked ones, whose last calls another marked one."""
    marked = form.assemble(form.function("first", "f0") + form.function(f"f{n}"), "marked.o")
    chain = form.assemble("".join(form.function(f"f{i}", f"f{i + 1}") for i in range(n)))
    return [f"link {marked} {chain} {form.target} --export first {REPORT}"]


@row(5000)
def hazards_with_lines(n: int) -> Commands:
    return [f"link {ELF.assemble('f:' + each(n, ' div %ecx;') + ' ret', 'marked.o', '-g')} {ELF.target} {REPORT}"]


@row(2000)
def computed_gotos(n: int) -> Commands:
    """Each case jumps through the one table of them all."""
    code = ".type f, @function; f: lea table(%rip), %rbx; jmp *(%rbx,%rdi,8)\n" + each(n, ".L{i}: jmp *(%rbx,%rdi,8)\n")
    table = '.section .data.rel.ro, "aw"; table:\n' + each(n, ".quad .L{i}\n")
    return [f"link {ELF.assemble(code + table, 'marked.o')} {ELF.target} {REPORT}"]
