//! Servers on a cluster that is disturbed. These tests kill region servers, so they must run one at
//! a time and alone, and are listed as ignored without `HBASE_CLUSTER`.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use bennu_hbase_rpc::{Error, KeyRange, Read, TableName};
use fastrand::Rng;
use futures::executor::block_on;
use libtest_mimic::Trial;
use rustix::process::Signal;

use super::bank::{Bank, Closing};
use super::{Namespace, await_rows, client};
use crate::chance::{Seed, rounds};
use crate::server::{Server, connect};
use crate::wire::{Answer, Connection};

const REGION_SERVERS: [&str; 2] = ["region-1", "region-2"];
const PROMPTLY: Duration = Duration::from_secs(8);

pub fn trials() -> Vec<Trial> {
    trials![transfers_outlast_every_failure, an_outage_fails_statements_cleanly_and_passes]
}

fn cluster(command: &str, node: &str) {
    let folder = env::var("HBASE_CLUSTER").unwrap();
    let status =
        Command::new("python3").args(["tests/hbase/cluster.py", command, &folder, node]).status();
    assert!(status.unwrap().success());
}

/// Region servers that are down until this is dropped.
struct Killed(Vec<&'static str>);

impl Killed {
    fn all() -> Killed {
        Killed::these(REGION_SERVERS.to_vec())
    }

    /// The one that has the table's first region.
    fn host_of(table: &TableName) -> Killed {
        let server = block_on(client().regions(table)).unwrap().swap_remove(0).server;
        let port = server.rsplit(':').next().unwrap();
        let setting = format!("hbase.regionserver.port</name><value>{port}<");
        let folder = env::var("HBASE_CLUSTER").unwrap();
        let is_host = |node: &&str| {
            fs::read_to_string(format!("{folder}/{node}/hbase-site.xml"))
                .unwrap()
                .contains(&setting)
        };
        Killed::these(vec![REGION_SERVERS.into_iter().find(is_host).unwrap()])
    }

    fn these(nodes: Vec<&'static str>) -> Killed {
        nodes.iter().for_each(|node| cluster("kill", node));
        Killed(nodes)
    }
}

impl Drop for Killed {
    fn drop(&mut self) {
        self.0.iter().for_each(|node| cluster("start", node));
    }
}

/// Asks until HBase does it: a region that is changing, or has just split, refuses.
#[track_caller]
fn insist(mut is_done: impl FnMut() -> Result<bool, Error>) {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        match is_done() {
            Ok(true) => return,
            outcome => assert!(Instant::now() < deadline, "{outcome:?}"),
        }
        thread::sleep(Duration::from_millis(300));
    }
}

/// Splits at one of the table's rows, and returns that row's key.
fn split(table: &TableName, random: &mut Rng) -> Vec<u8> {
    let rows = block_on(client().scan(table, KeyRange::default(), false, 2000, &Read::default()));
    let rows = rows.unwrap().rows;
    let key = rows.key(random.usize(..rows.len())).to_vec();
    let is_split = || {
        block_on(client().regions(table)).map(|all| all.iter().any(|region| region.start == key))
    };
    insist(|| Ok(is_split()? || block_on(client().split(table, &key)).and_then(|()| is_split())?));
    key
}

fn move_region(table: &TableName, key: &[u8]) {
    let host = || {
        let regions = block_on(client().regions(table))?;
        Ok(regions.into_iter().rfind(|region| *region.start <= *key).unwrap().server)
    };
    let before: String = host().unwrap();
    insist(|| {
        block_on(client().move_region(table, key))?;
        Ok(host()? != before)
    });
}

