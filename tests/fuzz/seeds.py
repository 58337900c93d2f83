"""Writes a first corpus for each fuzz target, from the examples in the other tests and the docs.

python3 tests/fuzz/seeds.py FOLDER
"""

import hashlib
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[2]


def texts(*patterns: str) -> Iterator[str]:
    for pattern in patterns:
        for path in sorted(ROOT.glob(pattern)):
            yield path.read_text(encoding="utf-8")


def records() -> Iterator[tuple[str, str]]:
    """The SQL of each record of the scripts, and its data for COPY."""
    for script in texts("tests/sql/**/*.slt"):
        for body in re.findall(r"^(?:statement|query).*\n((?:.+\n)+)", script, re.MULTILINE):
            statement, _, data = body.partition("----\n")[0].partition("++++\n")
            yield statement.strip(), data


def sql() -> Iterator[bytes]:
    return (statement.encode() for statement, _ in records() if len(statement) < 300)


def copy() -> Iterator[bytes]:
    for statement, data in records():
        options = statement.partition("STDIN")[2].replace("\n", " ")
        if data:
            yield f"{options}\n{data}".encode()
    row = struct.pack("!hi2si", 2, 2, b"ab", -1)
    yield b"BINARY\nPGCOPY\n\xff\r\n\0" + bytes(8) + row + b"\xff\xff"


def filters() -> Iterator[bytes]:
    for text in texts("crates/filters/tests/filters/*.rs", "docs/filters.md", "tests/sql/wide/*"):
        for _, found in re.findall(r'("|`|\$\$)([^"`$\n]*Filter ?\([^"`$\n]*)\1', text):
            yield found.encode()


def values() -> Iterator[bytes]:
    for text in texts("crates/types/tests/types/answers/*.txt"):
        for name, value in re.findall(r"^(\S+) \| (.*) => ", text, re.MULTILINE):
            yield f"\0{name}|{value}".encode()


def protocol() -> Iterator[bytes]:
    bodies = [
        (b"Q", b"SELECT 1\0"),
        (b"P", b"s\0SELECT $1\0" + struct.pack("!hi", 1, 23)),
        (b"B", b"p\0s\0" + struct.pack("!hhhiihh", 1, 1, 1, 4, 7, 1, 0)),
        (b"D", b"Pp\0"),
        (b"E", b"p\0" + bytes(4)),
        (b"C", b"Ss\0"),
        (b"S", b""),
    ]
    messages = [kind + struct.pack("!i", len(body) + 4) + body for kind, body in bodies]
    yield from messages
    yield b"".join(messages)
    yield b"d" + struct.pack("!i", 300_000) + b"..."
    startup = b"user\0u\0database\0d\0options\0-c a=b --c=d\\ e\0_pq_.x\0y\0\0"
    yield struct.pack("!ii", len(startup) + 8, 3 << 16) + startup
    yield struct.pack("!iiii", 16, 80877102, 1, 2)


def main() -> None:
    seeds = {
        "copy": copy(),
        "files": iter([b"\0"]),
        "filter": filters(),
        "hbase": (bytes([call]) + bytes(200) for call in range(5)),
        "protocol": protocol(),
        "sql": sql(),
        "value": values(),
    }
    for target, inputs in seeds.items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for seed in inputs:
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main()
