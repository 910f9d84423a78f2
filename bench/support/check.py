"""Judges a workload's output with real loaders and LLVM's readers; fails with one line of reason.

  check.py WORKLOAD OUTPUT   compares it with what was recorded, and runs it where it can be run
  check.py WORKLOAD          links the workload with lld, records what the readers say, and checks that
"""
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import chain, count
from pathlib import Path

from common import HERE, WORKLOADS, Workload, peers

LINKER_MADE = {"_init", "_fini", "_end", "end", "_etext", "etext", "_edata", "edata", "__bss_start", "_DYNAMIC",
               "_GLOBAL_OFFSET_TABLE_", "__dso_handle", "__executable_start", "__ehdr_start"}
LOAD = """import ctypes, os, sys
library = ctypes.CDLL(sys.argv[1], os.RTLD_NOW)
for name in sys.stdin.read().split(): library[name]
print(library.race_probe())"""
NODE = """const wasi = new (require('wasi').WASI)({version: 'preview1'});
const code = new WebAssembly.Module(require('fs').readFileSync(process.argv[1]));
const instance = new WebAssembly.Instance(code, wasi.getImportObject());
wasi.initialize(instance);
console.log(String(instance.exports.race_probe()));"""
PYTHON = "import json, math, re, zlib; print(json.loads(zlib.decompress(zlib.compress(b'[42]')))[0])"


def tool(*command: object, given: str = "") -> str:
    done = subprocess.run([str(word) for word in command], input=given, capture_output=True, text=True,
                          errors="replace", timeout=600, check=False)
    if done.returncode:
        reason = (done.stderr + done.stdout).strip().splitlines() or [""]
        sys.exit(f"{Path(str(command[0])).name} ended with {done.returncode}: {reason[-1][:160]}")
    return done.stdout


def exports(form: str, output: Path) -> set[str]:
    command, pattern = {
        "elf": (["llvm-nm", "-Dp", "--defined-only"], r"^\w+ \S ([^@\n]+)$"),
        "pe": (["llvm-readobj", "--coff-exports"], r"^  Name: (.+)$"),
        "macho": (["llvm-objdump", "--macho", "--exports-trie"], r"^0x\w+ +(\S+)"),
        "wasm": (["wasm-objdump", "-x", "-j", "Export"], r'-> "(.+)"$'),
    }[form]
    return set(re.findall(pattern, tool(*command, output), re.MULTILINE)) - LINKER_MADE


def functions(output: Path) -> list[tuple[str, str]]:
    """Each function's address and name, from the PDB if there is one, or else from the symbol table."""
    if (pdb := output.with_suffix(".pdb")).exists():
        base, *starts = re.findall(r"(?:ImageBase|VirtualAddress): (\w+)", tool("llvm-readobj", "-hS", output))
        publics = re.findall(r"`(\w+)`\n.*function, addr = (\d+):(\d+)", tool("llvm-pdbutil", "dump", "--publics", pdb))
        return [(f"{int(base, 16) + int(starts[int(n) - 1], 16) + int(at):x}", name) for name, n, at in publics]
    return re.findall(r"^(\w+) [TtW] (\w+)$", tool("llvm-nm", "-p", "--defined-only", output), re.MULTILINE)


def census(output: Path) -> Counter[str]:
    """How many types, variables and inlined calls a PDB describes."""
    found: Counter[str] = Counter()
    for option in "--type-stats", "--sym-stats":
        listing = tool("llvm-pdbutil", "dump", option, output.with_suffix(".pdb")).partition("Summary")[0]
        for kind, number in re.findall(r"(LF_STRUCTURE|LF_FIELDLIST|S_LOCAL|S_INLINESITE): +(\d+)", listing):
            found[kind] += int(number)
    return found


def check_pdb(output: Path) -> None:
    if sys.argv[2:]:  # by chance of sizes, lld may misplace a page of a file this large
        tool(HERE / "../../tests/acceptance/support/pdb-check", output)
    held = census(output)
    for kind, number in json.loads(Path("census.json").read_text()).items():
        if held[kind] < 0.95 * number:
            sys.exit(f"the PDB holds {held[kind]} {kind} records, and lld's {number}")


def symbolize(places: dict[str, tuple[object, int]]) -> dict[str, str]:
    """The file:line of each (binary, address), or nothing."""
    asked = "".join(f'"{binary}" {address:#x}\n' for binary, address in places.values())
    answers = tool("llvm-symbolizer", "--no-debuginfod", "--no-inlines", "-s", "--output-style=JSON", given=asked)
    frames = [json.loads(answer).get("Symbol", [{}])[0] for answer in answers.splitlines()]
    return {name: re.sub(r".*[/\\]", "", "{FileName}:{Line}".format_map(frame)) if frame.get("Line") else ""
            for name, frame in zip(places, frames, strict=True)}


