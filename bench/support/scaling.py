"""Measures how a link grows with its input and shrinks with threads, and what the smallest costs.

See docs/performance.md.
"""
import argparse
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path
from subprocess import CalledProcessError, check_output

from common import TMPFS, WORKLOADS, Workload, locate, peers, prepare, stop
from growth import ROWS
from race import Record, Runner

LARGE = ["elf-llvm", "elf-rust", "elf-rust-zlib", "elf-rust-zstd", "pe-dll", "macho-dylib", "wasm-module"]
GROWING = [("elf-exports-100k", "elf-exports-1m"), ("macho-exports-100k", "macho-exports-1m")]
HELLO = Workload("elf-hello", "gnu", "hello")
HELLO_ROUNDS = 20  # times the others': a link of a few milliseconds varies more
GROWTH_ROUNDS = 3  # at most: the rows are many, and the least processor time varies little
VERSIONS, VERSION_ROUNDS, MOST_FOR_VERSIONS = 20, 5, 1.1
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


def grows_in_step(linker: str, name: str, scale: float, rounds: int) -> bool:
    row = ROWS[name]
    count = max(round(row.size * scale), 2)
    try:
        small, large = row.measure(linker, count, rounds), row.measure(linker, 10 * count, rounds)
    except (ChildProcessError, CalledProcessError) as error:
        print(f"{name:<42}{count:7}  FAILED  {error}", flush=True)
        return False
    time, memory = large.seconds / small.seconds, large.mebibytes / small.mebibytes
    met = max(time, memory) <= MOST_GROWTH
    print(f"{name:<42}{count:7}{large.seconds * 1e3:9.0f}{time:9.1f}{large.mebibytes:9.0f}{memory:10.1f}"
          + ("" if met else "  FAILED"), flush=True)
    return met


def growth(linker: str, names: list[str], scale: float, rounds: int) -> bool:
    print(f"{'from N to ten times N':<42}      N   cpu ms   x time      MiB  x memory")
    failures = sum(not grows_in_step(linker, name, scale, rounds) for name in names)
    print(f"{len(names) - failures} rows passed, {failures} failed\n")
    return failures == 0


def exports(linker: str, rounds: int, out: Path) -> bool:
    print(f"\n{'ten times the exports':<22}     x time      x memory")
    met = True
    for names in GROWING:
        small, large = measure([(WORKLOADS[name], start(linker, WORKLOADS[name])) for name in names], rounds, out)
        time, memory = (large[figure] / small[figure] for figure in ("wall_s", "rss_bytes"))
        print(f"{names[1]:<22}{time:11.1f}{memory:14.1f}")
        met &= max(time, memory) <= MOST_GROWTH
    return met


def versions(linker: str, rounds: int, out: Path) -> bool:
    """One list of exports, with no versions and with one on every line. One name in a hundred has an older one too."""
    workload = WORKLOADS[GROWING[0][0]]
    objects = sorted(workload.folder.glob("in/*.o"))
    symbols = map(str.split, check_output(["llvm-nm", "-gp", "--defined-only", *objects], text=True).splitlines())
    names = [words[2] for words in symbols if words[1:2] == ["T"]]
    lists = {"plain": names, "versioned": [
        *(f"{name} SINCE=RACE_1.{1 + index % VERSIONS}" for index, name in enumerate(names)),
        *(f"{name} COMPAT=RACE_1.0" for name in names[::100])]}
    links = []
    for title, lines in lists.items():
        path = out.with_name(f"{title}.def")
        path.write_text("\n".join(["EXPORTS", *lines, ""]))
        links.append((workload, [*start(linker, workload), "--def", str(path)]))
    plain, versioned = (float(row["wall_s"]) for row in measure(links, rounds * VERSION_ROUNDS, out))
    print(f"\n{'a list of exports':<22}   plain ms  versioned ms   x time")
    print(f"{workload.name:<22}{plain * 1e3:11.1f}{versioned * 1e3:14.1f}{versioned / plain:9.2f}")
    return versioned / plain <= MOST_FOR_VERSIONS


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
    parser.add_argument("--scale", type=float, default=1, metavar="F", help="multiplies each row's size; at most 1")
    parser.add_argument("rows", nargs="*", metavar="GLOB", help="measure only growth, and only these rows")
    options = parser.parse_args()
    if options.rounds < 1:
        stop("--rounds must be at least 1")
    if not 0 < options.scale <= 1:
        stop("--scale must be above 0 and at most 1, since some rows come near a format's limits")
    names = [name for name in sorted(ROWS) if any(fnmatch(name, glob) for glob in options.rows or ["*"])]
    if not names:
        stop(f"no row matches; they are {', '.join(sorted(ROWS))}")
    linker = locate(options.linker)
    met = [growth(linker, names, options.scale, min(options.rounds, GROWTH_ROUNDS))]
    if not options.rows:
        prepare([*LARGE, *(name for pair in GROWING for name in pair), HELLO.name])
        with tempfile.TemporaryDirectory(dir=TMPFS) as scratch:
            met += [part(linker, options.rounds, Path(scratch) / "out") for part in (threads, exports, versions, hello)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
