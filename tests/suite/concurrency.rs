//! Guarantees that only show under many connections at once.

use std::sync::Barrier;
use std::thread;

use fastrand::Rng;
use libtest_mimic::Trial;

use crate::chance::{Seed, rounds};
use crate::server::Server;
use crate::wire::Connection;

const ACCOUNTS: u32 = 40;
const CLIENTS: usize = 8;

pub fn trials() -> Vec<Trial> {
    trials![
        transfers_show_a_constant_total,
        one_of_eight_wins_a_unique_value,
        rival_writers_of_the_same_rows_lose_nothing,
    ]
}

/// Asserts that a table has indexes, and that each equals it.
#[track_caller]
pub fn check_table(client: &mut Connection, table: &str) {
    let report = client.lines(&format!("CHECK TABLE {table}"));
    assert!(!report.is_empty() && report.iter().all(|line| line.ends_with(" 0 0 0")), "{report:?}");
}

fn transfers_show_a_constant_total() {
    let seed = Seed::choose();
    let mut random = seed.generator();
    let server = Server::start();
    server.connect().lines(&format!(
        "CREATE TABLE accounts (id int PRIMARY KEY, branch int, balance int) SPLIT ON (10, 25);
         CREATE INDEX by_branch ON accounts (branch) INCLUDE (balance);
         CREATE LOCAL INDEX by_balance ON accounts (balance);
         INSERT INTO accounts SELECT n, 0, 100 FROM generate_series(1, {ACCOUNTS}) n"
    ));
    let ways = [
        ("FULL SCAN OVER accounts", "/*+ NO_INDEX */ count(*), sum(balance) FROM accounts"),
        (
            "OVER by_branch",
            "/*+ INDEX(accounts by_branch) */ count(*), sum(balance) FROM accounts WHERE branch >= 0",
        ),
        (
            "LOOKUP ROWS IN accounts",
            "/*+ INDEX(accounts by_balance) */ count(branch), sum(balance) FROM accounts \
             WHERE balance > -1000000000",
        ),
    ];
    let totals = ways.map(|(path, query)| {
        let plan = server.connect().lines(&format!("EXPLAIN SELECT {query}")).join("\n");
        assert!(plan.contains(path), "{plan}");
        format!("SELECT {query}")
    });

    thread::scope(|scope| {
        let writers = [(); 4].map(|()| {
            let (mut client, mut random) = (server.connect(), random.fork());
            scope.spawn(move || (0..rounds(150)).for_each(|_| transfer(&mut client, &mut random)))
        });
        let mut client = server.connect();
        loop {
            let is_last = writers.iter().all(|writer| writer.is_finished());
            let chores = ["FLUSH TABLE accounts", "COMPACT TABLE accounts", "CHECKPOINT"];
            let chore = random.choice(chores).unwrap();
            let upkeep = scope.spawn(|| server.connect().lines(chore));
            client.lines(&format!("SET short_route = {}", random.bool()));
            for total in totals.iter().cycle().take(12) {
                assert_eq!(
                    client.lines(total),
                    [format!("{ACCOUNTS} {}", ACCOUNTS * 100)],
                    "{total}"
                );
            }
            check_table(&mut client, "accounts");
            upkeep.join().unwrap();
            if is_last {
                break;
            }
        }
    });
}

fn transfer(client: &mut Connection, random: &mut Rng) {
    let isolation = random.choice(["READ COMMITTED", "REPEATABLE READ"]).unwrap();
    // In the order of their keys, since each deadlock would cost the time to find it.
    let first = random.u32(1..ACCOUNTS);
    let second = random.u32(first + 1..=ACCOUNTS);
    let (amount, branch) = (random.i32(-50..50), random.u8(..5));
    let change = |id, amount| {
        format!(
            "UPDATE accounts SET balance = balance + {amount}, branch = {branch} WHERE id = {id}"
        )
    };
    let steps = [
        format!("BEGIN ISOLATION LEVEL {isolation}"),
        change(first, amount),
        format!("SAVEPOINT s; {}; ROLLBACK TO s", change(second, 1000)),
        change(second, -amount),
    ];
    let is_done = steps.iter().all(|step| match client.run(step) {
        answer if answer.state() == "40001" && isolation == "REPEATABLE READ" => false,
        answer => answer.status == Some('T') || panic!("{step}: {answer:?}"),
    });
    client.lines(if is_done && random.u8(..4) > 0 { "COMMIT" } else { "ROLLBACK" });
}

/// Runs a function on eight connections at once, and returns the results.
fn race<T: Send>(server: &Server, work: impl Fn(usize, Connection) -> T + Sync) -> Vec<T> {
    let work = &work;
    thread::scope(|scope| {
        let racers: Vec<_> =
            (0..CLIENTS).map(|racer| scope.spawn(move || work(racer, server.connect()))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    })
}

fn one_of_eight_wins_a_unique_value() {
    let server = Server::start();
    let mut client = server.connect();
    client.lines(
        "CREATE TABLE names (round int, racer int, name text, PRIMARY KEY (round, racer));
         CREATE UNIQUE INDEX ON names (lower(name))",
    );
    let start = Barrier::new(CLIENTS);
    let states = race(&server, |racer, mut client| {
        let attempt = |round| {
            let name = if racer % 2 == 0 { "name" } else { "NAME" };
            start.wait();
            let sql = format!("INSERT INTO names VALUES ({round}, {racer}, '{name} {round}')");
            client.run(&sql).state().to_owned()
        };
        (0..rounds(40)).map(attempt).collect::<Vec<_>>()
    });
    let mut winners = Vec::new();
    for round in 0..states[0].len() {
        let not_refused: Vec<_> = (0..CLIENTS).filter(|&r| states[r][round] != "23505").collect();
        assert!(
            matches!(not_refused[..], [winner] if states[winner][round] == "00000"),
            "{states:?}"
        );
        winners.push(not_refused[0].to_string());
    }
    assert_eq!(client.lines("SELECT racer FROM names ORDER BY round"), winners);
    check_table(&mut client, "names");
}

fn rival_writers_of_the_same_rows_lose_nothing() {
    let server = Server::start();
    let mut client = server.connect();
    client.lines(
        "CREATE TABLE counters (id int PRIMARY KEY, hits int DEFAULT 0, latest int);
         CREATE INDEX ON counters (hits) INCLUDE (latest);
         CREATE INDEX ON counters (latest) WHERE hits % 2 = 0",
    );
    race(&server, |racer, mut client| {
        client.lines(&format!("SET short_route = {}", racer % 2 == 0));
        for id in (0..rounds(20)).map(|round| round / 4) {
            client.lines(&format!(
                "INSERT INTO counters VALUES ({id}, 1, {racer})
                 ON CONFLICT (id) DO UPDATE SET hits = counters.hits + 1"
            ));
            client.lines(&format!("UPSERT INTO counters (id, latest) VALUES ({id}, {racer})"));
            client.lines(&format!("UPDATE counters SET hits = hits + 1 WHERE id = {id}"));
        }
    });
    assert_eq!(client.lines("SELECT DISTINCT hits FROM counters"), [(CLIENTS * 8).to_string()]);
    check_table(&mut client, "counters");
}
