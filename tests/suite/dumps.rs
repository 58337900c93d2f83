//! pg_dump, pg_restore and psql's descriptions. Without `PG_BIN`, these tests are listed as ignored.
//!
//! `shop.sql` is what pg_dump makes of itself on PostgreSQL, less its comments and settings.

use std::env;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::programs::run;
use crate::server::{Database, postgres};

const SHOP: &str = include_str!("../dumps/shop.sql");

pub fn trials() -> Vec<Trial> {
    let mut trials = trials![
        psql_describes_a_schema,
        a_plain_dump_repeats_what_was_loaded,
        a_dump_of_inserts_restores_alike,
        a_custom_dump_replaces_what_is_there,
        a_dump_keeps_owners_and_privileges,
    ];
    if postgres().is_none() {
        trials.extend(trials![
            a_dump_keeps_what_is_particular_to_bennu,
            a_dump_keeps_families_options_and_views,
            a_dump_warns_of_dynamic_cells
        ]);
    }
    let has_programs = env::var_os("PG_BIN").is_some();
    trials.into_iter().map(|trial| trial.with_ignored_flag(!has_programs)).collect()
}

fn psql(database: &Database, script: &str) -> String {
    run("psql", database, &[("script", script)], &["-Xq", "-v", "ON_ERROR_STOP=1", "-f", "script"])
}

fn loaded(script: &str) -> Database {
    let database = Database::fresh();
    psql(&database, script);
    database
}

fn dump(database: &Database, options: &[&str]) -> String {
    let whole = run("pg_dump", database, &[], options);
    let is_noise = |line: &str| {
        line.is_empty()
            || ["--", "SET ", "\\restrict", "\\unrestrict"].iter().any(|it| line.starts_with(it))
    };
    whole.lines().filter(|line| !is_noise(line)).flat_map(|line| [line, "\n"]).collect()
}

fn psql_describes_a_schema() {
    let database = loaded(SHOP);
    let described = psql(&database, include_str!("../dumps/describe.sql"));
    assert_eq!(described, include_str!("../dumps/describe.out"));
    let listed = psql(&database, "\\pset format unaligned\n\\l\n\\dt+");
    assert!(listed.contains(&format!("{}|postgres|UTF8|libc|C|C|", database.name())), "{listed}");
    assert!(listed.contains("public|author|table|postgres|permanent|heap|"), "{listed}");
}

fn a_plain_dump_repeats_what_was_loaded() {
    assert_eq!(dump(&loaded(SHOP), &[]), SHOP);
}

fn a_dump_of_inserts_restores_alike() {
    let inserts = run("pg_dump", &loaded(SHOP), &[], &["--inserts"]);
    assert_eq!(dump(&loaded(&inserts), &[]), SHOP);
}

fn a_custom_dump_replaces_what_is_there() {
    let (database, folder) = (loaded(SHOP), TempDir::new().unwrap());
    let file = folder.path().join("shop.dump").display().to_string();
    run("pg_dump", &database, &[], &["--format=custom", "--file", &file]);
    database.connect().lines("DELETE FROM app.book");
    run("pg_restore", &database, &[], &[&file, "--clean", "--single-transaction", "--dbname"]);
    assert_eq!(dump(&database, &[]), SHOP);
}

fn a_dump_keeps_owners_and_privileges() {
    let roles = "CREATE ROLE dump_owner; CREATE ROLE \"dump reader\"; CREATE ROLE dump_guest;";
    let objects = "CREATE SCHEMA app AUTHORIZATION dump_owner;
        GRANT USAGE ON SCHEMA app TO \"dump reader\"; REVOKE ALL ON SCHEMA public FROM PUBLIC;
        SET ROLE dump_owner; CREATE TABLE app.t (id serial); CREATE VIEW app.v AS TABLE app.t;
        GRANT SELECT ON app.v TO \"dump reader\" WITH GRANT OPTION; REVOKE DELETE ON app.t FROM dump_owner;
        GRANT USAGE ON app.t_id_seq TO PUBLIC;
        SET ROLE \"dump reader\"; GRANT SELECT ON app.v TO dump_guest;";
    let shown = "\\pset format unaligned\n\\dp app.*\n\\dn+\n\\dt app.*\n\\du dump*\n\\drg dump*";
    let database = loaded(&format!("{roles}{objects}"));
    // PostgreSQL's databases here share one set of roles.
    let roles = if postgres().is_none() { roles } else { "" };
    let restored = loaded(&format!("{roles}\n{}", run("pg_dump", &database, &[], &[])));
    let described = psql(&restored, shown);
    assert_eq!(described, psql(&database, shown));
    assert!(described.contains("dump_guest=r/\"dump reader\""), "{described}");
}

