"""pgbench: its tables, and its stock script in each protocol mode."""

import pytest

from database import Database


@pytest.mark.parametrize("steps", ["dtgvp", "dtGvpf"])
def test_the_books_balance(database: Database, steps: str) -> None:
    database.run("pgbench", "--initialize", "--quiet", f"--init-steps={steps}")
    assert database.rows("SELECT count(*) FROM pgbench_accounts") == [(100_000,)]
    for mode in ["simple", "extended", "prepared"]:
        printed = database.run("pgbench", f"--protocol={mode}", "--client=4", "--transactions=25")
        assert "actually processed: 100/100" in printed
        assert "error" not in printed
    # Each run empties the history, so only the balances add up over all three.
    (sums,) = database.rows(
        """SELECT (SELECT sum(abalance) FROM pgbench_accounts),
                  (SELECT sum(tbalance) FROM pgbench_tellers),
                  (SELECT sum(bbalance) FROM pgbench_branches)"""
    )
    assert len(set(sums)) == 1
    assert database.rows("SELECT count(*) FROM pgbench_history") == [(100,)]
