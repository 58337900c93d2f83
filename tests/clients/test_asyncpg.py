"""asyncpg, which sends and reads everything in binary and looks types up in the catalog."""

import asyncio
import io
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import asyncpg
import pytest

import samples
from database import Database

pytestmark = pytest.mark.anyio

JOBS = "CREATE TABLE jobs (id serial PRIMARY KEY, name text UNIQUE, runs int NOT NULL DEFAULT 0)"


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@asynccontextmanager
async def connect(database: Database) -> AsyncIterator["asyncpg.Connection[asyncpg.Record]"]:
    connection = await asyncpg.connect(database.url())
    try:
        yield connection
    finally:
        await connection.close()


async def test_every_type_comes_back(database: Database) -> None:
    async with connect(database) as connection:
        for name in ["json", "jsonb"]:
            await connection.set_type_codec(
                name, schema="pg_catalog", encoder=json.dumps, decoder=json.loads
            )
        await connection.execute(samples.CREATE_TABLE)
        places = ", ".join(f"${number + 1}" for number in range(len(samples.ROWS[0])))
        await connection.executemany(f"INSERT INTO samples VALUES ({places})", samples.ROWS)
        rows = await connection.fetch("SELECT * FROM samples ORDER BY id")
        assert [tuple(row) for row in rows] == samples.ROWS
        assert await connection.fetchval("SELECT ROW(1, 'a'::text, NULL::date)") == (1, "a", None)


async def test_records_and_files_are_copied(database: Database) -> None:
    async with connect(database) as connection:
        await connection.execute(JOBS)
        records = [(f"job {number}", number) for number in range(30_000)]
        tag = await connection.copy_records_to_table(
            "jobs", records=records, columns=["name", "runs"]
        )
        assert tag == "COPY 30000"
        saved = io.BytesIO()
        query = "SELECT * FROM jobs WHERE id > $1 ORDER BY id"
        await connection.copy_from_query(query, 29_999, output=saved, format="csv", header=True)
        assert saved.getvalue() == b"id,name,runs\n30000,job 29999,29999\n"


async def test_statements_notice_a_migration(database: Database) -> None:
    async with connect(database) as connection:
        await connection.execute(JOBS + "; INSERT INTO jobs (name) VALUES ('a')")
        query = "SELECT * FROM jobs WHERE id = ANY($1) AND name LIKE $2 LIMIT $3"
        statement = await connection.prepare(query)
        assert [given.name for given in statement.get_parameters()] == ["int4[]", "text", "int8"]
        assert len(await connection.fetch(query, [1, 2], "%", 5)) == 1
        await connection.execute("ALTER TABLE jobs ADD COLUMN done boolean DEFAULT false")
        rows = await connection.fetch(query, [1, 2], "%", 5)
        assert [dict(row) for row in rows] == [{"id": 1, "name": "a", "runs": 0, "done": False}]


async def test_transactions_recover_and_cursors_interleave(database: Database) -> None:
    async with connect(database) as connection:
        await connection.execute(JOBS)
        insert = "INSERT INTO jobs (name) VALUES ($1)"
        async with connection.transaction(isolation="repeatable_read"):
            await connection.executemany(insert, [("a",), ("b",), ("c",)])
            with pytest.raises(asyncpg.UniqueViolationError) as raised:
                async with connection.transaction():
                    await connection.executemany(insert, [("d",), ("a",)])
            assert raised.value.as_dict()["constraint_name"] == "jobs_name_key"
            up = await connection.cursor("SELECT name FROM jobs ORDER BY name")
            down = await connection.cursor("SELECT name FROM jobs ORDER BY name DESC")
            assert await up.forward(1) == 1
            rows = await down.fetch(1) + await up.fetch(5) + await down.fetch(1)
            assert [row["name"] for row in rows] == ["c", "b", "c", "b"]
        with pytest.raises(TimeoutError):
            await connection.execute("SELECT pg_sleep(600)", timeout=0.2)
        assert await connection.fetchval("SELECT count(*) FROM jobs") == 3


async def test_a_pool_shares_work_and_resets_its_sessions(database: Database) -> None:
    async with asyncpg.create_pool(database.url(), min_size=4, max_size=4) as pool:
        await pool.execute(JOBS)
        await pool.execute("INSERT INTO jobs (name) SELECT n FROM generate_series(1, 40) n")

        async def work() -> None:
            async with pool.acquire() as connection, connection.transaction():
                job = await connection.fetchval(
                    "SELECT id FROM jobs WHERE runs = 0 ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED"
                )
                await connection.execute("UPDATE jobs SET runs = runs + 1 WHERE id = $1", job)

        await asyncio.gather(*(work() for _ in range(40)))
        assert await pool.fetchval("SELECT count(*) FROM jobs WHERE runs = 1") == 40

    async with (
        asyncpg.create_pool(database.url(), min_size=1, max_size=1) as pool,
        connect(database) as rival,
    ):
        async with pool.acquire() as connection:
            await connection.execute("SET lock_timeout = '1s'; SELECT pg_advisory_lock(7)")
            assert not await rival.fetchval("SELECT pg_try_advisory_lock($1)", 7)
        assert await rival.fetchval("SELECT pg_try_advisory_lock($1)", 7)
        assert await pool.fetchval("SHOW lock_timeout") == "0"
