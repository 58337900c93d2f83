#!/usr/bin/env python3
"""Measures how bennu behaves when data outgrows memory, and over time.

    PG_BIN=/usr/lib/postgresql/18/bin benches/growth.py bounded

Each sub-command starts its own server in a temporary folder, drives it with psql
and pgbench, and prints a Markdown table. It reads /proc, and so needs Linux.
"""

import argparse
import random
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from socket import create_connection, socket
from struct import pack

from servers import MB, Server, heading, report, tool

ORDERS_PER_USER = 20
ORDERS = """
CREATE TABLE orders (id bigint PRIMARY KEY, user_id bigint NOT NULL, amount int, note text);
CREATE INDEX orders_by_user ON orders (user_id) INCLUDE (amount)"""
POINT = "SELECT * FROM orders WHERE id = :id"
COVERED = "SELECT id, amount FROM orders WHERE user_id = :user"
LOOKED_UP = "SELECT id, amount, note FROM orders WHERE user_id = :user"
UPDATE = "UPDATE orders SET amount = amount + 1 WHERE id = :id"


@contextmanager
def repeating(server: Server, statement: str, rows: int, *options: str) -> Iterator[list[float]]:
    """Runs pgbench beside the block. Afterwards the list has its latencies, in ms."""
    latencies: list[float] = []
    with tempfile.TemporaryDirectory(dir=server.home) as folder:
        users = rows // ORDERS_PER_USER
        variables = f"\\set id random(1, {rows})\n\\set user random(1, {users})\n"
        Path(folder, "script").write_text(f"{variables}{statement}\n")
        command = [tool("pgbench"), "-nl", "-Mprepared", "-fscript", *options, *server.address]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as client:
            yield latencies
        if client.returncode:
            raise subprocess.CalledProcessError(client.returncode, command)
        for log in Path(folder).glob("pgbench_log.*"):
            for fields in map(str.split, log.read_text().splitlines()):
                # Under a rate, the last field is how late pgbench itself was.
                latencies.append((int(fields[2]) - sum(map(int, fields[6:]))) / 1000)


def latencies_of(server: Server, statement: str, rows: int, *options: str) -> list[float]:
    with repeating(server, statement, rows, *options) as latencies:
        return latencies


@contextmanager
def serving(options: argparse.Namespace) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="bennu-growth-") as home:
        server = Server(options.bennu.resolve(), Path(home), options.memory)
        try:
            yield server
        finally:
            server.kill()


def write_orders(server: Server, rows: int, note_bytes: int = 16) -> Path:
    """Notes are random, so that they neither compress nor repeat."""
    file, chance = server.home / "orders", random.Random(1)
    users, bits = rows // ORDERS_PER_USER, chance.getrandbits
    with file.open("w") as out:
        out.writelines(
            f"{key}\t{bits(40) % users + 1}\t{bits(16)}\t{bits(4 * note_bytes):0{note_bytes}x}\n"
            for key in range(1, rows + 1)
        )
    return file


def fill(server: Server, rows: int) -> None:
    server.run(ORDERS)
    server.load("orders", write_orders(server, rows))


def percentiles(latencies: list[float]) -> tuple[str, str]:
    cuts = statistics.quantiles(latencies, n=100)
    return f"{cuts[49]:.3f}", f"{cuts[98]:.3f}"


def bounded(options: argparse.Namespace) -> None:
    """Work on a table that is several times the size of memory."""
    rows = options.rows
    with serving(options) as server:
        file = write_orders(server, rows, options.note_bytes)
        print(f"{rows} rows, {file.stat().st_size // MB} MB of text")
        server.run(f"{ORDERS}; CREATE LOCAL INDEX orders_by_amount ON orders (amount)")
        groups = "SELECT note, sum(amount) FROM orders GROUP BY note"
        pairs = "SELECT a.id, b.amount FROM orders a JOIN orders b ON a.note = b.note"
        steps: dict[str, Callable[[], object]] = {
            "load in one COPY": lambda: server.load("orders", file),
            "read it all": lambda: server.stream("SELECT * FROM orders"),
            "sort it": lambda: server.stream("SELECT * FROM orders ORDER BY note"),
            "group by a unique column": lambda: server.stream(groups),
            "join it to itself": lambda: server.stream(pairs),
            "update every row": lambda: server.run("UPDATE orders SET amount = amount + 1"),
            "build an index": lambda: server.run("CREATE INDEX ON orders (note)"),
            "stream to a slow reader": lambda: server.stream("SELECT * FROM orders", 10),
        }
        heading("step", "seconds", "CPU seconds", "peak MB", "spill files left")
        for name, step in steps.items():
            with server.measure() as cost:
                outcome = step()
            if isinstance(outcome, int) and outcome != rows:
                raise SystemExit(f"{name}: {outcome} rows came, not {rows}")
            report(name, cost.seconds, cost.cpu_seconds, cost.peak_mb, server.spill_files())


def scale(options: argparse.Namespace) -> None:
    """The cost of a row, and of a read, in a small and in a large table."""
    for rows in options.rows:
        with serving(options) as server:
            file = write_orders(server, rows)
            server.run(ORDERS)
            heading(f"{rows} rows", "ns a row", "CPU ns a row", "peak MB")
            scans = max(options.rows) // rows * 3
            scan = "SELECT sum(amount), max(note) FROM orders;"
            for name, script, passes in [
                ("load", f"\\copy orders FROM '{file}'", 1),
                ("scan", scan * scans, scans),
                ("index build", "CREATE INDEX ON orders (note)", 1),
            ]:
                with server.measure() as cost:
                    server.run(script)
                with server.measure() as upkeep:
                    server.settle()
                each = 1e9 / rows / passes
                report(name, cost.seconds * each, cost.cpu_seconds * each, cost.peak_mb)
                if passes == 1:
                    report("compaction after it", "", upkeep.cpu_seconds * each, upkeep.peak_mb)
            heading(f"{server.disk_mb()} MB on disk", "median ms", "99th percentile ms")
            for name, read in [("point", POINT), ("covered", COVERED), ("lookups", LOOKED_UP)]:
                report(name, *percentiles(latencies_of(server, read, rows, f"-T{options.seconds}")))


