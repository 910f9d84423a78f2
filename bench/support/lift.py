"""Times the lift of SQLite's optimised object against its compilation. See docs/performance.md."""
import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from common import HERE, TMPFS, locate, stop
from race import Runner

LIMIT = 1 / 50


def sqlite_source() -> str:
    script = ["bash", "-c", 'source "$0"; sqlite_source', str(HERE / "../../tests/acceptance/support/lib.bash")]
    return subprocess.check_output(script, text=True).strip() + "/sqlite3.c"


def measure(name: str, command: list[str], rounds: int, scratch: Path) -> float:
    runner = Runner(name, command, 600)
    for _ in range(rounds):
        runner.run(scratch, scratch / "out")
    row = runner.record()
    if "error" in row:
        stop(f"{name}: {row['error']}", 1)
    print(f"  {name:<18}{row['wall_s'] * 1e3:9.0f}{row['cpu_s'] * 1e3:9.0f}{row['rss_bytes'] / 1e6:9.0f}", flush=True)
    return float(row["wall_s"])


def main() -> int:
    parser = argparse.ArgumentParser("bench/lift", description=__doc__)
    parser.add_argument("--linker", metavar="PROGRAM", help="by default, a release build of downhaul")
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    options = parser.parse_args()
    compiling = ["clang", "-O2", "-g", "-fPIC", "-c", sqlite_source(), "-o", "sqlite3.o"]
    lifting = [locate(options.linker), "lift", "sqlite3.o", "-o", "sqlite3.json"]
    print(f"{'SQLite':<20}  wall ms   cpu ms   RSS MB")
    with tempfile.TemporaryDirectory(dir=TMPFS) as scratch:
        compiled = measure("clang -O2 -g", compiling, 1, Path(scratch))
        lifted = measure("downhaul lift", lifting, max(options.rounds, 1), Path(scratch))
    print(f"the lift takes 1/{compiled / lifted:.0f} of the compiler's time")
    return 0 if lifted < LIMIT * compiled else 1


if __name__ == "__main__":
    sys.exit(main())
