"""Runs the scenarios in `node` and `jdbc`, which `.ci/clients` has installed under CLIENTS."""

import os
from pathlib import Path

from database import Database

INSTALLED = Path(os.environ["CLIENTS"])


def test_node_postgres(database: Database) -> None:
    printed = database.run("node", "--test", "scenario.js", folder=INSTALLED / "node")
    assert "pass 5" in printed


def test_jdbc(database: Database) -> None:
    url = f"jdbc:postgresql://{database.host}:{database.port}/{database.name}?user=postgres"
    printed = database.run(
        "java", "-cp", "postgresql.jar:.", "Scenario", url, folder=INSTALLED / "jdbc"
    )
    assert printed.count("passed") == 7
