//! Moving a database between the stores, and the fixture of HBase's layout.
//!
//! The fixture is JSON, a value a line: each table's schema, and then its cells in base64.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bennu_hbase_rpc::{Cell, FamilySchema, KeyRange, Mutations, Read, TableSchema};
use futures::executor::block_on;
use libtest_mimic::Trial;
use rustix::process::Signal;
use serde_json::{Value, from_value, json};
use tempfile::TempDir;

use super::{Namespace, client};
use crate::backup::{assert_refused, assert_sound, back_up_during_transfers, files, restore};
use crate::cli::run;
use crate::formats;
use crate::server::Server;

const DUMP: &str = "hbase.jsonl";

pub fn trials() -> Vec<Trial> {
    trials![
        a_backup_of_transfers_goes_to_hbase_and_back_unchanged,
        a_reader_s_backup_during_transfers_is_balanced,
        every_feature_goes_to_hbase_and_back,
        restore_refuses_a_namespace_in_use_and_deposes_nobody,
        the_layout_of_version_1_opens_whole,
        a_newer_layout_is_refused_by_name,
    ]
}

fn store_flag(namespace: &Namespace) -> String {
    format!("--store={}", namespace.url())
}

#[track_caller]
fn restored(from: &Path) -> Arc<Namespace> {
    let namespace = Namespace::fresh().unwrap();
    let printed = restore(from, &store_flag(&namespace));
    assert_eq!((printed.code, &printed.errors[..]), (Some(0), ""));
    namespace
}

fn back_up(server: &Server) -> TempDir {
    let folder = TempDir::new().unwrap();
    server.connect().lines(&format!("BACKUP TO '{}'", folder.path().display()));
    folder
}

fn a_backup_of_transfers_goes_to_hbase_and_back_unchanged() {
    let (data, home) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (source, folder) = (Server::in_folder(data.path()), home.path().join("during"));
    back_up_during_transfers(&source, &source, std::slice::from_ref(&folder));
    let first = back_up(&Server::in_folder(&folder));

    let namespace = restored(first.path());
    for arguments in [&["--read-only"][..], &[]] {
        let second = back_up(&Server::on(&namespace, arguments));
        assert!(files(second.path()) == files(first.path()));
    }
}

fn a_reader_s_backup_during_transfers_is_balanced() {
    let (namespace, home) = (Namespace::fresh().unwrap(), TempDir::new().unwrap());
    let writer = Server::on(&namespace, &[]);
    let reader = Server::on(&namespace, &["--read-only"]);
    back_up_during_transfers(&writer, &reader, &[home.path().join("copy")]);
}

fn every_feature_goes_to_hbase_and_back() {
    let namespace = restored(&formats::fixture("folder"));
    let server = Server::on(&namespace, &[]);
    let back = back_up(&server);
    formats::compare_answers(&server);
    assert_sound(back.path());
    formats::compare_answers(&Server::in_folder(back.path()));
}

fn restore_refuses_a_namespace_in_use_and_deposes_nobody() {
    let namespace = Namespace::fresh().unwrap();
    let server = Server::on(&namespace, &[]);
    assert_refused(restore(&formats::fixture("folder"), &store_flag(&namespace)), "is not empty");
    assert_eq!(server.connect().lines("CREATE TABLE t AS SELECT 1; TABLE t"), ["1"]);
}

fn the_layout_of_version_1_opens_whole() {
    if let Some(path) = formats::wanted_fixture(DUMP) {
        write_dump(path);
    }
    let namespace = load_dump();
    let mut server = Server::on(&namespace, &[]);
    assert_sound(back_up(&server).path());
    formats::compare_answers(&server);
    formats::try_passwords(&mut server);
}

