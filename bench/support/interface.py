"""Races `header` against abidw and `diff` against abidiff. See docs/performance.md."""
import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import TMPFS, locate, stop
from race import Runner

LIBPYTHON = Path("/usr/lib/x86_64-linux-gnu/libpython3.11d.so.1.0")


def check(program: str, library: Path, public: list[str]) -> None:
    """A header counts only if it compiles and admits nearly every export."""
    header = json.loads(subprocess.check_output([program, "header", library, "--json", *public]))
    subprocess.run(["gcc", "-std=c11", "-Wall", "-Werror", "-fsyntax-only", "-xc", "-"], input=header["header"],
                   text=True, check=True)
    admitted, total = sum(row["status"] == "admitted" for row in header["exports"]), len(header["exports"])
    print(f"{library.name}: {admitted} of {total} exports admitted\n")
    if admitted < 0.95 * total:
        stop("fewer than 95% of the exports are admitted", 1)


def main() -> int:
    parser = argparse.ArgumentParser("bench/interface", description=__doc__)
    parser.add_argument("--linker", metavar="PROGRAM", help="by default, a release build of downhaul")
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    parser.add_argument("--min-speedup", type=float, default=10, metavar="R")
    parser.add_argument("--public", default="Include/*.h", metavar="GLOB", help="the library's public headers")
    parser.add_argument("library", nargs="?", type=Path, default=LIBPYTHON, help="an ELF library with DWARF")
    options = parser.parse_args()
    if options.rounds < 1:
        stop("--rounds must be at least 1")
    program, library, status = locate(options.linker), options.library.resolve(), 0
    public = ["--public", options.public]
    check(program, library, [])
    check(program, library, public)

    with tempfile.TemporaryDirectory(dir=TMPFS) as name:
        scratch, old = Path(name), str(library)
        out, new = scratch / "out", str(shutil.copy(library, scratch / "copy.so"))
        print(f"{'':<26}  wall ms   cpu ms   RSS MB")
        for ours, theirs in [(["header", old, "-o", f"{out}/made.h"], ["abidw", old, "--out-file", f"{out}/made.xml"]),
                             (["diff", old, new, "--exit-code"], ["abidiff", old, new])]:
            runners = [Runner(f"downhaul {ours[0]}", [program, *ours], 600),
                       Runner(f"downhaul {ours[0]} --public", [program, *ours, *public], 600),
                       Runner(theirs[0], theirs, 600)]
            for runner in runners * options.rounds:
                runner.run(scratch, out)
                if runner.error:
                    stop(f"{runner.name}: {runner.error}", 1)
            *products, peer = rows = [runner.record() for runner in runners]
            for runner, row in zip(runners, rows):
                print(f"{runner.name:<26}{row['wall_s'] * 1e3:9.0f}{row['cpu_s'] * 1e3:9.0f}{row['rss_bytes'] / 1e6:9.0f}")
            for runner, product in zip(runners, products):
                speedup, memory = peer["wall_s"] / product["wall_s"], product["rss_bytes"] / peer["rss_bytes"]
                print(f"  {runner.name}: {speedup:.1f} times as fast, in {memory:.2f} of the memory")
                status |= speedup < options.min_speedup or memory >= 1
            print(flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
