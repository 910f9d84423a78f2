"""Copies a small PDB with pages of 512 bytes, and its streams as they are."""

import struct
import sys
from pathlib import Path

PAGE = 512


def words(data: bytes, at: int, count: int) -> tuple[int, ...]:
    return struct.unpack_from(f"<{count}I", data, at)


def streams(data: bytes) -> list[bytes]:
    page, _, _, size, _, root = words(data, 32, 6)

    def join(listing: bytes, at: int, size: int) -> bytes:
        return b"".join(data[n * page :][:page] for n in words(listing, at, -(-size // page)))[:size]

    directory = join(data, root * page, size)
    sizes = words(directory, 4, words(directory, 0, 1)[0])
    found, at = [], 4 + 4 * len(sizes)
    for size in sizes:
        found.append(join(directory, at, size))
        at += 4 * -(-size // page)
    return found


def main() -> None:
    old, new = Path(sys.argv[1]).read_bytes(), bytearray(3 * PAGE)

    def add(stream: bytes) -> bytes:
        first = len(new) // PAGE
        new.extend(stream + bytes(-len(stream) % PAGE))
        return b"".join(struct.pack("<I", n) for n in range(first, len(new) // PAGE))

    all_streams = streams(old)
    directory = struct.pack(f"<{len(all_streams) + 1}I", len(all_streams), *map(len, all_streams))
    directory += b"".join(map(add, all_streams))
    root = add(add(directory))
    new[:56] = old[:32] + struct.pack("<5I", PAGE, 1, len(new) // PAGE, len(directory), 0) + root
    Path(sys.argv[2]).write_bytes(new)


main()
