"""Times a Mach-O link with --debug-file against lld and dsymutil together. See docs/performance.md."""
import argparse
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from common import TMPFS, WORKLOADS, locate, prepare, stop
from race import Runner

LIMIT = 1 / 3
WORKLOAD = WORKLOADS["macho-dylib"]


def measure(name: str, command: list[str], rounds: int, out: Path) -> float:
    runner = Runner(name, command, 600)
    for _ in range(rounds):
        runner.run(WORKLOAD.folder, out)
    row = runner.record()
    if "error" in row:
        stop(f"{name}: {row['error']}", 1)
    check(name, out / WORKLOAD.output)
    size = sum(path.stat().st_size for path in out.rglob("*") if path.is_file())
    print(f"  {name:<18}{row['wall_s'] * 1e3:9.0f}{row['cpu_s'] * 1e3:9.0f}{row['rss_bytes'] / 1e6:9.0f}{size / 1e6:9.1f}")
    return float(row["wall_s"])


def check(name: str, image: Path) -> None:
    """The bundle must place a function in its source file."""
    symbols = subprocess.check_output(["llvm-nm", "--defined-only", image], text=True)
    address = next(line.split()[0] for line in symbols.splitlines() if line.endswith(" _sqlite3_step"))
    if "sqlite3.c:" not in subprocess.check_output(["llvm-symbolizer", f"--obj={image}", f"0x{address}"], text=True):
        stop(f"{name}: the bundle has no line for sqlite3_step", 1)


def main() -> int:
    parser = argparse.ArgumentParser("bench/dsym", description=__doc__)
    parser.add_argument("--linker", metavar="PROGRAM", help="by default, a release build of downhaul")
    parser.add_argument("--rounds", type=int, default=3, metavar="N")
    options = parser.parse_args()
    linker, rounds = locate(options.linker), max(options.rounds, 1)
    prepare([WORKLOAD.name])
    arguments = (WORKLOAD.folder / "args.rsp").read_text().splitlines()
    inputs = [it for it in arguments if it.endswith(".o") or it.startswith(("-L", "-l"))]
    print(f"{WORKLOAD.name:<20}  wall ms   cpu ms   RSS MB   out MB")
    with tempfile.TemporaryDirectory(dir=TMPFS) as scratch:
        out = Path(scratch) / "out"
        image = out / WORKLOAD.output
        link = [linker, "link", *inputs, "-t", "darwin-aarch64", "-k", "shared", "-o", str(image)]
        ours = measure("downhaul", [*link, "--debug-file", f"{image}.dSYM"], rounds, out)
        steps = [["lld", "-flavor", "darwin", *WORKLOAD.arguments(image)], ["dsymutil", str(image)]]
        theirs = measure("lld and dsymutil", ["sh", "-c", " && ".join(map(shlex.join, steps))], rounds, out)
    print(f"downhaul takes {ours / theirs:.2f} of their time")
    return 0 if ours <= LIMIT * theirs else 1


if __name__ == "__main__":
    sys.exit(main())