def steady(options: argparse.Namespace) -> None:
    """Disk use and read latency under updates at a fixed rate."""
    rows, period = options.rows, f"-T{options.seconds // 10}"
    with serving(options) as server:
        fill(server, rows)
        heading("seconds", "updates", "disk MB", "memory MB", "point ms, 50/99", "covered, 50/99")
        for tenth in range(1, 11):
            with (
                repeating(server, UPDATE, rows, period, "-c4", f"-R{options.rate}") as updates,
                repeating(server, POINT, rows, period, "-R100") as points,
            ):
                covered = latencies_of(server, COVERED, rows, period, "-R100")
            reads = (" / ".join(percentiles(each)) for each in (points, covered))
            sizes = server.disk_mb(), server.memory_mb()
            report(tenth * options.seconds // 10, len(updates), *sizes, *reads)


def open_session(port: int) -> socket:
    """A connection that has run one statement."""
    connection = create_connection(("127.0.0.1", port))
    start, query = pack("!I", 3 << 16) + b"user\0postgres\0\0", b"SELECT 1\0"
    for kind, body in [(b"", start), (b"Q", query)]:
        connection.sendall(kind + pack("!I", len(body) + 4) + body)
        answer = b""
        while not answer.endswith(b"Z\0\0\0\5I"):
            if not (piece := connection.recv(4096)):
                raise ConnectionError(answer)
            answer += piece
    return connection


def many(options: argparse.Namespace) -> None:
    """What idle connections and small tables cost."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with serving(options) as server, ExitStack() as connections:

        def show(name: str, seconds: float) -> None:
            server.settle()
            with server.measure() as idle:
                time.sleep(5)
            files = len(list(server.data.iterdir()))
            load = 100 * idle.cpu_seconds / idle.seconds
            report(name, seconds, server.memory_mb(), load, server.disk_mb(), files)

        heading("after", "seconds", "memory MB", "idle CPU %", "disk MB", "files")
        show("the start", 0)
        with server.measure() as cost:
            for _ in range(options.count):
                connections.enter_context(open_session(server.port))
        show(f"{options.count} connections", cost.seconds)
        table = """CREATE TABLE t{0} (id int PRIMARY KEY, name text UNIQUE);
            INSERT INTO t{0} SELECT n, 'row ' || n FROM generate_series(1, 100) n;"""
        with server.measure() as cost:
            server.run("".join(map(table.format, range(options.count))) + "CHECKPOINT")
        show(f"and {options.count} tables", cost.seconds)


def beside(options: argparse.Namespace) -> None:
    """Point reads while another client runs one long statement after another."""
    rows, period = options.rows, f"-T{options.seconds}"
    with serving(options) as server:
        fill(server, rows)
        server.settle()
        heading("beside", "median ms", "99th percentile ms", "worst ms")
        for name, statement in {
            "nothing": "\\sleep 1 s",
            "a scan": "SELECT count(*) FROM orders WHERE md5(note) < '1'",
            "a sort": "SELECT note FROM orders ORDER BY note OFFSET 1000000000",
            "an update of every row": "UPDATE orders SET amount = amount + 1",
        }.items():
            with repeating(server, statement, rows, period):
                reads = latencies_of(server, POINT, rows, period, "-R500")
            report(name, *percentiles(reads), max(reads))


def restart(options: argparse.Namespace) -> None:
    """The time from a start after SIGKILL, in the midst of writes, to the first answer."""
    heading("rows", "disk MB", "log MB", "seconds")
    for rows in options.rows:
        with serving(options) as server:
            fill(server, rows)
            change = "UPDATE orders SET amount = 0 WHERE id BETWEEN {0} AND {0} + 499;"
            server.run("".join(map(change.format, range(1, options.updates, 500))))
            server.kill()
            log_mb = sum(file.stat().st_size for file in server.data.glob("*.log")) // MB
            started = time.monotonic()
            server.start()
            if server.run("SELECT amount FROM orders WHERE id = 1") != "0":
                raise SystemExit("an update was lost")
            report(rows, server.disk_mb(), log_mb, time.monotonic() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bennu", type=Path, default=Path("target/release/bennu"))
    commands = parser.add_subparsers(required=True)

    def add(
        run: Callable[[argparse.Namespace], None], memory: str, **sizes: int | list[int]
    ) -> None:
        command = commands.add_parser(run.__name__, help=run.__doc__)
        command.set_defaults(run=run)
        command.add_argument("--memory", default=memory, help="default: %(default)s")
        for name, size in sizes.items():
            command.add_argument(
                f"--{name.replace('_', '-')}",
                type=int,
                nargs="+" if isinstance(size, list) else None,
                default=size,
                help="default: %(default)s",
            )

    add(bounded, "256MB", rows=5_000_000, note_bytes=200)
    add(scale, "64MB", rows=[2_000_000, 20_000_000], seconds=5)
    add(steady, "64MB", rows=200_000, seconds=600, rate=1000)
    add(many, "256MB", count=1000)
    add(beside, "1GB", rows=2_000_000, seconds=8)
    add(restart, "4GB", rows=[200_000, 20_000_000], updates=200_000)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