fn transfers_outlast_every_failure() {
    let seed = Seed::choose();
    let mut random = seed.generator();
    let namespace = Namespace::fresh().unwrap();
    let (log, data) = (namespace.table("log"), namespace.table("data"));
    let start_writer = || Server::on(&namespace, &["--purge-delay", "30s"]);
    let mut writer = start_writer();
    let bank = Bank::open(&writer);
    let reader = Server::on(&namespace, &["--read-only"]);
    thread::scope(|scope| {
        let _closing = Closing(&bank);
        for _ in 0..4 {
            let (bank, random) = (&bank, random.fork());
            scope.spawn(move || bank.transfer_until_closed(random));
        }
        scope.spawn(|| bank.audit_until_closed(reader.connect()));
        for _ in 0..rounds(1) {
            for _ in 0..2 {
                bank.await_business();
                let key = split(&data, &mut random);
                bank.await_business();
                move_region(&data, &key);
                move_region(&log, b"");
                bank.await_business();
                writer.connect().lines("COMPACT TABLE accounts");
                block_on(client().compact(&data)).unwrap();
            }

            let killed = Killed::host_of(&log);
            bank.await_business();
            drop(killed);

            // Each successor has a new, empty data folder.
            writer.stop(Signal::KILL);
            writer = start_writer();
            bank.move_to(&writer);
            bank.await_business();

            writer = replace_while_paused(&writer, start_writer, &bank);
            bank.await_business();
        }
    });
    let made = bank.verify(&mut writer.connect());
    await_rows(&mut reader.connect(), "SELECT count(*) FROM ledger", &[&made.to_string()]);
    bank.verify(&mut reader.connect());
    assert_eq!(writer.stop(Signal::TERM).code(), Some(0));
    assert_eq!(bank.verify(&mut start_writer().connect()), made);
}

fn replace_while_paused(old: &Server, start: impl Fn() -> Server, bank: &Bank) -> Server {
    let [mut late, mut defining] = [(); 2].map(|()| old.connect());
    late.lines("BEGIN; INSERT INTO accounts VALUES (0, 0, 1000000)");
    defining.lines("BEGIN; CREATE TABLE stillborn (a int)");
    old.signal(Signal::STOP);
    let new = start();
    bank.move_to(&new);
    new.connect().lines("UPDATE accounts SET branch = branch + 1");
    late.query("COMMIT").send();
    old.signal(Signal::CONT);

    let says_why = |answer: &Answer| {
        answer.error.as_ref().is_some_and(|error| error.field('M').contains("another writer"))
    };
    let answer = late.answer();
    assert!(matches!(answer.state(), "25006" | "08007") && says_why(&answer), "{answer:?}");
    for answer in [defining.run("COMMIT"), late.run("SELECT * FROM accounts WHERE id = 1")] {
        assert!(answer.state() == "25006" && says_why(&answer), "{answer:?}");
    }
    assert_eq!(defining.run("TABLE stillborn").state(), "25006");
    assert_eq!(new.connect().run("TABLE stillborn").state(), "42P01");
    // The transfers that were under way learn their fate before the process is killed.
    bank.await_business();
    assert!(old.log().lines().count() < 20, "{}", old.log());
    new
}

#[track_caller]
fn expect_promptly(state: &str, what: &str, ask: impl FnOnce() -> Answer) {
    let (started, answer) = (Instant::now(), ask());
    assert_eq!(answer.state(), state, "{what}: {answer:?}");
    assert!(started.elapsed() < PROMPTLY, "{what} took {:?}", started.elapsed());
}

fn impatient(server: &Server) -> Connection {
    connect(server.address, "postgres", "-c statement_timeout=300")
}