fn a_newer_layout_is_refused_by_name() {
    let (namespace, mut change) = (load_dump(), Mutations::default());
    // The claim's first field is the format.
    change.put(b"log", [Cell { family: b"h", qualifier: b"claim", timestamp: 99, value: &[8, 2] }]);
    block_on(client().mutate(&namespace.table("log"), &change)).unwrap();
    let (store, before) = (store_flag(&namespace), dump(&namespace));
    let reason = "has format version 2, and this build reads version 1";
    for role in ["--memory=64MB", "--read-only"] {
        let arguments = ["serve", "--listen", "127.0.0.1:0", &store, role];
        assert_refused(run(TempDir::new().unwrap(), &arguments, ""), reason);
    }
    assert_refused(restore(&formats::fixture("folder"), &store), reason);
    assert!(dump(&namespace) == before);
}

fn write_dump(path: PathBuf) {
    let namespace = Namespace::fresh().unwrap();
    let mut server = Server::on(&namespace, &[]);
    formats::make(&mut server, |_| ());
    server.stop(Signal::KILL);
    let lines = dump(&namespace);
    let log_row = json!(BASE64_STANDARD.encode("log"));
    let logged = lines.iter().filter(|cell| cell[0] == log_row && cell[1] == "c").count();
    assert!(logged >= 2, "the last commits were applied before the kill; try again");
    fs::write(path, lines.iter().map(|line| format!("{line}\n")).collect::<String>()).unwrap();
}

fn dump(namespace: &Namespace) -> Vec<Value> {
    let (read, mut lines) =
        (Read { versions: Some(i32::MAX as u32), ..Read::default() }, Vec::new());
    for name in ["log", "data"] {
        let table = namespace.table(name);
        let TableSchema { attributes, families } =
            block_on(client().describe_table(&table)).unwrap();
        let family = |it: FamilySchema| (String::from_utf8(it.name).unwrap(), it.attributes);
        let families: Vec<_> = families.into_iter().map(family).collect();
        lines.push(json!({ "table": name, "attributes": attributes, "families": families }));
        let mut rest = Some(KeyRange::default());
        while let Some(range) = rest {
            let page = block_on(client().scan(&table, range, false, 4096, &read)).unwrap();
            for row in 0..page.rows.len() {
                lines.extend(page.rows.cells(row).map(|cell| {
                    let [key, qualifier, value] = [page.rows.key(row), cell.qualifier, cell.value]
                        .map(|bytes| BASE64_STANDARD.encode(bytes));
                    json!([
                        key,
                        str::from_utf8(cell.family).unwrap(),
                        qualifier,
                        cell.timestamp,
                        value
                    ])
                }));
            }
            rest = page.rest;
        }
    }
    lines
}

fn load_dump() -> Arc<Namespace> {
    let (namespace, text) =
        (Namespace::fresh().unwrap(), fs::read_to_string(formats::fixture(DUMP)));
    let lines: Vec<Value> = text.unwrap().lines().map(|line| line.parse().unwrap()).collect();
    block_on(client().create_namespace(&namespace.0)).unwrap();
    for part in lines.chunk_by(|_, next| next.is_array()) {
        let (head, mut puts) = (&part[0], Mutations::default());
        let families: Vec<(String, _)> = from_value(head["families"].clone()).unwrap();
        let family =
            |(name, attributes): (String, _)| FamilySchema { name: name.into(), attributes };
        let schema = TableSchema {
            attributes: from_value(head["attributes"].clone()).unwrap(),
            families: families.into_iter().map(family).collect(),
        };
        let table = namespace.table(head["table"].as_str().unwrap());
        block_on(client().create_table(&table, &schema)).unwrap();
        for cell in &part[1..] {
            let [key, qualifier, value] =
                &[0, 2, 4].map(|at| BASE64_STANDARD.decode(cell[at].as_str().unwrap()).unwrap());
            let (family, timestamp) =
                (cell[1].as_str().unwrap().as_bytes(), cell[3].as_u64().unwrap());
            puts.put(key, [Cell { family, qualifier, timestamp, value }]);
        }
        block_on(client().mutate(&table, &puts)).unwrap();
    }
    namespace
}