def describe(workload: Workload, output: Path, places: dict[str, int]) -> dict[str, str]:
    """Each function's file:line. Mach-O cannot be loaded here, so there, also where its branches land."""
    facts = dict.fromkeys(places, "")
    has_dwarf = "exports" not in workload.name
    if workload.format == "wasm":  # from a file offset to one in the code section, past the body's size
        start = int(re.findall(r"Code start=(\w+)", tool("wasm-objdump", "-h", output))[0], 16)
        data = output.read_bytes()
        places = {name: next(i for i in count(at) if data[i] < 0x80) + 1 - start for name, at in places.items()}
    if workload.format != "macho":
        return symbolize({name: (output, at) for name, at in places.items()}) if has_dwarf else facts
    if has_dwarf:
        facts |= symbolize({
            name: (unit.partition("\n")[0].strip(" '"), int(there, 16))
            for unit in tool("dsymutil", "--dump-debug-map", output).split("- filename:")[1:]
            for name, there, here in re.findall(r"sym: (\w+), objAddr: (\w+), binAddr: (\w+)", unit)
            if places.get(name) == int(here, 16)})
    code = tool("llvm-objdump", f"--disassemble-symbols={','.join(places)}", output)
    for name, body in re.findall(r"^\w+ <(\w+)>:\n((?:.+\n)+)", code, re.MULTILINE):
        facts[name] += "".join(f" {callee}" for callee in re.findall(r"\tbl?\t\w+ <(?!__stubs)(\w+)>", body))
    return facts


def run(name: str, form: str, output: Path, exported: list[str]) -> str:
    if name == "elf-python":
        os.environ["PYTHONHOME"] = tool("x86_64-linux-gnu-python3.11d-config", "--prefix").strip()
        return tool(output, "-BSs", "-c", PYTHON)
    if form == "elf":
        return tool(sys.executable, "-c", LOAD, output, given="\n".join(exported[:: len(exported) // 20000 + 1]))
    if form == "pe":
        return tool("wine", "../host/host.exe", f"Z:{output}", "race_probe")
    return tool("node", "--no-warnings", "--no-turbo-fast-api-calls", "--wasm-lazy-compilation", "-e", NODE, output)


def check(workload: Workload, output: Path) -> None:
    name, form = workload.name, workload.format
    wanted, found = Path("exports.txt").read_text().split(), exports(form, output)
    if differing := found.symmetric_difference(wanted):
        sys.exit(f"{len(differing)} exports differ from lld's, such as {min(differing)}")
    if name == "pe-pdb":
        check_pdb(output)
    recorded = json.loads(Path("functions.json").read_text())
    places = {function: int(address, 16) for address, function in functions(output) if function in recorded}
    if missing := recorded.keys() - places.keys():
        sys.exit(f"the symbol table lacks {min(missing)}")
    for function, fact in describe(workload, output, places).items():
        if fact != recorded[function]:
            sys.exit(f"{function} reads as '{fact[:80]}', not '{recorded[function][:80]}'")
    if form == "elf":
        headers, method = tool("readelf", "-ntW", output), name.split("-")[-1].upper()
        if "Build ID" not in headers:
            sys.exit("no build ID")
        if method in ("ZLIB", "ZSTD") and not re.search(rf"\] \.debug_info\n.*\n.*\n +{method},", headers):
            sys.exit(f".debug_info is not compressed with {method.lower()}")
    if form != "macho" and (answer := run(name, form, output, wanted).strip()) != "42":
        sys.exit(f"the probe answered '{answer[:80]}', not 42")


def record(workload: Workload, output: Path) -> None:
    Path("exports.txt").write_text("\n".join(sorted(exports(workload.format, output))))
    if workload.name == "pe-pdb":
        Path("census.json").write_text(json.dumps(census(output)))
    found = functions(output)
    uses = Counter(chain.from_iterable(found))
    plain = sorted((name, at) for at, name in found if uses[name] == uses[at] == 1 and name not in LINKER_MADE)
    sample = {name: int(at, 16) for name, at in plain[:: len(plain) // 60 + 1]}
    Path("functions.json").write_text(json.dumps(describe(workload, output, sample), indent=0))


workload = WORKLOADS[sys.argv[1]]
with tempfile.TemporaryDirectory() as scratch:
    target = Path(sys.argv[2] if sys.argv[2:] else f"{scratch}/{workload.output}").absolute()
    os.chdir(workload.folder)
    if not sys.argv[2:]:
        tool(*peers(workload.format, workload.flavor)["lld"], *workload.arguments(target))
        record(workload, target)
    check(workload, target)
