"""Django's commands, on a copy of the application in `shop`, since they write migrations."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import pytest

from database import HERE, Database

Manage = Callable[[str], str]


@pytest.fixture
def manage(database: Database, tmp_path: Path) -> Manage:
    shutil.copytree(HERE / "shop", tmp_path / "shop")

    def run(command: str) -> str:
        arguments = [*command.split(), "--settings=shop.settings"]
        return database.run(sys.executable, "-m", "django", *arguments, folder=tmp_path)

    run("makemigrations shop")
    return run


def test_the_orm(manage: Manage) -> None:
    assert "Ran 6 tests" in manage("test shop --noinput")


def test_migrations_go_forwards_and_back(
    manage: Manage, database: Database, tmp_path: Path
) -> None:
    assert "Applying auth.0012_alter_user_first_name_max_length... OK" in manage("migrate")
    (tmp_path / "orders.json").write_text(
        """[{"model": "shop.order", "pk": 7, "fields": {"customer": 3, "price": "1.50"}},
            {"model": "shop.customer", "pk": 3, "fields": {"email": "ann@example.org"}}]"""
    )
    manage("loaddata orders.json")
    assert database.rows("SELECT nextval(pg_get_serial_sequence('shop_order', 'id'))") == [(8,)]

    models = tmp_path / "shop" / "models.py"
    text = models.read_text()
    for old, new in [
        ("CharField(max_length=20, null=True)", "TextField(default='none', db_index=True)"),
        ("EmailField(db_index=True,", "EmailField(unique=True,"),
        ("SlugField(unique=True)", "SlugField()"),
        ("rating = models.FloatField(", "rating = models.IntegerField("),
        ("wakes = models.TimeField(null=True)", "visits = models.IntegerField(default=1)"),
        ("(Customer, models.CASCADE)", "(Customer, models.CASCADE, null=True, db_column='buyer')"),
    ]:
        assert old in text
        text = text.replace(old, new)
    models.write_text(text)
    manage("makemigrations --noinput")
    manage("migrate")
    query = "SELECT note, visits, total FROM shop_order JOIN shop_customer c ON c.id = buyer"
    assert database.rows(query) == [("none", 1, 1.5)]
    assert '"email": "ann@example.org"' in manage("dumpdata shop")

    manage("flush --noinput")
    manage("migrate shop zero")
    assert database.rows("SELECT * FROM pg_tables WHERE tablename LIKE 'shop%'") == []


def test_inspectdb_reads_the_models_back(manage: Manage) -> None:
    manage("migrate")
    printed = manage("inspectdb")
    for line in [
        "class ShopCustomer(models.Model):",
        "id = models.BigAutoField(primary_key=True)",
        "email = models.CharField(max_length=254, db_comment='Where receipts go')",
        "profile = models.JSONField()",
        "patience = models.DurationField(blank=True, null=True)",
        "name = models.CharField(unique=True, max_length=50)",
        "price = models.DecimalField(max_digits=12, decimal_places=2)",
        "customer = models.ForeignKey(ShopCustomer, models.DO_NOTHING)",
        "unique_together = (('customer', 'label'),)",
    ]:
        assert line in printed
    assert "Unable to inspect" not in printed
