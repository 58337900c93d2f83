//! Stores that the first release wrote, which every later build must open whole.
//!
//! `tests/fixtures/README.md` describes the files, and the one command that writes them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use bennu_engine::Engine;
use bennu_kv::{ColumnId, RowBuilder, SpaceId, StorageId, Store};
use futures::executor::block_on;
use libtest_mimic::Trial;
use rustix::process::Signal;
use tempfile::TempDir;

use crate::backup::{assert_refused, assert_sound, check, files, restore};
use crate::cli::run;
use crate::credentials::log_in;
use crate::server::{Server, connect};

pub fn trials() -> Vec<Trial> {
    trials![
        the_folder_of_version_1_opens_whole,
        every_feature_is_backed_up_and_restored,
        a_newer_format_is_refused_by_name,
    ]
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1").join(name)
}

/// Its path, if this run is to write it.
pub fn wanted_fixture(name: &str) -> Option<PathBuf> {
    env::var_os("WRITE_FIXTURES").map(|_| fixture(name))
}

fn text(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

fn copy_files(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    files(from).into_iter().for_each(|(name, bytes)| fs::write(to.join(name), bytes).unwrap());
}

fn copy_of_folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    copy_files(&fixture("folder"), folder.path());
    folder
}

/// Runs the script, in which a blank line ends a query. The server is to be killed right afterwards.
pub fn make(server: &mut Server, before_tail: impl Fn(&Server)) {
    let (mut client, mut held) = (server.connect(), Vec::new());
    for sql in text("make.sql").split("\n\n") {
        match sql.lines().last().unwrap().split_once(' ').unwrap_or((sql, "")) {
            ("\\connect", database) => client = connect(server.address, database, ""),
            ("\\echo", "restart") => {
                server.stop(Signal::TERM);
                server.start_again().unwrap();
                before_tail(server);
                client = server.connect();
            }
            ("\\echo", "hold") => held.push(std::mem::replace(&mut client, server.connect())),
            _ => drop(client.lines(sql)),
        }
    }
    held.iter_mut().for_each(|client| drop(client.lines("COMMIT")));
}

/// Asks every question in turn, some of which write.
#[track_caller]
pub fn compare_answers(server: &Server) {
    let mut client = server.connect();
    for record in text("answers.txt").split("\n\n") {
        if let Some(database) = record.strip_prefix("\\connect ") {
            client = connect(server.address, database, "");
            continue;
        }
        let (sql, expected) = record.split_once("\n----").unwrap();
        let answer = client.run(sql);
        let found = match &answer.error {
            Some(error) => vec![format!("ERROR {}", error.field('C'))],
            None => answer.lines(),
        };
        assert_eq!(found, Vec::from_iter(expected.lines().skip(1)), "{sql}: {:?}", answer.error);
    }
}

/// Starts the server again, asking for passwords.
pub fn try_passwords(server: &mut Server) {
    server.stop(Signal::TERM);
    server.set_variable("BENNU_AUTH=scram");
    server.start_again().unwrap();
    let mut client = log_in(server.address, "clerk", "second secret");
    assert_eq!(client.lines("SELECT current_user, current_schema"), ["clerk app"]);
}

fn the_folder_of_version_1_opens_whole() {
    if let Some(path) = wanted_fixture("folder") {
        let folder = TempDir::new().unwrap();
        let mut server = Server::in_folder(folder.path());
        // No flush can start a segment past this, so the last commits stay in the log.
        make(&mut server, |_| fs::create_dir(folder.path().join("log.new")).unwrap());
        server.stop(Signal::KILL);
        fs::remove_dir_all(&path).ok();
        copy_files(folder.path(), &path);
    }
    let folder = copy_of_folder();
    assert_sound(folder.path());
    let mut server = Server::in_folder(folder.path());
    compare_answers(&server);
    server.connect().lines("VACUUM FULL");
    try_passwords(&mut server);
    server.stop(Signal::TERM);
    assert_sound(folder.path());
}

fn every_feature_is_backed_up_and_restored() {
    let (folder, [backup, restored]) =
        (copy_of_folder(), [(); 2].map(|()| TempDir::new().unwrap()));
    let sql = format!("BACKUP TO '{}'", backup.path().display());
    Server::in_folder(folder.path()).connect().lines(&sql);
    let printed = restore(backup.path(), &format!("--data={}", restored.path().display()));
    assert_eq!((printed.code, &printed.errors[..]), (Some(0), ""));
    assert!(files(restored.path()) == files(backup.path()));
    compare_answers(&Server::in_folder(restored.path()));
}

fn a_newer_format_is_refused_by_name() {
    let assert_all_refuse = |folder: &Path, reason: &str| {
        let serve = run(folder, &["serve", "--listen", "127.0.0.1:0", "--data", "."], "");
        let checked = check(folder);
        assert!(checked.code == Some(1) && (checked.output + &checked.errors).contains(reason));
        assert_refused(serve, reason);
        assert_refused(restore(folder, "--data=new"), reason);
    };
    let log = files(&fixture("folder")).into_keys().find(|name| name.ends_with(".log")).unwrap();
    for (name, header_bytes) in [("MANIFEST", None), (&log, Some(40))] {
        let folder = copy_of_folder();
        let mut bytes = fs::read(folder.path().join(name)).unwrap();
        let end = header_bytes.unwrap_or(bytes.len()) - 4;
        bytes[8] = 2;
        let sum = crc32fast::hash(&bytes[..end]);
        bytes[end..end + 4].copy_from_slice(&sum.to_le_bytes());
        fs::write(folder.path().join(name), bytes).unwrap();
        let before = files(folder.path());
        let reason = format!("{name}\" has format version 2, and this build reads version 1");
        assert_all_refuse(folder.path(), &reason);
        assert!(files(folder.path()) == before);
    }

    let folder = copy_of_folder();
    let engine = Engine::open(folder.path(), Default::default()).unwrap();
    let (mut draft, mut head) = (engine.draft(), RowBuilder::default());
    head.push(ColumnId { family: 0, qualifier: 0 }, br#"{"format":2,"generation":1,"next_oid":1}"#);
    draft.write(SpaceId::rows(StorageId(1)), &[0; 4], Some(head.row())).unwrap();
    block_on(draft.commit()).unwrap();
    drop(engine);
    assert_all_refuse(folder.path(), "its format is 2, and this build reads 1");
}
