"""What race, damage and the checks share: the cache, the workloads, and how each linker is started."""
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ["CACHE"])  # from tests/environment.bash, which also sets the PATH
BUILT = CACHE / "built/race"
TMPFS = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


@dataclass(frozen=True)
class Workload:
    name: str
    flavor: str
    output: str

    @property
    def format(self) -> str:
        return self.name.split("-")[0]

    @property
    def folder(self) -> Path:
        return BUILT / self.name

    def arguments(self, output: Path) -> list[str]:
        """Relative to the workload's folder."""
        return ["@args.rsp", *([f"-out:{output}"] if self.flavor == "link" else ["-o", str(output)])]


WORKLOADS = {name: Workload(name, flavor, output) for name, flavor, output in [
    ("elf-llvm", "gnu", "librace.so"), ("elf-python", "gnu", "python"), ("elf-rust", "gnu", "librace.so"),
    ("elf-llvm-icf", "gnu", "librace.so"),
    ("elf-rust-zlib", "gnu", "librace.so"), ("elf-rust-zstd", "gnu", "librace.so"),
    ("pe-dll", "gnu", "race.dll"), ("macho-dylib", "darwin", "librace.dylib"), ("wasm-module", "wasm", "race.wasm"),
    ("elf-exports-100k", "gnu", "librace.so"), ("elf-exports-1m", "gnu", "librace.so"),
    ("macho-exports-100k", "darwin", "librace.dylib"), ("macho-exports-1m", "darwin", "librace.dylib"),
    ("pe-exports-60k", "link", "race.dll"), ("pe-pdb", "link", "race.dll"),
]}


def peers(form: str, flavor: str) -> dict[str, list[str]]:
    others = {
        ("elf", "gnu"): {"mold": [f"{CACHE}/peers/mold/bin/mold", "--no-fork"],
                         "wild": [f"{CACHE}/peers/wild/bin/wild", "--no-fork"], "gnu-ld": ["ld.bfd"]},
        ("macho", "darwin"): {"ld64": [str(path) for path in CACHE.glob("apple/bin/arm64-*-ld")][:1] or ["ld64"]},
    }
    return {"lld": ["lld", "-flavor", flavor], **others.get((form, flavor), {})}


def stop(message: str, status: int = 2) -> NoReturn:
    print(f"{Path(sys.argv[0]).name}: {message}", file=sys.stderr)
    sys.exit(status)


def prepare(names: list[str]) -> None:
    """Builds those of the workloads that are not in the cache."""
    if unbuilt := [name for name in names if not (BUILT / name / ".done").exists()]:
        subprocess.run([HERE / "prepare", *unbuilt], stdout=sys.stderr, check=True)


def locate(program: str | None) -> str:
    """The named linker, or else a release build of downhaul."""
    if program is None:
        build = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
        messages = map(json.loads, subprocess.check_output(build, cwd=HERE).splitlines())
        return str(next(message["executable"] for message in messages if message.get("executable")))
    return os.path.abspath(shutil.which(program) or stop(f"no linker at {program}", 1))
