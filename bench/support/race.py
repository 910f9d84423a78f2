"""Races a linker against its peers. See docs/performance.md."""
import argparse
import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from common import CACHE, HERE, TMPFS, WORKLOADS, Workload, locate, peers, prepare, stop

HOPELESS = 5  # a peer this many times slower than the fastest one is timed only once
PR_SET_CHILD_SUBREAPER = 36
Record = dict[str, Any]
FOLDING_PEERS = ("lld", "mold")


def adopt_orphans(on: bool) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(on))


@dataclass
class Runner:
    name: str
    command: list[str]
    timeout: float
    error: str = ""
    size: int = 0
    runs: list[tuple[float, float, int]] = field(default_factory=list)

    def run(self, folder: Path, out: Path) -> None:
        """Times one run into an empty folder, up to the end of the last process that it started."""
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir()
        usage, log = out.with_name("usage"), out.with_name("log")
        with log.open("w") as sink:
            adopt_orphans(True)
            start = time.perf_counter()
            # Under `time`, since a direct child would start with this process's peak RSS.
            child = subprocess.Popen(["time", "-f", "%M", "-o", usage, *self.command], cwd=folder, stdout=sink,
                                     stderr=sink, stdin=subprocess.DEVNULL, start_new_session=True)
            alarm = threading.Timer(self.timeout, os.killpg, [child.pid, signal.SIGKILL])
            alarm.start()
            cpu, rss = 0.0, 0
            try:
                with suppress(ChildProcessError):
                    while True:
                        pid, status, used = os.wait4(-1, 0)
                        cpu += used.ru_utime + used.ru_stime
                        if pid == child.pid:
                            child.returncode = os.waitstatus_to_exitcode(status)
                        else:
                            rss = max(rss, used.ru_maxrss)
                wall = time.perf_counter() - start
            finally:
                alarm.cancel()
                adopt_orphans(False)
                if child.returncode is None:
                    os.killpg(child.pid, signal.SIGKILL)
        if wall >= self.timeout:
            self.error = f"still running after {self.timeout:g} s"
        elif child.returncode:
            self.error = f"exit {child.returncode}: " + log.read_text(errors="replace").partition("\n")[0][:160]
        else:
            self.size = sum(path.stat().st_size for path in out.iterdir())
            self.runs.append((wall, cpu, 1024 * max(rss, int(usage.read_text()))))

    def record(self) -> Record:
        if self.error:
            return {"error": self.error}
        walls, cpus, peaks = zip(*self.runs)
        return {"wall_s": median(walls), "best_s": min(walls), "cpu_s": median(cpus), "rss_bytes": median(peaks),
                "output_bytes": self.size, "runs": len(walls)}


def race(workload: Workload, linker: str, rounds: int, timeout: float, scratch: Path) -> Record:
    out, kept = scratch / "out", scratch / "kept"
    arguments = workload.arguments(out / workload.output)
    product = Runner("product", [linker, "-flavor", workload.flavor, *arguments], timeout)
    rivals = [Runner(name, start + arguments, timeout)
              for name, start in peers(workload.format, workload.flavor).items()
              if name in FOLDING_PEERS or not workload.name.endswith("-icf")]
    for runner in [product, *rivals]:  # the warm-up, whose output is the one checked
        runner.run(workload.folder, out)
        if not runner.error and runner.name != "lld":  # prepare has checked lld's
            check = subprocess.run([CACHE / "venv/bin/python", "-B", HERE / "check.py", workload.name,
                                    out / workload.output], capture_output=True, text=True, check=False)
            if check.returncode:
                runner.error = "check: " + check.stderr.strip().rpartition("\n")[2]
        if product.error:
            return {"workload": workload.name, "error": product.error, "linkers": {"product": product.record()}}
        if runner is product:
            out.rename(kept)
    floor = Runner("floor", ["cp", "--reflink=never", "--sparse=never", *map(str, kept.iterdir()), str(out)], timeout)
    pace = min((rival.runs[0][0] for rival in rivals if not rival.error), default=0)
    timed = [product, floor, *(rival for rival in rivals if not rival.error and rival.runs[0][0] < HOPELESS * pace)]
    for runner in timed:
        runner.runs.clear()
    for turn in range(rounds):
        for runner in timed[turn % len(timed) :] + timed[: turn % len(timed)]:
            if not runner.error:
                runner.run(workload.folder, out)

    rows = {runner.name: runner.record() for runner in [product, *rivals]}
    result: Record = {"workload": workload.name, "linkers": rows, "floor": floor.record()}
    finished = [rival.name for rival in rivals if not rival.error]
    if product.error or not finished:
        return result | {"error": product.error or "no peer finished"}
    result["fastest"] = min(finished, key=lambda name: rows[name]["wall_s"])
    for figure, ratio in ("wall_s", "ratio"), ("rss_bytes", "memory_ratio"), ("output_bytes", "size_ratio"):
        for row in rows.values():
            if figure in row:
                row[ratio] = row[figure] / rows[result["fastest"]][figure]
        result[ratio] = rows["product"][ratio]
    return result


