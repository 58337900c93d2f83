//! Cancel requests, timeouts and lost connections.

use std::time::Duration;

use libtest_mimic::Trial;

use crate::server::Database;
use crate::wire::{Answer, Connection, PROTOCOL_3_0};

const MOMENT: Duration = Duration::from_millis(200);
const ENDLESS: &str = "SELECT count(*) FROM (SELECT generate_series(1, 1000000000000)) numbers";

pub fn trials() -> Vec<Trial> {
    trials![
        a_cancel_ends_a_long_statement,
        a_cancel_ends_a_lock_wait,
        a_cancel_needs_the_key_and_a_running_statement,
        a_timeout_ends_a_long_statement,
        an_idle_transaction_is_ended_and_rolled_back,
        a_lost_connection_frees_its_locks,
        a_connection_lost_in_a_lock_wait_frees_its_locks,
    ]
}

/// A connection whose transaction has changed the first of two rows.
fn holding_a_lock(database: &Database) -> Connection {
    let mut holder = database.connect();
    holder.lines("CREATE TABLE t (a int PRIMARY KEY, b int); INSERT INTO t VALUES (1, 0), (2, 0)");
    holder.lines("BEGIN; UPDATE t SET b = 1 WHERE a = 1");
    holder
}

/// A request that comes before its statement has begun is rightly lost, so this repeats it.
fn cancelled(client: &mut Connection, sql: &str) -> Answer {
    client.query(sql);
    while client.is_silent_for(MOMENT) {
        client.cancel(&client.cancel_key);
    }
    client.answer()
}

fn a_cancel_ends_a_long_statement() {
    let database = Database::fresh();
    for minor_version in [0, 2] {
        let mut client = Connection::open(database.address()).unwrap();
        client.start_up(PROTOCOL_3_0 + minor_version, &[("user", "postgres")]);
        assert_eq!(cancelled(&mut client, ENDLESS).state(), "57014");
        assert_eq!(client.lines("SELECT 1"), ["1"]);
    }
}

fn a_cancel_ends_a_lock_wait() {
    let database = Database::fresh();
    let mut holder = holding_a_lock(&database);
    let mut waiter = database.connect();
    let answer = cancelled(&mut waiter, "UPDATE t SET b = 2 WHERE a = 2; UPDATE t SET b = 2");
    assert_eq!((answer.state(), answer.status), ("57014", Some('I')));
    assert_eq!(holder.lines("UPDATE t SET b = b + 1 WHERE a = 2 RETURNING b"), ["1"]);
}

fn a_cancel_needs_the_key_and_a_running_statement() {
    let database = Database::fresh();
    let mut holder = holding_a_lock(&database);
    let mut waiter = database.connect();
    waiter.cancel(&waiter.cancel_key);
    assert!(waiter.is_silent_for(MOMENT));

    assert!(waiter.query("UPDATE t SET b = b + 1 WHERE a = 1 RETURNING b").is_silent_for(MOMENT));
    let mut wrong_key = waiter.cancel_key.clone();
    wrong_key[7] ^= 1;
    waiter.cancel(&wrong_key);
    holder.lines("COMMIT");
    assert_eq!(waiter.answer().lines(), ["2"]);
}

fn a_timeout_ends_a_long_statement() {
    let database = Database::fresh();
    let mut client = database.connect();
    client.lines("SET statement_timeout = 300");
    let error = client.run(ENDLESS).error.unwrap();
    assert_eq!(error.lines(), ["ERROR: canceling statement due to statement timeout"]);
    let answer = client.parse("", ENDLESS, &[]).bind("", "", &[]).execute("", 0).sync();
    assert_eq!(answer.state(), "57014");
}

fn an_idle_transaction_is_ended_and_rolled_back() {
    let database = Database::fresh();
    let mut holder = holding_a_lock(&database);
    let mut other = database.connect();
    other.lines("SET idle_in_transaction_session_timeout = 50");
    holder.lines("SET idle_in_transaction_session_timeout = 50");
    let answer = holder.answer();
    assert_eq!((answer.state(), answer.status), ("25P03", None));

    assert!(other.is_silent_for(MOMENT));
    assert_eq!(other.lines("UPDATE t SET b = b + 5 WHERE a = 1 RETURNING b"), ["5"]);
}

fn a_lost_connection_frees_its_locks() {
    let database = Database::fresh();
    let holder = holding_a_lock(&database);
    let mut waiter = database.connect();
    assert!(waiter.query("UPDATE t SET b = b + 5 WHERE a = 1 RETURNING b").is_silent_for(MOMENT));
    drop(holder);
    assert_eq!(waiter.answer().lines(), ["5"]);
}

fn a_connection_lost_in_a_lock_wait_frees_its_locks() {
    let database = Database::fresh();
    let _holder = holding_a_lock(&database);
    let mut waiter = database.connect();
    if let Database::Postgres(..) = database {
        waiter.lines("SET client_connection_check_interval = 50");
    }
    waiter.lines("BEGIN; UPDATE t SET b = 2 WHERE a = 2");
    assert!(waiter.query("UPDATE t SET b = 2 WHERE a = 1").is_silent_for(MOMENT));
    waiter.message(b'X', &[]).send();
    drop(waiter);
    assert_eq!(database.connect().lines("UPDATE t SET b = b + 5 WHERE a = 2 RETURNING b"), ["5"]);
}
