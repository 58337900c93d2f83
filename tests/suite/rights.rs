//! What roles bear on that a script cannot show: logging in, the extended protocol, files and dumps.

use std::fs;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::server::Server;
use crate::wire::{Answer, Connection, PROTOCOL_3_0};

pub fn trials() -> Vec<Trial> {
    trials![
        logging_in_needs_the_right_to,
        a_role_starts_with_its_own_settings,
        a_revoke_reaches_a_prepared_statement,
        a_dropped_role_keeps_nothing,
        who_may_not_lock_a_table_does_not_queue_for_it,
        copy_reads_and_writes_a_superusers_files,
    ]
}

fn log_in(server: &Server, user: &str, database: &str, options: &str) -> (Connection, Answer) {
    let mut connection = Connection::open(server.address).unwrap();
    let parameters = [("user", user), ("database", database), ("options", options)];
    let answer = connection.start_up(PROTOCOL_3_0, &parameters);
    (connection, answer)
}

fn logging_in_needs_the_right_to() {
    let server = Server::start();
    let mut admin = server.connect();
    admin.lines("CREATE ROLE team; CREATE USER ann CONNECTION LIMIT 1; CREATE USER bob");
    admin.lines("CREATE DATABASE closed OWNER bob");
    admin.lines("REVOKE CONNECT ON DATABASE closed FROM PUBLIC");
    let state =
        |user, database, options| log_in(&server, user, database, options).1.state().to_owned();
    assert_eq!(admin.lines("SHOW max_connections"), ["2000"]);
    assert_eq!(state("team", "postgres", ""), "28000");
    assert_eq!(state("nobody", "postgres", ""), "28000");
    assert_eq!(state("ann", "closed", ""), "42501");
    for options in
        ["-c role=postgres", "-c session_authorization=postgres", "-c log_min_duration_statement=0"]
    {
        assert_eq!(state("bob", "postgres", options), "42501", "{options}");
    }

    let (mut ann, _) = log_in(&server, "ann", "postgres", "");
    assert_eq!(state("ann", "postgres", ""), "53300");
    assert_eq!(ann.run("DROP DATABASE closed WITH (FORCE)").state(), "42501");
    assert_eq!(ann.run("SET SESSION AUTHORIZATION postgres").state(), "42501");

    // The owner of a database may create in its schema `public`.
    let (mut bob, _) = log_in(&server, "bob", "closed", "");
    bob.lines("CREATE TABLE t (id int)");
    assert_eq!(admin.run("DROP ROLE bob").state(), "2BP01");
}

fn a_role_starts_with_its_own_settings() {
    let server = Server::with(&["--log-min-duration-statement", "90000"]);
    assert_eq!(server.connect().lines("SHOW log_min_duration_statement"), ["90s"]);
    server.connect().lines(
        "CREATE ROLE team; CREATE USER ann IN ROLE team;
         ALTER ROLE ann SET statement_timeout = '7s'; ALTER ROLE ann SET lock_timeout = '1s';
         ALTER ROLE ann IN DATABASE postgres SET lock_timeout = '2s';
         ALTER ROLE ann SET role = team; ALTER ROLE ann SET app.tenant = 4",
    );
    let shown = "SELECT current_user, current_setting('statement_timeout'),
                     current_setting('lock_timeout'), current_setting('app.tenant')";
    let (mut ann, _) = log_in(&server, "ann", "postgres", "-c statement_timeout=9s");
    assert_eq!(ann.lines(shown), ["team 9s 2s 4"]);
    server.connect().lines("DROP ROLE team");
    assert_eq!(log_in(&server, "ann", "postgres", "").0.lines(shown), ["ann 7s 2s 4"]);
}

fn a_revoke_reaches_a_prepared_statement() {
    let server = Server::start();
    let mut admin = server.connect();
    admin.lines(
        "CREATE ROLE team; CREATE USER ann IN ROLE team;
         CREATE TABLE t AS SELECT 1 AS id; GRANT SELECT ON t TO team",
    );
    let (mut ann, _) = log_in(&server, "ann", "postgres", "");
    ann.parse("s", "SELECT id FROM t WHERE id = $1", &[]).sync();
    let mut run = || ann.bind("", "s", &["1"]).execute("", 0).sync();
    assert_eq!(run().lines(), ["1"]);
    admin.lines("REVOKE team FROM ann");
    assert_eq!(run().state(), "42501");
    admin.lines("ALTER ROLE ann SUPERUSER");
    assert_eq!(run().lines(), ["1"]);
    admin.lines("ALTER ROLE ann NOSUPERUSER");
    assert_eq!(run().state(), "42501");
}

fn a_dropped_role_keeps_nothing() {
    let server = Server::start();
    let mut admin = server.connect();
    admin.lines("CREATE USER ann SUPERUSER; CREATE TABLE t (id int); GRANT CREATE ON SCHEMA public TO PUBLIC");
    let (mut ann, _) = log_in(&server, "ann", "postgres", "");
    admin.lines("DROP ROLE ann; CREATE USER ann SUPERUSER");
    assert_eq!(ann.run("SELECT * FROM t").state(), "42501");
    assert_eq!(ann.run("SET ROLE postgres").state(), "42501");
    assert_eq!(ann.run("CREATE TABLE orphan (id int)").state(), "42704");
}

fn who_may_not_lock_a_table_does_not_queue_for_it() {
    let server = Server::start();
    let mut admin = server.connect();
    admin.lines("CREATE USER ann; CREATE TABLE t (id int)");
    admin.lines("BEGIN; LOCK t");
    let (mut ann, _) = log_in(&server, "ann", "postgres", "-c lock_timeout=1ms");
    for sql in [
        "DROP TABLE t",
        "TRUNCATE t",
        "DELETE FROM t",
        "COPY t FROM STDIN",
        "GRANT ALL ON t TO ann",
    ] {
        assert_eq!(ann.run(sql).state(), "42501", "{sql}");
    }
}

fn copy_reads_and_writes_a_superusers_files() {
    let (server, folder) = (Server::start(), TempDir::new().unwrap());
    let (mut admin, file) = (server.connect(), folder.path().join("t.csv"));
    let path = file.display();
    admin.lines("CREATE TABLE t AS SELECT n, 'a,b' AS v FROM generate_series(1, 3) n");
    assert_eq!(admin.run(&format!("COPY t TO '{path}' (FORMAT csv)")).tags, ["COPY 3"]);
    let written = "1,\"a,b\"\n2,\"a,b\"\n3,\"a,b\"\n";
    assert_eq!(fs::read_to_string(&file).unwrap(), written);
    assert_eq!(admin.run(&format!("COPY t FROM '{path}' (FORMAT csv)")).tags, ["COPY 3"]);
    assert_eq!(admin.lines("SELECT sum(n) FROM t"), ["12"]);

    assert_eq!(admin.run(&format!("COPY missing TO '{path}'")).state(), "42P01");
    assert_eq!(admin.run(&format!("COPY t FROM '{path}.none'")).state(), "58P01");
    assert_eq!(admin.run("COPY t TO 'relative'").state(), "42602");
    admin.lines("CREATE ROLE ann; GRANT ALL ON t TO ann; SET ROLE ann");
    assert_eq!(admin.run(&format!("COPY t TO '{path}'")).state(), "42501");
    assert_eq!(admin.run(&format!("BACKUP TO '{path}.backup'")).state(), "42501");
    assert_eq!(fs::read_to_string(&file).unwrap(), written);
}
