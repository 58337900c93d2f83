//! Backup, restore, `bennu check` and a full disk.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use bennu_engine::Engine;
use bennu_kv::{Store, conformance::exported};
use futures::executor::block_on;
use libtest_mimic::Trial;
use rustix::process::{Resource, Rlimit, Signal, prlimit};
use tempfile::TempDir;

use crate::chance::Seed;
use crate::cli::{Printed, output, run};
use crate::concurrency::check_table;
use crate::hbase::Namespace;
use crate::hbase::bank::{Bank, Closing, audit};
use crate::server::{Server, connect};
use crate::wire::Connection;

pub fn trials() -> Vec<Trial> {
    trials![
        a_backup_during_transfers_is_sound_and_balanced,
        a_backup_has_exact_sequences_and_nothing_dropped,
        a_refused_backup_changes_nothing,
        an_interrupted_backup_is_removed_or_does_not_open,
        check_names_damaged_files_and_changes_nothing,
        check_names_an_index_that_differs_from_its_table,
        check_and_restore_refuse_what_is_no_stopped_store,
        a_full_disk_fails_writes_and_loses_nothing,
        the_manual_s_commands_work,
    ]
}

const LARGE: &str =
    "CREATE TABLE large AS SELECT n, md5(n::text) FROM generate_series(1, 200000) n";

fn backup_to(folder: &Path) -> String {
    format!("BACKUP TO '{}'", folder.display())
}

/// The content of each file, by name.
pub fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| {
        (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read(&path).unwrap())
    };
    paths.filter(|path| path.is_file()).map(read).collect()
}

pub fn check(folder: &Path) -> Printed {
    run(TempDir::new().unwrap(), &["check", "--data", folder.to_str().unwrap()], "")
}

#[track_caller]
pub fn assert_sound(folder: &Path) {
    let Printed { code, output, errors } = check(folder);
    assert!(
        code == Some(0) && output.contains("is sound") && errors.is_empty(),
        "{output}{errors}"
    );
}

/// `target` is a whole flag.
pub fn restore(from: &Path, target: &str) -> Printed {
    run(TempDir::new().unwrap(), &["restore", "--from", from.to_str().unwrap(), target], "")
}

#[track_caller]
pub fn assert_refused(printed: Printed, reason: &str) {
    assert!(printed.code == Some(1) && printed.errors.contains(reason), "{}", printed.errors);
}

/// Makes these backups while transfers go on, and holds each to the bank's books.
pub fn back_up_during_transfers(writer: &Server, source: &Server, folders: &[PathBuf]) {
    let (seed, bank) = (Seed::choose(), Bank::open(writer));
    let (mut random, mut acknowledged) = (seed.generator(), Vec::new());
    thread::scope(|scope| {
        let (_closing, bank) = (Closing(&bank), &bank);
        for random in [(); 3].map(|()| random.fork()) {
            scope.spawn(move || bank.transfer_until_closed(random));
        }
        let auditor = connect(writer.address, "postgres", "-c default_transaction_read_only=on");
        scope.spawn(move || bank.audit_until_closed(auditor));
        for folder in folders {
            bank.await_business();
            let mut client = source.connect();
            acknowledged.push(client.lines("SELECT number FROM ledger"));
            let answer = client.run(&backup_to(folder));
            assert_eq!((answer.state(), &answer.kinds[..]), ("00000", "CZ"), "{answer:?}");
            writer.connect().lines("FLUSH TABLE accounts");
        }
    });
    bank.verify(&mut writer.connect());
    for (folder, acknowledged) in folders.iter().zip(acknowledged) {
        assert_sound(folder);
        let copy = Server::in_folder(folder);
        let mut client = copy.connect();
        audit(&mut client);
        let ledger = client.lines("SELECT number FROM ledger");
        assert!(acknowledged.iter().all(|number| ledger.contains(number)));
        let is_new = "SELECT nextval('ledger_receipt_seq') > (SELECT max(receipt) FROM ledger)";
        assert_eq!(client.lines(is_new), ["t"]);
    }
}

fn a_backup_during_transfers_is_sound_and_balanced() {
    let (server, home) = (Server::start(), TempDir::new().unwrap());
    back_up_during_transfers(
        &server,
        &server,
        &["1", "2", "3/4"].map(|name| home.path().join(name)),
    );
}

fn a_backup_has_exact_sequences_and_nothing_dropped() {
    let (server, folder) = (Server::start(), TempDir::new().unwrap());
    let (mut client, mut uncommitted) = (server.connect(), server.connect());
    for sql in [
        "CREATE TABLE t (id serial PRIMARY KEY, note text); INSERT INTO t (note) VALUES ('a'), ('b')",
        "CREATE LOCAL INDEX gone ON t (repeat(md5(note), 9)); CREATE TABLE dropped AS SELECT 1",
        "CHECKPOINT",
        "DROP INDEX gone; DROP TABLE dropped",
    ] {
        client.lines(sql);
    }
    uncommitted.lines("BEGIN; DELETE FROM t");
    client.lines(&backup_to(folder.path()));

    let engine = Engine::open_read_only(folder.path(), Default::default()).unwrap();
    let rows = block_on(exported(&mut *engine.export(&engine.snapshot(), Box::new(|_| true))));
    assert_eq!(rows.unwrap().iter().filter(|(space, ..)| space.storage.0 >= 16384).count(), 2);
    drop(engine);
    let copy = Server::in_folder(folder.path());
    let insert = "INSERT INTO t (note) VALUES ('c'); TABLE t";
    assert_eq!(copy.connect().lines(insert), ["1 a", "2 b", "3 c"]);
}