fn a_dump_keeps_what_is_particular_to_bennu() {
    let database = loaded(
        "CREATE TABLE salted (a int, b text, c int, PRIMARY KEY (a, b DESC), UNIQUE (c DESC))
             SALT_BUCKETS = 4;
         CREATE LOCAL INDEX near ON salted (c);
         CREATE INDEX unsalted ON salted (b) SALT_BUCKETS = 0;
         CREATE TABLE cut (a text, b date, PRIMARY KEY (a DESC, b))
             SPLIT ON ('it''s', ('m', '2020-01-01'));
         INSERT INTO salted VALUES (1, 'x', 1), (2, 'y', 2);
         INSERT INTO cut VALUES ('a', '2020-01-01'), ('z', '2020-01-01');",
    );
    let layout = "SELECT relname, reloptions, pg_get_indexdef(oid) FROM pg_class
                      WHERE relnamespace = 'public'::regnamespace ORDER BY 1;
                  EXPLAIN SELECT c FROM salted WHERE c = 1;
                  EXPLAIN SELECT * FROM cut ORDER BY a DESC, b;
                  SELECT * FROM cut;";
    let restored = loaded(&run("pg_dump", &database, &[], &[]));
    assert_eq!(psql(&restored, layout), psql(&database, layout));
    assert!(psql(&restored, layout).contains("(a, b DESC)"));
}

/// A view's added columns are dynamic cells, so their values are not in a dump.
fn a_dump_keeps_families_options_and_views() {
    let database = loaded(include_str!("../dumps/wide.sql"));
    let mut script = String::new();
    for table in ["people", "twins", "typed", "events"] {
        script += &format!(
            "SHOW CREATE TABLE {table}; SELECT * FROM {table};
             SELECT row_key, family, qualifier, value FROM cells('{table}');"
        );
    }
    script += "SELECT relname, reloptions FROM pg_class
                   WHERE relnamespace = 'public'::regnamespace ORDER BY 1;
               SELECT * FROM twins (emptied.x int);
               SELECT * FROM clicks;";
    let restored = loaded(&run("pg_dump", &database, &[], &[]));
    assert_eq!(psql(&restored, &script), psql(&database, &script));

    let mut client = restored.connect();
    client.lines("UPSERT INTO left_clicks (id, x, speed) VALUES (3, 30, 1.5)");
    assert_eq!(client.lines("SELECT * FROM left_clicks WHERE id = 3"), ["C 3 NULL left 30 1.5"]);
    assert_eq!(client.run("UPSERT INTO clicks (id, x) VALUES (4, -1)").state(), "22003");
    assert_eq!(client.run("UPSERT INTO typed (id) VALUES (-1)").state(), "22003");
}

fn a_dump_warns_of_dynamic_cells() {
    let database = loaded(
        "CREATE TABLE plain (id int PRIMARY KEY); UPSERT INTO plain VALUES (1);
         CREATE TABLE wide (id int PRIMARY KEY); UPSERT INTO wide (id, extra int) VALUES (1, 2);",
    );
    // pg_dump prints what a server says only when it is verbose.
    let printed = run("pg_dump", &database, &[], &["--verbose"]);
    let warnings: Vec<_> = printed.lines().filter(|line| line.contains("dynamic cells")).collect();
    assert!(matches!(warnings[..], [only] if only.contains("table \"wide\"")), "{printed}");
}
