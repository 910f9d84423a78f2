"""How each format spells the same things, in assembly and in its linker's dialect. `NAME` stands for a name."""
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .rows import each, write


@dataclass(frozen=True)
class Format:
    name: str
    triple: str
    target: str  # and kind, for `downhaul link`
    linker: str  # a command that makes `out`, drops nothing and exports what it does by default
    start: str  # of a function in a section of its own
    end: str
    call: str
    declare: str  # a function that is defined elsewhere
    data: str  # starts a section
    pointer: str
    under: str = ""  # before each C name

    def __str__(self) -> str:
        return self.name

    def function(self, name: str, callee: str = "", binding: str = ".globl") -> str:
        symbol, other = self.under + name, self.under + callee
        before, body = (self.declare.replace("NAME", other), self.call.replace("NAME", other)) if callee else ("", "")
        return f"{before}\n{binding} {symbol}\n{self.start.replace('NAME', symbol)}\n{body}\n{self.end}\n"

    def table(self, count: int, name: str) -> str:
        """Data that points to `count` symbols. `name` is a text for `each`."""
        label = f"{self.under}table"
        entries = each(count, f"{self.pointer} {self.under}{name}\n")
        size = f".size {label}, . - {label}\n" if self.name == "wasm" else ""
        return f"{self.data}\n.p2align 3\n.globl {label}\n{label}:\n{entries}{size}"

    def assemble(self, source: str, path: str = "in.o", *flags: str) -> str:
        ending = ".subsections_via_symbols\n" if self.name == "macho" else ""
        command = ["llvm-mc", f"-triple={self.triple}", "-filetype=obj", "-o", path, *flags]
        subprocess.run(command, input=source + ending, text=True, check=True)
        return path

    def functions(self, count: int) -> str:
        """An object with the functions f0, f1 and so on."""
        return self.assemble(each(count, self.function("f{i}")))

    def callers(self, count: int, path: str = "in.o") -> str:
        """An object whose functions g0, g1 and so on call f0, f1 and so on."""
        return self.assemble(each(count, self.function("g{i}", "f{i}")), path)

    def link(self, *arguments: str) -> str:
        return " ".join([self.linker, *arguments])


ELF_START = '.section .text.NAME,"ax"\n.type NAME,@function\nNAME:'
ELF = Format("elf", "x86_64-linux-gnu", "-t linux-x86_64 -k shared", "-flavor gnu -shared -o out",
             ELF_START, "ret", "call NAME@PLT", "", ".data", ".quad")
AARCH64 = Format("elf-aarch64", "aarch64-linux-gnu", "-t linux-aarch64 -k shared", "-flavor gnu -m aarch64linux -shared -o out",
                 ELF_START, "ret", "bl NAME", "", ".data", ".quad")
RISCV = Format("elf-riscv", "riscv64-linux-gnu", "-t linux-riscv64 -k shared", "-flavor gnu -m elf64lriscv -shared -o out",
               ELF_START, "ret", "call NAME", "", ".data", ".quad")
PE = Format("pe", "x86_64-pc-windows-msvc", "-t windows-x86_64 -k shared", "-flavor link /dll /noentry /opt:noref /out:out",
            '.section .text,"xr",one_only,NAME\nNAME:', "ret", "call NAME", "", ".data", ".quad")
MINGW = Format("mingw", "x86_64-w64-mingw32", "-t windows-x86_64 --env gnu -k shared", "-flavor gnu -m i386pep -shared -o out",
               ".text\nNAME:", "ret", "call NAME", "", ".data", ".quad")
MACHO = Format("macho", "arm64-apple-macos13", "-t darwin-aarch64 -k shared",
               "-flavor darwin -arch arm64 -platform_version macos 13.0 13.0 -dylib -o out",
               ".text\n.p2align 2\nNAME:", "ret", "bl NAME", "", ".data", ".quad", "_")
WASM = Format("wasm", "wasm32", "-t freestanding-wasm32 -k module", "-flavor wasm --no-entry --no-gc-sections -o out",
              '.section .text.NAME,"",@\nNAME:\n.functype NAME () -> ()', "end_function", "call NAME",
              ".functype NAME () -> ()", '.section .data.table,"",@', ".int32")
FORMATS = [ELF, PE, MACHO, WASM]

# In a file that `copies` multiplies, these stand for the copy's number and the next.
THIS, NEXT = "ThisOne", "NextOne"


def number(index: int) -> str:
    return f"{index:0{len(THIS)}}"


def copies(count: int, path: str) -> str:
    """Multiplies a file, far sooner than a tool could make each. Returns the copies' paths."""
    original = Path(path).read_bytes()
    for index in range(count):
        copy = original.replace(THIS.encode(), number(index).encode())
        Path(f"{index}{path}").write_bytes(copy.replace(NEXT.encode(), number((index + 1) % count).encode()))
    return each(count, f"{{i}}{path} ")


def archive(members: str, path: str = "in.a") -> str:
    subprocess.run(["llvm-ar", "qc", path, "@" + write("members.rsp", members)], check=True)
    return path
