//! The examples in the README, the docs and `sql/`.
//!
//! A page's `sql` blocks run in order on a fresh server. A `text` block directly after one holds
//! the rows of its last statement.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::Trial;

use crate::server::{Server, bennu};
use crate::wire::Connection;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub fn trials() -> Vec<Trial> {
    trials![
        examples_give_what_the_pages_show,
        the_tour_ends_at_a_covering_index,
        the_designs_get_the_plans_that_they_promise
    ]
}

fn examples_give_what_the_pages_show() {
    let docs =
        fs::read_dir(Path::new(ROOT).join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages: Vec<PathBuf> =
        docs.filter(|path| path.extension().is_some_and(|kind| kind == "md")).collect();
    let mut shown = 0;
    for page in pages.into_iter().chain([Path::new(ROOT).join("README.md")]) {
        // Its examples need a table in HBase, so the tests of foreign tables run them.
        if !page.ends_with("foreign-tables.md") {
            let server = Server::start();
            shown += run_examples(&fs::read_to_string(&page).unwrap(), &mut server.connect());
        }
    }
    assert!(shown > 0);
}

/// Returns how many results it has compared.
pub fn run_examples(page: &str, client: &mut Connection) -> usize {
    let mut shown = 0;
    for example in page.split("```sql\n").skip(1) {
        let (sql, after) = example.split_once("```\n").unwrap();
        let last = sql.split_inclusive(";\n").map(|statement| client.lines(statement)).last();
        if let Some(output) = after.strip_prefix("```text\n") {
            let expected: Vec<_> = output.split_once("```").unwrap().0.lines().collect();
            assert_eq!(last.unwrap(), expected, "{}: {sql}", page.lines().next().unwrap());
            shown += 1;
        }
    }
    shown
}

/// Runs a script, whose output must show these things in this order.
fn expect_sights(script: &str, sights: &[&str]) {
    let output = bennu().args(["sql", "--echo", script]).current_dir(ROOT).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut rest = str::from_utf8(&output.stdout).unwrap();
    for sight in sights {
        rest = rest.split_once(sight).unwrap_or_else(|| panic!("no {sight:?} in {rest}")).1;
    }
}

fn the_designs_get_the_plans_that_they_promise() {
    let keys = [
        "POINT LOOKUP OVER users",
        "RANGE SCAN OVER readings",
        "(read=3 returned=3 ",
        "MERGE 4 BUCKETS",
        "00:01:00 | 4324",
        "00:02:00 | 4327",
    ];
    expect_sights("sql/row-keys.sql", &keys);
    let shapes = [
        "Ann  | 2025-02-11",
        " u_cy\n u_di\n",
        "FULL SCAN OVER wide",
        " cy\n di\n",
        "RANGE SCAN OVER followers",
    ];
    expect_sights("sql/wide-and-tall.sql", &shapes);
}

fn the_tour_ends_at_a_covering_index() {
    let sights = [
        "RANGE SCAN OVER orders",
        "FULL SCAN OVER orders",
        "SUGGEST CREATE INDEX ON orders (user_id)",
        "LOOKUP ROWS IN orders",
        "RANGE SCAN OVER by_user (GLOBAL INDEX ON orders, COVERING)",
        "(read=20 returned=20 ",
        "7 | returned |         0.35",
        "NOT USED by_user: a cast",
        "by_user |  100000 |       0 |     0 |     0",
    ];
    expect_sights("sql/tour.sql", &sights);
}
