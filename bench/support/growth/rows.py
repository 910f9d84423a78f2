"""What a row is, and how it is measured."""
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from common import TMPFS

MOST_SECONDS = 120
# A generator writes N of something in the current folder. It returns downhaul's command lines, and the last is measured.
Commands = list[str]
Generator = Callable[[int], Commands]
Variant = TypeVar("Variant")


class Cost(NamedTuple):
    seconds: float  # of processor time, which other work on the machine changes least
    mebibytes: float


@dataclass(frozen=True)
class Row:
    generate: Generator
    size: int  # the lesser of the two counts
    status: int  # of the measured command

    def measure(self, linker: str, count: int, rounds: int) -> Cost:
        """The least of some rounds. Raises ChildProcessError if a command ends with another status than it should."""
        with tempfile.TemporaryDirectory(dir=TMPFS) as folder, chdir(folder):
            *earlier, last = self.generate(count)
            for command in earlier:
                run(linker, command, 0)
            return min(run(linker, last, self.status) for _ in range(rounds))


ROWS: dict[str, Row] = {}


def row(size: int, status: int = 0) -> Callable[[Generator], Generator]:
    """Adds the row MODULE-FUNCTION."""
    def add(generate: Generator) -> Generator:
        name = f"{generate.__module__.rpartition('.')[2]}-{generate.__name__}"
        ROWS[name.replace("_", "-")] = Row(generate, size, status)
        return generate
    return add


def rows(
    variants: Iterable[Variant], size: int, status: int = 0,
) -> Callable[[Callable[[Variant, int], Commands]], Callable[[Variant, int], Commands]]:
    """Adds the row VARIANT-FUNCTION for each variant, which is a format or a target."""
    def add(generate: Callable[[Variant, int], Commands]) -> Callable[[Variant, int], Commands]:
        for variant in variants:
            ROWS[f"{variant}-{generate.__name__.replace('_', '-')}"] = Row(partial(generate, variant), size, status)
        return generate
    return add


def each(count: int, text: str) -> str:
    """`text` for each number below `count`. In it `{i}` is that number, and `{j}` the next, which wraps round."""
    return "".join(text.format(i=i, j=(i + 1) % count) for i in range(count))


def write(path: str, text: str) -> str:
    Path(path).write_text(text)
    return path


def run(linker: str, command: str, expected: int) -> Cost:
    words = command.split()
    start = 2 if words[0] == "-flavor" else 1
    arguments = [*words[:start], "@" + write("arguments", "\n".join(words[start:]))]
    # Under `time`, since a direct child would start with this process's peak memory.
    timed = ["time", "-q", "-f", "%M", "-o", "peak", "prlimit", f"--cpu={MOST_SECONDS}", linker, *arguments]
    with open("log", "w+") as log:
        with subprocess.Popen(timed, stdout=subprocess.DEVNULL, stderr=log) as process:
            _, wait_status, usage = os.wait4(process.pid, 0)
        if (status := os.waitstatus_to_exitcode(wait_status)) != expected:
            log.seek(0)
            raise ChildProcessError(f"exit {status}: {log.readline(200).strip()}")
    return Cost(usage.ru_utime + usage.ru_stime, int(Path("peak").read_text()) / 1024)
