"""Gives each test an empty database on the server that PGHOST and PGPORT name.

`.ci/clients` runs every test against bennu and against PostgreSQL, so no test asks which it has.
"""

import os
import uuid
from collections.abc import Iterator

import psycopg
import pytest

from database import Database


@pytest.fixture
def database() -> Iterator[Database]:
    fresh = Database(os.environ["PGHOST"], int(os.environ["PGPORT"]), f"test_{uuid.uuid4().hex}")
    with psycopg.connect(fresh._replace(name="postgres").url(), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {fresh.name} TEMPLATE template0 ENCODING UTF8 LOCALE 'C'")
        yield fresh
        admin.execute(f"DROP DATABASE {fresh.name}")
