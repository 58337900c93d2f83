#!/usr/bin/env python3
"""Runs the same work on bennu and on PostgreSQL, and prints how they compare.

    PG_BIN=/usr/lib/postgresql/18/bin benches/versus_postgres.py --chart chart.svg

Both servers sync every commit. Each workload runs on one and then the other, several
times, and the median counts. A read is timed only after both have given the same rows.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from html import escape
from pathlib import Path
from socket import create_server

from servers import MB, Client, Server, heading, report, tool

SCHEMA = """
CREATE TABLE sales (id bigint PRIMARY KEY, buyer bigint NOT NULL, email text NOT NULL,
  channel text NOT NULL, price numeric(10,2) NOT NULL, items int NOT NULL,
  sold_at timestamp NOT NULL, coupon text);
CREATE INDEX ON sales (buyer) INCLUDE (channel, price);
CREATE INDEX ON sales (email);
CREATE INDEX ON sales (channel, sold_at DESC);
"""
ROWS = """
COPY (SELECT n, buyer, 'buyer' || buyer || '@example.org',
        (ARRAY['web', 'app', 'shop', 'phone'])[1 + floor(random() * 4)],
        round((random() * 900)::numeric, 2), 1 + floor(random() * 25),
        timestamp '2025-01-01' + n * interval '11 seconds',
        CASE WHEN random() < 0.25 THEN left(md5(n::text), 10) END
      FROM (SELECT n, 1 + floor(random() * {buyers})::bigint AS buyer
            FROM generate_series(1, {rows}) n) drawn) TO STDOUT
