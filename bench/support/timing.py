"""Times a link with a timing report on all of libsodium, against llvm-objdump -d. See docs/performance.md."""
import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import TMPFS, locate, stop
from race import Runner

LIMIT = 1 / 4
ACCEPTANCE = Path(__file__).resolve().parents[2] / "tests/acceptance"


def sodium(arch: str) -> str:
    """The archive that the acceptance cases compile."""
    script = 'source "$ACCEPTANCE/support/lib.bash"; source "$ACCEPTANCE/support/timing.bash"; sodium "$0"'
    environment = os.environ | {"ACCEPTANCE": str(ACCEPTANCE)}
    return subprocess.check_output(["bash", "-c", script, f"{arch}-linux-gnu"], env=environment, text=True).strip()


def measure(command: list[str], rounds: int, out: Path) -> float:
    runner = Runner(command[0], command, 60)
    for _ in range(rounds):
        runner.run(out.parent, out)
    row = runner.record()
    if "error" in row:
        stop(f"{command[0]}: {row['error']}", 1)
    return float(row["wall_s"])


def main() -> int:
    parser = argparse.ArgumentParser("bench/timing", description=__doc__)
    parser.add_argument("--linker", metavar="PROGRAM", help="by default, a release build of downhaul")
    parser.add_argument("--rounds", type=int, default=10, metavar="N")
    options = parser.parse_args()
    linker, rounds, met = locate(options.linker), max(options.rounds, 1), True
    print(f"{'libsodium':<12}  link ms  with a report ms  llvm-objdump ms    share")
    with tempfile.TemporaryDirectory(dir=TMPFS) as scratch:
        out = Path(scratch) / "out"
        for arch in ("x86_64", "aarch64", "riscv64"):
            archive, report = sodium(arch), out / "timing.json"
            link = [linker, "link", "--whole-archive", archive, "-t", f"linux-{arch}", "-k", "shared", "--tls", "any",
                    "--no-gc-sections", "--needs-dit", "libsodium.a", "-o", str(out / "libsodium.so")]
            plain, ours = measure(link, rounds, out), measure([*link, "--timing-report", str(report)], rounds, out)
            if not any(hazard["kind"] == "instruction" for hazard in json.loads(report.read_text())["hazards"]):
                stop("the report lacks libsodium's divisions", 1)
            theirs = measure(["sh", "-c", 'exec llvm-objdump -d "$0" >/dev/null', archive], rounds, out)
            print(f"{arch:<12}{plain * 1e3:9.1f}{ours * 1e3:18.1f}{theirs * 1e3:17.1f}{ours / theirs:9.2f}")
            met &= ours < LIMIT * theirs
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
