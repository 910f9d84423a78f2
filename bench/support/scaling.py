"""Measures how a link grows with its input and shrinks with threads, and what the smallest costs.

See docs/performance.md.
"""
import argparse
import sys
import tempfile
from pathlib import Path

from common import TMPFS, WORKLOADS, Workload, locate, peers, prepare, stop
from race import Record, Runner

LARGE = ["elf-llvm", "elf-rust", "elf-rust-zlib", "elf-rust-zstd", "pe-dll", "macho-dylib", "wasm-module"]
GROWING = [("elf-exports-100k", "elf-exports-1m"), ("macho-exports-100k", "macho-exports-1m")]
HELLO = Workload("elf-hello", "gnu", "hello")
HELLO_ROUNDS = 20  # times the others': a link of a few milliseconds varies more
LEAST_SPEEDUP, MOST_SERIAL, MOST_GROWTH = 1.7, 0.1, 12


def measure(links: list[tuple[Workload, list[str]]], rounds: int, out: Path) -> list[Record]:
    """Times each workload under the start of a command line, in interleaved rounds after a warm-up."""
    runners = [Runner(workload.name, start + workload.arguments(out / workload.output), 60) for workload, start in links]
    for turn in range(1 + rounds):
        for (workload, _), runner in zip(links, runners):
            runner.run(workload.folder, out)
            if runner.error:
                stop(f"{runner.name}: {runner.error}", 1)
            if turn == 0:
                runner.runs.clear()
    return [runner.record() for runner in runners]


def start(linker: str, workload: Workload) -> list[str]:
    return [linker, "-flavor", workload.flavor]


def threads(linker: str, rounds: int, out: Path) -> bool:
    print(f"{'':<20}  1 thread ms  2 threads ms   speed-up   serial")
    met = True
    for workload in (WORKLOADS[name] for name in LARGE):
        links = [(workload, [*start(linker, workload), f"--threads={count}"]) for count in (1, 2)]
        one, two = measure(links, rounds, out)
        speedup = one["wall_s"] / two["wall_s"]
        # Whenever only one of two threads works, a core's time goes unused.
        serial = (2 * two["wall_s"] - two["cpu_s"]) / one["wall_s"]
        print(f"{workload.name:<20}{one['wall_s'] * 1e3:13.0f}{two['wall_s'] * 1e3:14.0f}{speedup:11.2f}{serial:9.1%}")
        met &= speedup >= LEAST_SPEEDUP and serial < MOST_SERIAL
    return met


def growth(linker: str, rounds: int, out: Path) -> bool:
    print(f"\n{'ten times the exports':<22}     x time      x memory")
    met = True
    for names in GROWING:
        small, large = measure([(WORKLOADS[name], start(linker, WORKLOADS[name])) for name in names], rounds, out)
        time, memory = (large[figure] / small[figure] for figure in ("wall_s", "rss_bytes"))
        print(f"{names[1]:<22}{time:11.1f}{memory:14.1f}")
        met &= max(time, memory) <= MOST_GROWTH
    return met


def hello(linker: str, rounds: int, out: Path) -> bool:
    starts = {"product": start(linker, HELLO), **peers(HELLO.format, HELLO.flavor)}
    rows = measure([(HELLO, command) for command in starts.values()], rounds * HELLO_ROUNDS, out)
    print(f"\n{HELLO.name:<20}      wall ms")
    for name, row in zip(starts, rows):
        print(f"  {name:<18}{row['wall_s'] * 1e3:13.2f}")
    return min(rows, key=lambda row: row["wall_s"]) is rows[0]


def main() -> int:
    parser = argparse.ArgumentParser("bench/scaling", description=__doc__)
    parser.add_argument("--linker", metavar="PROGRAM", help="by default, a release build of downhaul")
    parser.add_argument("--rounds", type=int, default=11, metavar="N")
    options = parser.parse_args()
    if options.rounds < 1:
        stop("--rounds must be at least 1")
    linker = locate(options.linker)
    prepare([*LARGE, *(name for names in GROWING for name in names), HELLO.name])
    with tempfile.TemporaryDirectory(dir=TMPFS) as scratch:
        met = [part(linker, options.rounds, Path(scratch) / "out") for part in (threads, growth, hello)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