fn a_refused_backup_changes_nothing() {
    let (server, home) = (Server::start(), TempDir::new().unwrap());
    let (file, new) = (home.path().join("file"), home.path().join("new"));
    fs::write(&file, "mine").unwrap();
    for (sql, state) in [
        (backup_to(home.path()), "55000"),
        (backup_to(&server.data()), "55000"),
        (backup_to(&file), "58030"),
        (backup_to(&file.join("below")), "58030"),
        (backup_to(&new.join("x".repeat(5000))), "58030"),
        ("BACKUP TO ''".into(), "22023"),
        ("BACKUP TO folder".into(), "42601"),
        (format!("BEGIN; {}", backup_to(&new)), "25001"),
    ] {
        assert_eq!(server.connect().run(&sql).state(), state, "{sql}");
        assert_eq!(fs::read_dir(&home).unwrap().count(), 1, "{sql}");
    }
    assert_eq!(fs::read(file).unwrap(), b"mine");
}

fn an_interrupted_backup_is_removed_or_does_not_open() {
    let (mut server, home) = (Server::start(), TempDir::new().unwrap());
    let folder = home.path().join("a/b");
    server.connect().lines(LARGE);
    let has = |name| folder.join(name).exists();
    // A backup that ends before it is interrupted shows nothing, and is made again.
    let mut interrupt = |setup: &str, act: &dyn Fn(&mut Server, &Connection)| loop {
        let mut client = server.connect();
        client.lines(setup);
        client.query(&backup_to(&folder)).send();
        while !has("UNFINISHED") && client.is_silent_for(Duration::from_millis(1)) {}
        act(&mut server, &client);
        let answer = client.answer();
        if !has("MANIFEST") {
            return (answer.state().to_owned(), fs::read_dir(&home).unwrap().count());
        }
        fs::remove_dir_all(home.path().join("a")).unwrap();
    };
    let cancelled = ("57014".to_owned(), 0);
    assert_eq!(interrupt("SET statement_timeout = 5", &|_, _| ()), cancelled);
    assert_eq!(interrupt("", &|_, client| client.cancel(&client.cancel_key)), cancelled);
    for (signal, folders_left) in [(Signal::TERM, 0), (Signal::KILL, 1)] {
        let restart = |server: &mut Server, _: &Connection| {
            server.stop(signal);
            server.start_again().unwrap();
        };
        assert_eq!(interrupt("", &restart).1, folders_left);
    }
    let serve = ["serve", "--listen", "127.0.0.1:0", "--data", "a/b"];
    for refusal in [run(&home, &serve, ""), check(&folder), restore(&folder, "--data=new")] {
        assert_refused(refusal, "is an unfinished copy");
    }
}

/// A stopped store with an indexed table in a second database.
fn stopped_store() -> (TempDir, PathBuf) {
    let (home, table) = (TempDir::new().unwrap(), "\"or\nders\"");
    let script = format!(
        "CREATE DATABASE shop;\n\\c shop
         CREATE TABLE {table} (id int PRIMARY KEY, note text);
         INSERT INTO {table} SELECT n, md5(n::text) FROM generate_series(1, 300) n;
         CREATE INDEX by_note ON {table} (note);
         CREATE INDEX off ON {table} (id) WHERE id < 0;
         ALTER INDEX off ON {table} DISABLE"
    );
    output(&home, &["sql", "--data", "data", "-"], &script);
    let data = home.path().join("data");
    (home, data)
}

fn check_names_damaged_files_and_changes_nothing() {
    let (home, data) = stopped_store();
    let report = check(&data).output;
    assert!(
        report.starts_with("skipped: index \"public\".\"off\" of database \"shop\""),
        "{report}"
    );
    assert!(report.ends_with("is sound: all checksums and 1 index verified\n"), "{report}");

    let (sound, mut reports) = (files(&data), String::new());
    for (name, bytes) in sound.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        let flipped = |at: usize| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat();
        let spoilt = (0..4).map(|quarter| flipped(bytes.len() * quarter / 4));
        for content in spoilt.chain([bytes[..bytes.len() - 1].to_vec()]).map(Some).chain([None]) {
            match content {
                Some(content) => fs::write(data.join(name), content).unwrap(),
                None => fs::remove_file(data.join(name)).unwrap(),
            }
            let (before, printed) = (files(&data), check(&data));
            let report = printed.output + &printed.errors;
            assert!(printed.code == Some(1) && report.contains(name), "{name}: {report}");
            reports += &report;
            assert_refused(restore(&data, &format!("--data={}/new", home.path().display())), name);
            assert!(files(&data) == before && !home.path().join("new").exists());
        }
        fs::write(data.join(name), bytes).unwrap();
    }
    for victim in
        [r#"table "public"."or\nders" of database "shop": "#, "\"by_note\"", "the catalog"]
    {
        assert!(reports.contains(victim), "{reports}");
    }
}

