"""psql: a script whose whole output is known, the listings that vary, and tab completion."""

import os
import pty
import re
import select
import subprocess

import pytest

from database import HERE, Database

SCRIPTS = HERE / "psql"


def psql(database: Database, *arguments: str) -> str:
    printed = database.run("psql", "--no-psqlrc", "--quiet", *arguments, folder=SCRIPTS)
    return "".join(line.rstrip() + "\n" for line in printed.splitlines())


@pytest.mark.parametrize("script", ["describe", "work"])
def test_a_script_prints_what_is_expected(database: Database, script: str) -> None:
    printed = psql(database, "--file=schema.sql", f"--file={script}.sql")
    assert printed == (SCRIPTS / f"{script}.out").read_text(encoding="utf-8")


def test_databases_roles_and_sizes_are_listed(database: Database) -> None:
    psql(database, "--file=schema.sql")
    assert f"\n{database.name}|postgres|UTF8|" in psql(database, "-Ac", r"\l")
    assert "\npostgres|Superuser" in psql(database, "-Ac", r"\du")
    listed = psql(database, "-Ac", r"\dt+")
    assert re.search(r"customers\|table\|postgres\|permanent\|heap\|\d+ \w+\|Who buys", listed)


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("SELECT * FROM cust", "customers"),
        ("UPDATE orders SET tot", "total"),
        ("DROP INDEX by_c", "by_customer"),
        ("SET statement_t", "statement_timeout"),
        ("SET timezone TO 'Europe/Pa", "Paris"),
    ],
)
def test_tab_completes_a_name(database: Database, typed: str, completed: str) -> None:
    psql(database, "--file=schema.sql")
    keyboard, terminal = pty.openpty()
    environment = database.environment() | {"TERM": "dumb", "PSQL_HISTORY": os.devnull}

    def read_until(text: str) -> None:
        seen = b""
        while text.encode() not in seen.replace(b"\a", b""):
            assert select.select([keyboard], [], [], 30)[0], seen
            seen += os.read(keyboard, 4096)

    with subprocess.Popen(
        ["psql", "--no-psqlrc"], stdin=terminal, stdout=terminal, stderr=terminal, env=environment
    ) as process:
        try:
            read_until("=# ")
            os.write(keyboard, f"{typed}\t".encode())
            read_until(completed)
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)
