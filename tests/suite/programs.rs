//! PostgreSQL's own client programs. Without `PG_BIN`, these tests are listed as ignored.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::server::Database;

pub fn trials() -> Vec<Trial> {
    needing_programs(trials![psql_loads_and_queries_a_file, pgbench_runs_in_each_protocol_mode])
}

pub fn needing_programs(trials: Vec<Trial>) -> Vec<Trial> {
    let has_programs = env::var_os("PG_BIN").is_some();
    trials.into_iter().map(|trial| trial.with_ignored_flag(!has_programs)).collect()
}

pub fn program(name: &str) -> Command {
    Command::new(Path::new(&env::var_os("PG_BIN").unwrap()).join(name))
}

/// Runs a program that must succeed, in a folder with these files, and returns all that it printed.
pub fn run(
    program: &str,
    database: &Database,
    files: &[(&str, &str)],
    arguments: &[&str],
) -> String {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let output = self::program(program)
        .args(arguments)
        .arg(format!("postgresql://postgres@{}/{}", database.address(), database.name()))
        .env("PGCLIENTENCODING", "UTF8")
        .current_dir(&folder)
        .output()
        .unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{printed}");
    printed.lines().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

fn psql_loads_and_queries_a_file() {
    let script = r"CREATE TABLE orders (id bigint PRIMARY KEY, status varchar(12), total numeric(12,2));
\copy orders FROM 'orders.csv' CSV HEADER
COPY orders FROM STDIN;
3	\N	7
\.
SELECT * FROM orders WHERE id >= $1 ORDER BY id \bind 2 \g
SELECT nothing FROM orders;
\copy (SELECT status FROM orders WHERE id = 1) TO STDOUT CSV
";
    let files =
        [("script.sql", script), ("orders.csv", "id,status,total\n1,\"a,b\",1\n2,payé,2.5\n")];
    let expected = r#"CREATE TABLE
COPY 2
COPY 1
 id | status | total
----+--------+-------
  2 | payé   |  2.50
  3 |        |  7.00
(2 rows)

"a,b"
psql:script.sql:7: ERROR:  column "nothing" does not exist
LINE 1: SELECT nothing FROM orders;
               ^
"#;
    assert_eq!(run("psql", &Database::fresh(), &files, &["-X", "-f", "script.sql"]), expected);
}

fn pgbench_runs_in_each_protocol_mode() {
    let database = Database::fresh();
    let mut client = database.connect();
    client.lines("CREATE TABLE counters (id int PRIMARY KEY, hits int)");
    client.lines("INSERT INTO counters SELECT n, 0 FROM generate_series(1, 3) n");
    let script = "\\set id random(1, 3)\nUPDATE counters SET hits = hits + 1 WHERE id = :id;\n";
    for mode in ["simple", "extended", "prepared"] {
        let arguments = ["-n", "-f", "script", "-c", "4", "-t", "25", "-M", mode];
        run("pgbench", &database, &[("script", script)], &arguments);
    }
    assert_eq!(client.lines("SELECT sum(hits) FROM counters"), ["300"]);
}