fn check_names_an_index_that_differs_from_its_table() {
    let (home, data) = stopped_store();
    let engine = Engine::open(&data, Default::default()).unwrap();
    let rows = block_on(exported(&mut *engine.export(&engine.snapshot(), Box::new(|_| true))));
    let (space, key, _) = rows.unwrap().into_iter().find(|row| row.0.storage.0 >= 16384).unwrap();
    let mut draft = engine.draft();
    draft.write(space, &key, None).unwrap();
    block_on(draft.commit()).unwrap();
    // The deletion stays in the log.
    drop(engine);

    let (before, printed) = (files(&data), check(&data));
    let line =
        r#"damaged: index "public"."by_note" of database "shop": entries: 0 missing, 1 stray"#;
    assert!(printed.output.contains(line), "{}", printed.output);
    assert_refused(printed, "REINDEX");
    assert!(files(&data) == before);
    output(&home, &["sql", "--data", "data", "-d", "shop", "-c", "REINDEX INDEX by_note"], "");
    assert_sound(&data);
}

fn check_and_restore_refuse_what_is_no_stopped_store() {
    let (home, data) = stopped_store();
    let (empty, missing) = (TempDir::new().unwrap(), home.path().join("missing"));
    assert_refused(restore(&data, &format!("--data={}", home.path().display())), "is not empty");
    let _server = Server::in_folder(&data);
    for (folder, reason) in [
        (empty.path(), "neither a data folder nor a backup"),
        (&missing, "No such file"),
        (&data, "in use by another process"),
    ] {
        assert_refused(check(folder), reason);
        assert_refused(restore(folder, "--data=new"), reason);
    }
    assert!(files(empty.path()).is_empty() && !missing.exists());
}

/// A limit on the size of files stands in for the disk. It also holds for the server's own log.
fn a_full_disk_fails_writes_and_loses_nothing() {
    let (folder, copy) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let mut server = Server::in_folder(folder.path());
    let mut client = server.connect();
    client.lines("CREATE TABLE t (id int PRIMARY KEY, note text UNIQUE); CREATE SEQUENCE s");
    client.lines("SELECT nextval('s')");
    let limit = |server: &Server, current| {
        let maximum = rustix::process::getrlimit(Resource::Fsize).maximum;
        prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current, maximum }).unwrap();
    };
    let insert = |id: usize| format!("INSERT INTO t VALUES ({id}, repeat(md5('{id}'), 20))");
    let totals = "SELECT count(*), max(id) FROM t";
    let mut count = 0;
    for bytes in [0, 50_001, 60_000, 300_000] {
        limit(&server, Some(bytes));
        let refusal = loop {
            match client.run(&insert(count + 1)).error {
                Some(refusal) => break refusal,
                None => count += 1,
            }
        };
        assert_eq!(refusal.field('C'), "53100", "{refusal:?}");
        assert_eq!(client.run(LARGE).state(), "53100");
        limit(&server, None);
        count += 1;
        client.lines(&insert(count));
        assert_eq!(client.lines(totals), [format!("{count} {count}")]);
    }

    limit(&server, Some(0));
    for sql in [&insert(0), "CHECKPOINT", "DROP TABLE t", &backup_to(copy.path())] {
        assert_eq!(client.run(sql).state(), "53100", "{sql}");
    }
    assert!(files(copy.path()).is_empty());
    check_table(&mut client, "t");
    assert_eq!(server.stop(Signal::TERM).code(), Some(0));
    assert_sound(folder.path());
    server.start_again().unwrap();
    assert_eq!(server.connect().lines(totals), [format!("{count} {count}")]);
}

fn the_manual_s_commands_work() {
    let (page, home) = (include_str!("../../docs/backup.md"), TempDir::new().unwrap());
    let sql = page.lines().find(|line| line.starts_with("BACKUP TO")).unwrap();
    output(&home, &["sql", "-c", sql], "");
    let namespace = Namespace::fresh();
    for command in page.lines().filter_map(|line| line.strip_prefix("bennu ")) {
        let command = match (command.split_once("hbase://"), &namespace) {
            (None, _) => command.to_owned(),
            (Some((start, _)), Some(namespace)) => start.to_owned() + &namespace.url(),
            // `.ci/hbase` runs this one.
            (Some(_), None) => continue,
        };
        output(&home, &Vec::from_iter(command.split(' ')), "");
    }
    assert_sound(&home.path().join("restored"));
}