fn an_outage_fails_statements_cleanly_and_passes() {
    let namespace = Namespace::fresh().unwrap();
    let mut writer = Server::on(&namespace, &[]);
    writer.connect().lines(
        "CREATE TABLE t (id int PRIMARY KEY, v int) SALT_BUCKETS = 2; CREATE SEQUENCE s;
         CREATE TABLE other ();
         INSERT INTO t SELECT n, 0 FROM generate_series(1, 100) n",
    );
    // A new process has nothing cached.
    assert_eq!(writer.stop(Signal::TERM).code(), Some(0));
    writer.start_again().unwrap();
    let reader = Server::on(&namespace, &["--read-only"]);
    let mut leaving = Server::start();
    let mut departing = leaving.connect();
    departing.lines("CREATE TABLE t (id serial); INSERT INTO t DEFAULT VALUES");
    departing.lines("BEGIN; INSERT INTO t DEFAULT VALUES");
    let [mut hasty, mut patient, mut defining, mut waiting, mut holding, mut queuing] =
        [(); 6].map(|()| writer.connect());
    holding.lines("BEGIN; LOCK TABLE other");
    hasty.lines("BEGIN; UPDATE t SET v = 1 WHERE id = 1; SET statement_timeout = 300");
    patient.lines("BEGIN; UPDATE t SET v = 2 WHERE id = 2");
    defining.lines("BEGIN; CREATE TABLE late AS SELECT 1 AS n; CREATE INDEX ON late (n) ASYNC");
    defining.lines("SET statement_timeout = 300");

    let outage = Killed::all();
    let began = Instant::now();
    departing.query("COMMIT").send();
    waiting.query("SELECT v FROM t WHERE id = 50").send();
    queuing.query("BEGIN; LOCK TABLE other").send();
    expect_promptly("08007", "a commit", || hasty.run("COMMIT"));
    let rival = "LOCK TABLE t IN SHARE MODE NOWAIT; SELECT";
    expect_promptly("55P03", "the commit's lock", || patient.run(&format!("SAVEPOINT s; {rival}")));
    patient.lines("ROLLBACK TO s");
    patient.query("COMMIT").send();

    // More statements wait than there are lanes, and the next is answered all the same.
    let mut crowd: Vec<_> = (0..32).map(|_| writer.connect()).collect();
    for (client, sql) in crowd.iter_mut().zip(["SELECT nextval('s')", "TABLE t"].iter().cycle()) {
        assert!(client.query(sql).is_silent_for(Duration::from_millis(20)), "{sql}");
    }
    expect_promptly("00000", "a setting", || writer.connect().run("SHOW server_version"));
    for client in &mut crowd {
        client.cancel(&client.cancel_key);
        expect_promptly("57014", "a cancelled statement", || client.answer());
    }

    let reads =
        ["SELECT v FROM t WHERE id = 60", "SELECT sum(v) FROM t", "SELECT * FROM cells('t')"];
    let writes = ["DELETE FROM t", "INSERT INTO t VALUES (0, 0)", "SELECT setval('s', 9)"];
    for (server, statements) in [(&reader, &reads), (&writer, &reads), (&writer, &writes)] {
        let mut client = impatient(server);
        for (sql, route) in statements.iter().flat_map(|sql| [(sql, "on"), (sql, "off")]) {
            client.lines(&format!("SET short_route = {route}"));
            expect_promptly("57014", sql, || client.run(sql));
        }
    }

    expect_promptly("08007", "a schema change", || defining.run("COMMIT"));

    let signalled = Instant::now();
    assert_eq!(leaving.stop(Signal::TERM).code(), Some(0));
    assert!(signalled.elapsed() < PROMPTLY, "{:?}", signalled.elapsed());

    assert_eq!((waiting.answer().state(), queuing.answer().state()), ("58030", "58030"));
    // A commit that was never sent is known to have failed.
    let verdict = patient.answer();
    assert!(matches!(verdict.state(), "08007" | "58030"), "{verdict:?}");
    assert!((55..90).contains(&began.elapsed().as_secs()), "{:?}", began.elapsed());

    let mut client = writer.connect();
    // What the catalog says now may be out of date by the time that HBase is back.
    expect_promptly("57014", "a query of the catalog", || impatient(&reader).run("TABLE pg_class"));
    drop(outage);
    let deadline = Instant::now() + Duration::from_secs(200);
    while client.run("UPDATE t SET v = v + 10 WHERE id <= 2").state() == "58030" {
        assert!(Instant::now() < deadline, "the server has not recovered");
    }
    client.lines("SELECT nextval('s'); CREATE TABLE IF NOT EXISTS late AS SELECT 1");
    await_rows(&mut client, "SELECT count(*) FROM pg_index WHERE NOT indisvalid", &["0"]);
    client.lines("CHECKPOINT");
    let rows =
        "SELECT (SELECT string_agg(v::text, ' ' ORDER BY id) FROM t WHERE id <= 2), * FROM late";
    let found = client.lines(rows).concat();
    let possible = ["10 10 1", "11 10 1", "10 12 1", "11 12 1"];
    let possible = &possible[..if verdict.state() == "58030" { 2 } else { 4 }];
    assert!(possible.contains(&found.as_str()), "{found}");
    await_rows(&mut reader.connect(), rows, &[&found]);
    assert!(writer.log().lines().count() < 40, "{}", writer.log());
}
