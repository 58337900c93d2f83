"""psycopg 3: text and binary values, pipelines, COPY, server cursors and transactions."""

import threading
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import psycopg
import pytest
from psycopg import errors
from psycopg.types import TypeInfo
from psycopg.types.json import Json, Jsonb

import samples
from database import Database

CHAR, TEXT = 1042, 25

Connection = psycopg.Connection[tuple[Any, ...]]


@pytest.fixture
def connection(database: Database) -> Iterator[Connection]:
    with psycopg.connect(database.url(), autocommit=True) as opened:
        opened.execute(
            """CREATE TABLE accounts (
                   id int PRIMARY KEY,
                   owner text NOT NULL UNIQUE,
                   balance numeric(12,2) NOT NULL DEFAULT 0 CHECK (balance >= 0));
               INSERT INTO accounts VALUES (1, 'ann', 100), (2, 'bob', 50)"""
        )
        yield opened


def column(connection: Connection, sql: str) -> list[Any]:
    return [row[0] for row in connection.execute(sql)]


def adapted(row: tuple[object, ...]) -> list[object]:
    wrappers = {"json": Json, "jsonb": Jsonb}
    return [
        wrappers[name](value) if name in wrappers and value is not None else value
        for name, value in zip(["int", *samples.SAMPLES], row, strict=True)
    ]


@pytest.mark.parametrize("binary", [False, True])
def test_every_type_comes_back(connection: Connection, binary: bool) -> None:
    connection.execute(samples.CREATE_TABLE)
    places = ", ".join(["%b" if binary else "%t"] * len(samples.ROWS[0]))
    with connection.cursor(binary=binary) as cursor:
        cursor.executemany(f"INSERT INTO samples VALUES ({places})", map(adapted, samples.ROWS))
        assert cursor.execute("SELECT * FROM samples ORDER BY id").fetchall() == samples.ROWS


@pytest.mark.parametrize("form", ["text", "binary"])
def test_every_type_is_copied(connection: Connection, form: str) -> None:
    connection.execute(samples.CREATE_TABLE)
    cursor = connection.execute("SELECT * FROM samples")
    types = [described.type_code for described in cursor.description or []]
    # psycopg cannot write char(n) by its id, so it is given text's, whose form is the same.
    types = [TEXT if oid == CHAR else oid for oid in types]
    with cursor.copy(f"COPY samples FROM STDIN (FORMAT {form})") as copy:
        copy.set_types(types)
        for row in samples.ROWS:
            copy.write_row(adapted(row))
    assert cursor.rowcount == len(samples.ROWS)
    with cursor.copy(f"COPY (TABLE samples ORDER BY id) TO STDOUT (FORMAT {form})") as copy:
        copy.set_types(types)
        assert list(copy.rows()) == samples.ROWS


def test_an_abandoned_copy_loads_nothing(connection: Connection) -> None:
    with pytest.raises(KeyError), connection.cursor().copy("COPY accounts FROM STDIN") as copy:
        copy.write_row((3, "cy", 1))
        raise KeyError
    assert column(connection, "SELECT count(*) FROM accounts") == [2]


def test_a_migration_is_read_back(connection: Connection, database: Database) -> None:
    query = "SELECT * FROM accounts WHERE id = %s"
    assert connection.execute(query, [1], prepare=True).fetchall() == [(1, "ann", 100)]
    with psycopg.connect(database.url()) as migrator:
        migrator.execute("ALTER TABLE accounts ADD COLUMN state varchar(8) DEFAULT 'new'")
        migrator.execute("ALTER TABLE accounts ALTER COLUMN id TYPE bigint")
    with pytest.raises(errors.FeatureNotSupported, match="cached plan must not change"):
        connection.execute(query, [1], prepare=True)
    cursor = connection.execute("SELECT * FROM accounts")
    shown = [described.type_display for described in cursor.description or []]
    assert shown == ["int8", "text", "numeric(12,2)", "varchar(8)"]
    columns = connection.execute(
        """SELECT column_name, data_type, is_nullable, column_default
           FROM information_schema.columns WHERE table_name = %s ORDER BY ordinal_position""",
        ["accounts"],
    )
    assert columns.fetchall() == [
        ("id", "bigint", "NO", None),
        ("owner", "text", "NO", None),
        ("balance", "numeric", "NO", "0"),
        ("state", "character varying", "YES", "'new'::character varying"),
    ]
    info = TypeInfo.fetch(connection, "jsonb")
    assert info is not None and (info.oid, info.array_oid) == (3802, 3807)


def test_a_failed_pipeline_is_undone(connection: Connection) -> None:
    insert = "INSERT INTO accounts (id, owner) VALUES (%s, %s) RETURNING id"
    with connection.pipeline():
        cursors = [connection.execute(insert, [key, f"user {key}"]) for key in range(10, 60)]
    assert [cursor.fetchone() for cursor in cursors] == [(key,) for key in range(10, 60)]
    with pytest.raises(errors.UniqueViolation), connection.pipeline():
        connection.execute(insert, [3, "cy"])
        connection.execute(insert, [4, "ann"])
    assert column(connection, "SELECT id FROM accounts WHERE id < 10 ORDER BY id") == [1, 2]


@pytest.mark.parametrize("binary", [False, True])
def test_server_cursors_move_and_outlive_a_commit(connection: Connection, binary: bool) -> None:
    query = "SELECT n FROM generate_series(1, %s::int) n ORDER BY n"
    with connection.transaction(), connection.cursor("walk", binary=binary) as cursor:
        cursor.itersize = 7
        assert cursor.execute(query, [50]).fetchmany(2) == [(1,), (2,)]
        cursor.scroll(8)
        assert [row[0] for row in cursor] == list(range(11, 51))
    with connection.cursor("held", withhold=True, scrollable=True) as cursor:
        assert cursor.execute(query, [3]).fetchall() == [(1,), (2,), (3,)]
        cursor.scroll(1, mode="absolute")
        assert cursor.fetchone() == (2,)
    assert sum(row[0] for row in connection.cursor().stream(query, [100])) == 5050


def test_a_server_cursor_reports_its_own_error(connection: Connection) -> None:
    with pytest.raises(errors.UndefinedColumn), connection.cursor("bad", withhold=True) as cursor:
        cursor.execute("SELECT nonesuch FROM accounts")


def test_a_savepoint_recovers_from_an_error(connection: Connection) -> None:
    pay = "UPDATE accounts SET balance = balance + %s WHERE id = ANY(%s)"
    with connection.transaction():
        assert connection.execute(pay, [Decimal("0.25"), [1, 2, 9]]).rowcount == 2
        with pytest.raises(errors.CheckViolation) as raised, connection.transaction():
            connection.execute(pay, [-60, [1, 2]])
    report = raised.value.diag
    assert (report.table_name, report.constraint_name) == ("accounts", "accounts_balance_check")
    assert column(connection, "SELECT balance FROM accounts ORDER BY id") == [100.25, 50.25]
    with pytest.raises(errors.UndefinedColumn) as slip:
        connection.execute("SELECT id, nothing FROM accounts")
    assert slip.value.diag.statement_position == "12"


def test_rivals_conflict_and_a_wait_is_cancelled(
    connection: Connection, database: Database
) -> None:
    empty = "UPDATE accounts SET balance = 0 WHERE id = 1"
    with psycopg.connect(database.url()) as rival:
        rival.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        rival.execute("SELECT * FROM accounts")
        connection.execute(empty)
        with pytest.raises(errors.SerializationFailure):
            rival.execute(empty)
        rival.rollback()
        rival.execute(empty)

        stopped = threading.Event()

        def keep_cancelling() -> None:
            while not stopped.wait(0.1):
                connection.cancel_safe()

        canceller = threading.Thread(target=keep_cancelling)
        canceller.start()
        try:
            with pytest.raises(errors.QueryCanceled):
                connection.execute(empty)
        finally:
            stopped.set()
            canceller.join()


def test_start_up_options_take_effect(database: Database) -> None:
    options = "-c TimeZone=Europe/Berlin -c statement_timeout=5min"
    with psycopg.connect(database.url(), options=options, application_name="books") as connection:
        assert connection.info.timezone == ZoneInfo("Europe/Berlin")
        assert connection.info.parameter_status("application_name") == "books"
        assert column(connection, "SHOW statement_timeout") == ["5min"]
        instant = column(connection, "SELECT timestamptz '2024-07-01 10:00Z'")[0]
        assert instant.isoformat() == "2024-07-01T12:00:00+02:00"