"""
SALES_PER_BUYER = 20
POINT = "SELECT buyer, channel, price FROM sales WHERE id = :id"
COVERED = "SELECT channel, price FROM sales WHERE buyer = :buyer"
READS = {
    "one row by key": POINT,
    "100 rows by key": "SELECT id, items FROM sales WHERE id >= :id AND id < :id + 100",
    "20 rows, covered": COVERED,
    "20 rows, looked up": "SELECT id, items, sold_at FROM sales WHERE buyer = :buyer",
    "newest 20": "SELECT sold_at FROM sales WHERE channel = 'app' ORDER BY sold_at DESC LIMIT 20",
    "sum of 20": "SELECT count(*), sum(price) FROM sales WHERE buyer = :buyer",
    "lookup join": "SELECT other.channel, other.price FROM sales own"
    " JOIN sales other ON other.buyer = own.buyer WHERE own.id = :id",
}
WRITES = {
    "insert": "INSERT INTO sales VALUES (:fresh, :buyer, 'buyer' || :buyer, 'web', 9.5, 2, now())"
    " ON CONFLICT DO NOTHING",
    "update": "UPDATE sales SET buyer = :buyer, price = price + 1 WHERE id = :id",
}
FILTER = "SELECT count(*), sum(price) FROM sales WHERE items = 3 AND coupon IS NOT NULL"
GROUP = "SELECT channel, items, count(*), sum(price) FROM sales GROUP BY channel, items"
INDEX = "CREATE INDEX by_price ON sales (price) INCLUDE (items)"
TUNING = {
    "shared_buffers": "2GB",
    "work_mem": "64MB",
    "maintenance_work_mem": "512MB",
    "max_wal_size": "8GB",
    "random_page_cost": "1.1",
    "jit": "off",
}


@contextmanager
def postgres() -> Iterator[Client]:
    with create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # PostgreSQL refuses to run as root.
    owner = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as home:
        if owner:
            shutil.chown(home, owner)
        run = partial(subprocess.check_call, cwd=home, user=owner, stdout=subprocess.DEVNULL)
        run([tool("initdb"), "-Ddata", "-Upostgres", "-Atrust", "-EUTF8", "--locale=C"])
        tuning = " ".join(f"-c {name}={value}" for name, value in TUNING.items())
        options = f"-h 127.0.0.1 -p {port} -k '' {tuning}"
        run([tool("pg_ctl"), "start", "-Ddata", "-llog", "-o", options])
        try:
            yield Client(port)
        finally:
            run([tool("pg_ctl"), "stop", "-Ddata", "-mimmediate"])


class Contest:
    def __init__(self, servers: list[Client], options: argparse.Namespace) -> None:
        self.servers = servers
        self.options = options
        self.ratios: dict[str, float] = {}

    def record(self, name: str, unit: str, ours: float, theirs: float) -> None:
        self.ratios[name] = ours / theirs if unit.endswith("/s") else theirs / ours
        report(name, unit, f"{ours:,.0f}", f"{theirs:,.0f}", f"{self.ratios[name]:.1f}")

    def race(self, name: str, unit: str, measure: Callable[[Client], float]) -> None:
        rounds = [list(map(measure, self.servers)) for _ in range(self.options.rounds)]
        self.record(name, unit, *map(statistics.median, zip(*rounds, strict=True)))

    def require_same_rows(self, query: str) -> None:
        query = query.replace(":id", "777").replace(":buyer", "77")
        ours, theirs = (sorted(server.run(query).splitlines()) for server in self.servers)
        if ours != theirs:
            raise SystemExit(f"the servers disagree on {query}")

    def load(self, home: Path) -> None:
        rows, rates = self.options.rows, []
        file = home / "sales"
        file.write_text(self.servers[1].run(ROWS.format(rows=rows, buyers=rows // SALES_PER_BUYER)))
        for server in self.servers:
            server.run(SCHEMA)
            started = time.monotonic()
            server.load("sales", file)
            rates.append(rows / (time.monotonic() - started))
            server.run("VACUUM ANALYZE sales; CHECKPOINT;")
        self.record("load by COPY", "rows/s", *rates)
        ours = sum(path.stat().st_size for path in (home / "data").rglob("*") if path.is_file())
        theirs = int(self.servers[1].run("SELECT pg_total_relation_size('sales')"))
        self.record("size on disk", "MiB", ours / MB, theirs / MB)

    def repeat(self, name: str, statement: str, clients: int, protocol: str = "prepared") -> None:
        rows = self.options.rows
        script = (
            f"\\set id random(1, {rows})\n\\set buyer random(1, {rows // SALES_PER_BUYER})\n"
            f"\\set fresh random({rows + 1}, {10**15})\n{statement}\n"
        )

        def rate(server: Client) -> float:
            load = [f"-M{protocol}", f"-c{clients}", f"-T{self.options.seconds}"]
            command = [tool("pgbench"), "-nf-", *load, *server.address]
            printed = subprocess.check_output(command, input=script, text=True)
            return float(re.findall(r"tps = ([\d.]+)", printed)[0])

        self.race(name, "statements/s", rate)

    def time(self, name: str, statement: str, undo: str = "") -> None:
        def milliseconds(server: Client) -> float:
            printed = server.run(f"\\timing on\n{statement};\n{undo}")
            return float(re.findall(r"^Time: ([\d.]+) ms", printed, re.MULTILINE)[0])

        self.race(name, "ms", milliseconds)

    def run(self, home: Path) -> None:
        heading("workload", "unit", "bennu", "PostgreSQL", "times better")
        self.load(home)
        for query in [*READS.values(), FILTER, GROUP]:
            self.require_same_rows(query)
        for name, query in READS.items():
            self.repeat(name, query, clients=8)
        self.repeat("one row by key, unprepared", POINT, clients=8, protocol="simple")
        self.time("filter scan", FILTER)
        self.time("group scan", GROUP)
        self.time("create index", INDEX, undo="DROP INDEX by_price;")
        for name, statement in WRITES.items():
            self.repeat(name, statement, clients=16)
        self.repeat("20 rows, covered, after writes", COVERED, clients=8)
        self.time("filter scan after writes", FILTER)


def chart(ratios: dict[str, float]) -> str:
    """A bar for each workload, with a line where the two servers are level."""
    left, width, pitch = 220, 420, 22
    scale, height = width / max(ratios.values()), pitch * (len(ratios) + 1) + 10
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + width + 50}" height="{height}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{left}" y="16">times better than PostgreSQL (the line is 1)</text>',
    ]
    for row, (name, ratio) in enumerate(ratios.items(), start=1):
        top, bar = row * pitch + 4, ratio * scale
        parts += [
            f'<text x="{left - 8}" y="{top + 13}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{left}" y="{top}" width="{bar:.1f}" height="17" fill="#3b7ea1"/>',
            f'<text x="{left + bar + 6:.1f}" y="{top + 13}">{ratio:.1f}</text>',
        ]
    level = f'<path d="M{left + scale:.1f} {pitch}V{height - 5}" stroke="black"/>'
    return "\n".join([*parts, level, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bennu", type=Path, default=Path("target/release/bennu"))
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2, help="of each round of pgbench")
    parser.add_argument("--chart", type=Path, help="where to write a chart, as SVG")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, postgres() as peer:
        bennu = Server(options.bennu, Path(home), memory="3GB")
        try:
            contest = Contest([bennu, peer], options)
            contest.run(Path(home))
        finally:
            bennu.kill()
    if options.chart:
        options.chart.write_text(chart(contest.ratios))


if __name__ == "__main__":
    main()