def show(result: Record) -> None:
    print(f"{result['workload']:<20}  wall ms   cpu ms   RSS MB   out MB    x time  x memory    x size")
    for name, row in result["linkers"].items():
        if "error" in row:
            print(f"  {name:<18}  FAILED  {row['error']}")
            continue
        print(f"  {name:<18}{row['wall_s'] * 1e3:9.0f}{row['cpu_s'] * 1e3:9.0f}{row['rss_bytes'] / 1e6:9.0f}"
              f"{row['output_bytes'] / 1e6:9.1f}"
              + "".join(f"{row.get(key, 0):10.2f}" for key in ("ratio", "memory_ratio", "size_ratio"))
              + "  (one run)" * (row["runs"] == 1))
    if "wall_s" in result.get("floor", {}):
        print(f"  {'floor (a copy)':<18}{result['floor']['wall_s'] * 1e3:9.0f}")
    print(flush=True)


def main() -> int:
    parser = argparse.ArgumentParser("bench/race", description=__doc__)
    parser.add_argument("--linker", metavar="PROGRAM", help="by default, a release build of downhaul")
    parser.add_argument("--json", action="store_true", help="one JSON object a workload, then one for the summary")
    parser.add_argument("--rounds", type=int, default=5, metavar="N")
    parser.add_argument("--timeout", type=float, default=60, metavar="S", help="seconds that one link may take")
    parser.add_argument("--max-ratio", type=float, default=float("inf"), metavar="R")
    parser.add_argument("--max-memory-ratio", type=float, default=float("inf"), metavar="R")
    parser.add_argument("--max-size-ratio", type=float, default=1.1, metavar="R")
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD",
                        help="a name, or part of several: " + " ".join(WORKLOADS))
    options = parser.parse_args()
    if options.rounds < 1:
        stop("--rounds must be at least 1")
    chosen: dict[str, Workload] = {}
    for word in options.workloads or [""]:
        names = [word] if word in WORKLOADS else [name for name in WORKLOADS if word in name]
        chosen |= {name: WORKLOADS[name] for name in names or stop(f"no workload named {word}")}
    linker = locate(options.linker)
    prepare(list(chosen))

    results = []
    for workload in chosen.values():
        with tempfile.TemporaryDirectory(dir=TMPFS) as scratch:
            results.append(race(workload, linker, options.rounds, options.timeout, Path(scratch)))
        print(json.dumps(results[-1]), flush=True) if options.json else show(results[-1])

    good = [result for result in results if "error" not in result]
    limits = {"ratio": options.max_ratio, "memory_ratio": options.max_memory_ratio, "size_ratio": options.max_size_ratio}
    over = [result["workload"] for result in good if any(result[key] > limit for key, limit in limits.items())]
    summary: Record = {"raced": len(good), "failed": len(results) - len(good), "over_limit": over}
    line = f"{len(good)} raced, {summary['failed']} failed, {len(over)} over the limit"
    titles = ["time to the fastest peer's", "memory", "size"] * bool(good)
    for key, title in zip(limits, titles):
        mean, worst = geometric_mean(result[key] for result in good), max(good, key=lambda result: result[key])
        summary[key] = {"geomean": mean, "worst": worst[key], "worst_workload": worst["workload"]}
        line += f"; {title}: geomean {mean:.2f}, worst {worst[key]:.2f} ({worst['workload']})"
    print(json.dumps(summary) if options.json else line)
    return 1 if summary["failed"] or over else 0


if __name__ == "__main__":
    sys.exit(main())
