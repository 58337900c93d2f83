"""Values of every storable type, as Python's drivers send and return them."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

SCALARS: dict[str, list[object]] = {
    "boolean": [True, False],
    "smallint": [-32768, 32767],
    "integer": [-(2**31), 7],
    "bigint": [2**63 - 1, 0],
    "real": [1.5, float("-inf")],
    "double precision": [0.1, 1e300],
    "numeric": [Decimal("-0.000000000000000000001"), Decimal(10**40)],
    "numeric(12,2)": [Decimal("1234.50"), Decimal("-0.01")],
    "text": ['it\'s \\ "naïve", {東京}\n', ""],
    "varchar(8)": ["NULL", "é" * 8],
    "char(3)": ["abc", "é  "],
    "bytea": [bytes(range(256)), b""],
    "date": [date(2024, 2, 29), date(1066, 10, 14)],
    "time": [time(23, 59, 59, 999999), time(0)],
    "timestamp": [datetime(1969, 7, 20, 20, 17, 40, 5), datetime(2100, 1, 1)],
    "timestamptz": [datetime(2024, 3, 31, 0, 30, tzinfo=UTC), datetime(2024, 7, 1, tzinfo=UTC)],
    "interval": [timedelta(days=3, microseconds=1), timedelta(hours=-5)],
    "uuid": [UUID("0191c6a2-7b3e-7c11-8f00-5d2e9a41b7c3"), UUID(int=0)],
}

DOCUMENTS: list[object] = [{"tags": ["a", None], "price": 1.5, "é": {"deep": True}}, [1, "two"]]

ARRAYS: dict[str, list[object]] = {
    f"{name}[]": [[*values, None], []] for name, values in SCALARS.items() if name != "char(3)"
}

SAMPLES = SCALARS | {"json": DOCUMENTS, "jsonb": DOCUMENTS} | ARRAYS

COLUMNS = [f"c{number}" for number in range(len(SAMPLES))]

CREATE_TABLE = "CREATE TABLE samples (id int PRIMARY KEY, {})".format(
    ", ".join(f"{column} {name}" for column, name in zip(COLUMNS, SAMPLES, strict=True))
)

ROWS: list[tuple[object, ...]] = [
    (0, *(values[0] for values in SAMPLES.values())),
    (1, *(values[1] for values in SAMPLES.values())),
    (2, *(None for _ in SAMPLES)),
]
