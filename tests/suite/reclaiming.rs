//! COMPACT TABLE gives back the disk space of what a table no longer keeps.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use libtest_mimic::Trial;

use crate::concurrency::check_table;
use crate::server::Server;

/// 500 rows, each with a kilobyte that does not compress in a column and in a dynamic cell.
const FILL: &str = "UPSERT INTO t (k, v, d text) SELECT k, noise, noise FROM (
    SELECT k, string_agg(md5(random()::text), '') AS noise
    FROM generate_series(1, 500) k, generate_series(1, 32) part GROUP BY k) source";

pub fn trials() -> Vec<Trial> {
    trials![expired_rows_free_their_space, old_versions_free_their_space]
}

/// Without the log, whose size does not follow the tables'.
fn stored_bytes(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| stored_bytes(&entry.path())).sum(),
        Err(_) if path.extension().is_none_or(|end| end != "runs") => 0,
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

fn compacted_bytes(server: &Server) -> u64 {
    server.connect().lines("COMPACT TABLE t");
    stored_bytes(&server.data())
}

/// A file goes only once its last reader has let go of it.
#[track_caller]
fn require_shrinks_to(server: &Server, most: u64) {
    let (mut bytes, deadline) = (compacted_bytes(server), Instant::now() + Duration::from_secs(10));
    while bytes > most {
        assert!(Instant::now() < deadline, "{bytes} bytes are left, not {most}");
        thread::sleep(Duration::from_millis(20));
        bytes = stored_bytes(&server.data());
    }
}

fn expired_rows_free_their_space() {
    let server = Server::start();
    let mut client = server.connect();
    client.lines(
        "CREATE TABLE t (k int PRIMARY KEY, v text UNIQUE) TTL=1000, VERSIONS=2, SALT_BUCKETS=2;
         CREATE LOCAL INDEX ON t (v)",
    );
    client.lines(FILL);
    client.lines(FILL);
    let full = compacted_bytes(&server);
    assert!(full > 2 << 20, "{full}");
    server.advance_clock(600);
    client.lines("UPDATE t SET v = v WHERE k = 7");
    server.advance_clock(600);
    require_shrinks_to(&server, full / 20);
    assert_eq!(client.lines("SELECT k, length(d) FROM t (d text)"), ["7 1024"]);
    check_table(&mut client, "t");
}

fn old_versions_free_their_space() {
    let server = Server::start();
    let mut client = server.connect();
    client.lines("CREATE TABLE t (k int PRIMARY KEY, v text) VERSIONS=2, HISTORY='1 hour'");
    (0..6).for_each(|_| drop(client.lines(FILL)));
    let full = compacted_bytes(&server);
    assert!(full > 4 << 20, "{full}");
    client.lines("ALTER TABLE t RESET (history)");
    require_shrinks_to(&server, full * 2 / 5);
    assert_eq!(client.lines("SELECT count(*) FROM cells('t', versions => 9)"), ["2000"]);
}
