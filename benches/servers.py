"""What the benchmarks share: a server to drive with psql, and Markdown tables."""

import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

MB = 1 << 20


def tool(name: str) -> str:
    return str(Path(os.environ["PG_BIN"], name)) if "PG_BIN" in os.environ else name


def report(*cells: object) -> None:
    shown = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(shown)} |", flush=True)


def heading(*cells: str) -> None:
    print()
    report(*cells)
    print("|---" * len(cells) + "|")


@dataclass
class Cost:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_mb: int = 0


class Client:
    """psql, on any server."""

    def __init__(self, port: int) -> None:
        self.port = port

    @property
    def address(self) -> list[str]:
        return ["-d", f"postgres://postgres@127.0.0.1:{self.port}/postgres"]

    def psql(self, *arguments: str) -> list[str]:
        return [tool("psql"), "-XAtq", "-v", "ON_ERROR_STOP=1", *self.address, *arguments]

    def run(self, script: str) -> str:
        return subprocess.check_output(self.psql(), input=script, text=True).strip()

    def load(self, table: str, file: Path) -> None:
        with file.open() as lines:
            subprocess.check_call(self.psql("-c", f"COPY {table} FROM STDIN"), stdin=lines)

    def stream(self, query: str, stall_seconds: float = 0) -> int:
        """Counts the rows of a query, and stops reading for a while after the first few."""
        rows = 0
        command = self.psql("-c", f"COPY ({query}) TO STDOUT")
        with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
            while client.stdout and (piece := client.stdout.read(MB)):
                time.sleep(0 if rows else stall_seconds)
                rows += piece.count(b"\n")
        if client.returncode:
            raise subprocess.CalledProcessError(client.returncode, command)
        return rows


class Server(Client):
    """A bennu of our own, and what it costs."""

    def __init__(self, binary: Path, home: Path, memory: str) -> None:
        self.home = home
        self.data = home / "data"
        self.command = [str(binary), "serve", "--data", str(self.data), "--memory", memory]
        self.start()

    def start(self) -> None:
        command = [*self.command, "--listen", "127.0.0.1:0"]
        quiet = {**os.environ, "BENNU_LOG": "warn"}
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=quiet)
        ports = (re.search(r" -p (\d+)", line) for line in self.process.stdout or [])
        self.port = next(int(found[1]) for found in ports if found)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def proc(self, name: str) -> Path:
        return Path("/proc", str(self.process.pid), name)

    def memory_mb(self, field: str = "VmRSS") -> int:
        return int(self.proc("status").read_text().split(f"{field}:")[1].split()[0]) >> 10

    def cpu_seconds(self) -> float:
        fields = self.proc("stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def disk_mb(self) -> int:
        total = 0
        for file in self.data.iterdir():
            with suppress(FileNotFoundError):
                total += file.stat().st_size
        return total // MB

    def spill_files(self) -> int:
        paths = list((self.data / "bennu-spill").rglob("*"))
        return sum(path.is_file() for path in paths)

    def settle(self) -> None:
        """Waits until flushes and compactions have ended."""
        before = -1.0
        while (now := self.cpu_seconds()) - before > 0.02:
            before = now
            time.sleep(1.5)

    @contextmanager
    def measure(self) -> Iterator[Cost]:
        cost = Cost()
        self.proc("clear_refs").write_text("5")  # Forgets the peak so far.
        started, cpu_before = time.monotonic(), self.cpu_seconds()
        yield cost
        cost.seconds = time.monotonic() - started
        cost.cpu_seconds = self.cpu_seconds() - cpu_before
        cost.peak_mb = self.memory_mb("VmHWM")
