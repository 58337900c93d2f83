"""A test's database, and the programs that are run against it."""

import os
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

HERE = Path(__file__).parent


class Database(NamedTuple):
    host: str
    port: int
    name: str

    def url(self, scheme: str = "postgresql") -> str:
        return f"{scheme}://postgres@{self.host}:{self.port}/{self.name}"

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.url()) as connection:
            return connection.execute(sql).fetchall()

    def environment(self) -> dict[str, str]:
        return os.environ | {
            "PGUSER": "postgres",
            "PGDATABASE": self.name,
            "PGCLIENTENCODING": "UTF8",
        }

    def run(self, *command: str | Path, folder: Path = HERE) -> str:
        """Runs a program that must succeed, and returns all that it printed."""
        done = subprocess.run(
            command,
            cwd=folder,
            env=self.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
            check=False,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout
