"""pandas over psycopg2, which writes values into the text of its statements."""

import io
from collections.abc import Iterator
from contextlib import closing
from datetime import date, time
from decimal import Decimal

import pandas as pd
import psycopg2
import psycopg2.errors
import psycopg2.extras
import pytest
import sqlalchemy as sa
from pandas.testing import assert_frame_equal

from database import Database


@pytest.fixture
def engine(database: Database) -> Iterator[sa.Engine]:
    created = sa.create_engine(database.url("postgresql+psycopg2"))
    yield created
    created.dispose()


def sales() -> pd.DataFrame:
    hours = pd.date_range("2024-03-30", periods=96, freq="h", unit="us")
    return pd.DataFrame(
        {
            "id": range(96),
            "Shop name": ["Zürich", "O'Hare \\ 100%", None] * 32,
            "amount": [0.25, float("nan"), 2.5, 1e15] * 24,
            "paid": [True, False] * 48,
            "local": hours,
            "instant": hours.tz_localize("UTC"),
        }
    )


def test_a_frame_comes_back(engine: sa.Engine) -> None:
    frame = sales()
    frame[:50].to_sql("sales", engine, index=False)
    frame[50:].to_sql("sales", engine, index=False, if_exists="append", method="multi")
    read = pd.read_sql_table("sales", engine).sort_values("id", ignore_index=True)
    assert_frame_equal(read, frame)
    chunks = pd.read_sql_query("SELECT id FROM sales ORDER BY id", engine, chunksize=40)
    assert [len(chunk) for chunk in chunks] == [40, 40, 16]


def test_a_table_is_replaced_or_left_as_it_was(engine: sa.Engine) -> None:
    sales().to_sql("sales", engine)
    other = pd.DataFrame({"day": [date(2024, 2, 29)], "opens": [time(9, 30)], "extra": [{"a": 1}]})
    other.to_sql("sales", engine, index=False, if_exists="replace", dtype={"extra": sa.JSON})
    with pytest.raises(pd.errors.DatabaseError):
        pd.DataFrame({"day": ["2024-03-01", "soon"]}).to_sql(
            "sales", engine, index=False, if_exists="append", chunksize=1
        )
    assert_frame_equal(pd.read_sql_query("SELECT * FROM sales", engine), other)


def test_a_report_agrees_with_pandas(engine: sa.Engine) -> None:
    frame = sales()
    frame.to_sql("sales", engine, index=False)
    report = pd.read_sql_query(
        """SELECT (instant AT TIME ZONE %(zone)s)::date AS day, count(amount) AS count,
                  percentile_cont(0.5) WITHIN GROUP (ORDER BY amount) AS median
           FROM sales WHERE id NOT IN %(skipped)s GROUP BY 1 ORDER BY 1""",
        engine,
        params={"zone": "Europe/Zurich", "skipped": (0, 1)},
    )
    kept = frame[2:]
    days = kept["instant"].dt.tz_convert("Europe/Zurich").dt.date.rename("day")
    assert_frame_equal(report, kept.groupby(days)["amount"].agg(["count", "median"]).reset_index())


def test_psycopg2_loads_in_bulk(database: Database) -> None:
    with closing(psycopg2.connect(database.url())) as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TABLE t (id int PRIMARY KEY, price numeric, raw bytea, tags text[])")
        row = (1, Decimal("-1.50"), b"\0'\\", ["a\\b", None])
        psycopg2.extras.execute_values(cursor, "INSERT INTO t VALUES %s", [row])
        saved = io.StringIO(pd.DataFrame({"id": [2, 3], "price": [0.5, None]}).to_csv(index=False))
        cursor.copy_expert("COPY t (id, price) FROM STDIN CSV HEADER", saved)
        connection.commit()
        with pytest.raises(psycopg2.errors.UniqueViolation):
            cursor.copy_from(io.StringIO("4\n1\n"), "t", columns=["id"])
        connection.rollback()
        cursor.execute("SELECT id, price, raw, tags FROM t ORDER BY id")
        first, *others = cursor.fetchall()
        assert (*first[:2], bytes(first[2]), first[3]) == row
        assert others == [(2, Decimal("0.5"), None, None), (3, None, None, None)]
