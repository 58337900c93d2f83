"""Each driver logs in with a password over verified TLS, set up as docs/clients.md says.

These tests start the binary that BENNU names, so `.ci/clients` runs them apart from the others.
"""

import asyncio
import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

import asyncpg
import psycopg
import psycopg2
import pytest

from database import Database

INSTALLED = Path(os.environ["CLIENTS"])
PASSWORD = "change-me"
CERTIFY = """openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1
    -addext subjectAltName=IP:127.0.0.1 -keyout server.key -out server.crt"""
SERVE = """serve --listen 127.0.0.1:0 --memory 256MB --auth scram
    --tls-cert server.crt --tls-key server.key --require-tls"""


@pytest.fixture
def guarded(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Database]:
    subprocess.run(shlex.split(CERTIFY), cwd=tmp_path, capture_output=True, check=True)
    with subprocess.Popen(
        [Path(os.environ["BENNU"]).resolve(), *shlex.split(SERVE)],
        cwd=tmp_path,
        env=os.environ | {"BENNU_PASSWORD": PASSWORD},
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as server:
        try:
            assert server.stdout
            port = next(
                found[1] for line in server.stdout if (found := re.search(r"-p (\d+)", line))
            )
            for name, value in {
                "PGHOST": "127.0.0.1",
                "PGPORT": port,
                "PGPASSWORD": PASSWORD,
                "PGSSLMODE": "verify-full",
                "PGSSLROOTCERT": str(tmp_path / "server.crt"),
                "NODE_EXTRA_CA_CERTS": str(tmp_path / "server.crt"),
            }.items():
                monkeypatch.setenv(name, value)
            yield Database("127.0.0.1", int(port), "postgres")
        finally:
            server.kill()


def test_psycopg(guarded: Database) -> None:
    assert guarded.rows("SELECT current_user") == [("postgres",)]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(guarded.url(), password="wrong")


def test_psycopg2(guarded: Database) -> None:
    cursor = psycopg2.connect(guarded.url(), channel_binding="require").cursor()
    cursor.execute("SELECT current_user")
    assert cursor.fetchall() == [("postgres",)]


def test_asyncpg(guarded: Database) -> None:
    async def log_in() -> None:
        connection = await asyncpg.connect(guarded.url())
        assert await connection.fetchval("SELECT current_user") == "postgres"
        await connection.close()

    asyncio.run(log_in())


def test_node_postgres(guarded: Database) -> None:
    assert "pass 5" in guarded.run("node", "--test", "scenario.js", folder=INSTALLED / "node")


def test_jdbc(guarded: Database) -> None:
    url = (
        f"jdbc:postgresql://{guarded.host}:{guarded.port}/postgres?user=postgres"
        f"&password={PASSWORD}&sslmode=verify-full&sslrootcert={os.environ['PGSSLROOTCERT']}"
    )
    printed = guarded.run(
        "java", "-cp", "postgresql.jar:.", "Scenario", url, folder=INSTALLED / "jdbc"
    )
    assert printed.count("passed") == 7
