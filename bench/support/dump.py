"""Times dump against llvm-readobj, and writes the system's libraries back. See docs/performance.md."""
import argparse
import filecmp
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from common import TMPFS, locate
from race import Runner

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
KINDS = {b"\x7fELF": "ELF files", b"!<ar": "archives", b"!<th": "archives", b"MZ": "PE images"}


def is_fast(program: str, rounds: int, scratch: Path) -> bool:
    library = str(next(LIBRARIES.glob("libLLVM.so.22*")))
    peer = ["llvm-readobj", "--sections", "--symbols", "--dyn-symbols", "--relocations", library]
    pairs = {"text": ([], []), "JSON": (["--json"], ["--elf-output-style=JSON"])}
    print(f"{Path(library).name:<20}  wall ms   cpu ms   RSS MB    x time")
    ratios: list[float] = []
    for form, (flags, peer_flags) in pairs.items():
        runners = [Runner("downhaul", [program, "dump", library, *flags], 60), Runner("llvm-readobj", peer + peer_flags, 60)]
        for _ in range(rounds):
            for runner in runners:
                runner.run(scratch, scratch / "out")
        rows = [runner.record() for runner in runners]
        if errors := [row["error"] for row in rows if "error" in row]:
            sys.exit(f"dump: {errors[0]}")
        ratios.append(rows[0]["wall_s"] / rows[1]["wall_s"])
        for runner, row in zip(runners, rows):
            print(f"  {runner.name + ', ' + form:<18}{row['wall_s'] * 1e3:9.0f}{row['cpu_s'] * 1e3:9.0f}"
                  f"{row['rss_bytes'] / 1e6:9.0f}{row['wall_s'] / rows[1]['wall_s']:10.2f}")
    return max(ratios) <= 1


def comes_back(program: str, scratch: Path) -> bool:
    """Wine's DLLs lie under the library folder too."""
    same: Counter[str] = Counter()
    failures = 0
    for path in sorted(path for path in LIBRARIES.rglob("*") if path.is_file() and not path.is_symlink()):
        with path.open("rb") as file:
            start = file.read(4)
        kind = KINDS.get(start) or KINDS.get(start[:2])
        if kind is None:
            continue
        done = subprocess.run([program, "dump", path, "--rewrite", scratch / "copy"], check=False)
        if done.returncode == 0 and filecmp.cmp(path, scratch / "copy", shallow=False):
            same[kind] += 1
        else:
            failures += 1
            print(f"  FAILED  {path}")
    print("written back byte for byte:", *(f"{count} {kind};" for kind, count in same.items()), failures, "failed")
    return failures == 0


def main() -> int:
    parser = argparse.ArgumentParser("bench/dump", description=__doc__)
    parser.add_argument("--linker", metavar="PROGRAM", help="by default, a release build of downhaul")
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    options = parser.parse_args()
    program = locate(options.linker)
    with tempfile.TemporaryDirectory(dir=TMPFS) as scratch:
        passed = [is_fast(program, max(options.rounds, 1), Path(scratch)), comes_back(program, Path(scratch))]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
