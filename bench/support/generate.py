"""Makes the inputs that are not real. Writes under in/, and prints the files, one a line.

  generate.py copies COUNT OBJECT...   the objects, and copies of them with every symbol renamed
  generate.py exports FORMAT COUNT     objects that define COUNT functions with C++-like names
"""
import random
import re
import string
import subprocess
import sys
from pathlib import Path

PREFIX = re.compile(rb"sqlite3|lua(?:[A-Zi]?|open)_|ZSTD|(?:FSE|HUF|HIST|ERR|POOL|race)_|g_debuglevel")
WORDS = [
    "Array", "Block", "Buffer", "Builder", "Cache", "Context", "Cursor", "Decoder", "Entry", "Event", "File",
    "Frame", "Graph", "Handle", "Index", "Item", "Layout", "List", "Loader", "Map", "Node", "Parser",
    "Pool", "Query", "Range", "Reader", "Scope", "Session", "State", "Stream", "Table", "Value",
]
PER_OBJECT = 5000
# triple, symbol prefix, return a number, jump to a symbol, start of a function, end of the file
TARGETS = {
    "elf": ("x86_64-linux-gnu", "", "movl ${},%eax\nret", "jmp {}@PLT", ".type {},@function\n", '.section .note.GNU-stack,""'),
    "macho": ("arm64-apple-macos13", "_", "mov w0,#{}\nret", "b {}", "", ".subsections_via_symbols"),
    "pe": ("x86_64-pc-windows-msvc", "", "movl ${},%eax\nret", "jmp {}", "", ""),
}


def copies(count: int, objects: list[Path]) -> None:
    """Overwrites the first two letters of each name, in symbols and DWARF alike, so no offset moves."""
    tags = ["", *(f"Q{letter}" for letter in string.ascii_lowercase[: count - 1])]
    for path in objects:
        data = bytearray(path.read_bytes())
        places = [match.start() for match in PREFIX.finditer(data)]
        for tag in tags:
            for at in places:
                data[at : at + len(tag)] = tag.encode()
            Path("in", tag + path.name).write_bytes(data)
    # One whole library after another: ld64 takes neighbours with the same source file for one object.
    print(*(f"in/{tag}{path.name}" for tag in tags for path in objects), sep="\n")


def exports(form: str, count: int) -> None:
    """One function in ten jumps to an earlier one, and one in ten has its address in a table."""
    triple, under, give, jump, start, end = TARGETS[form]
    chance = random.Random(0)
    names: list[str] = []
    for base in range(0, count, PER_OBJECT):
        text = [".text\n.p2align 2"]
        for index in range(base, base + PER_OBJECT):
            if index % 25 == 0:
                scope = [chance.choice(WORDS).lower(), "".join(chance.choices(WORDS, k=2)) + str(index // 25)]
            parts = [*scope, f"{chance.choice(('get', 'set', 'make', 'find'))}{chance.choice(WORDS)}{index % 25}"]
            name = f"{under}_ZN4race{''.join(f'{len(part)}{part}' for part in parts)}Ev"
            if index == count - 1:  # the probe runs through every object, by way of each one's first function
                name, body = f"{under}race_probe", jump.format(names[base])
            elif index == 0 or index % 10:
                body = give.format((index + 42) % 1000)
            else:
                body = jump.format(names[base - PER_OBJECT] if index == base else chance.choice(names))
            names.append(name)
            text.append(f".globl {name}\n{start.format(name)}{name}:\n{body}")
        text += [".data\n.p2align 3", f".globl {under}race_table{base}\n{under}race_table{base}:"]
        text += [*(f".quad {name}" for name in names[base::10]), end, ""]
        path = f"in/{base // PER_OBJECT}.o"
        command = ["llvm-mc", f"-triple={triple}", "-filetype=obj", "-o", path]
        subprocess.run(command, input="\n".join(text), text=True, check=True)
        print(path)


Path("in").mkdir(exist_ok=True)
match sys.argv[1:]:
    case ["copies", count, *objects]:
        copies(int(count), [Path(name) for name in objects])
    case ["exports", form, count]:
        exports(form, int(count))
    case _:
        sys.exit(__doc__)
