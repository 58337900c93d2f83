//! Starting and stopping on HBase: what is refused, and what may share a data folder.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use libtest_mimic::Trial;
use rustix::process::Signal;
use tempfile::TempDir;

use super::{Namespace, client};
use crate::cli::{output, run};
use crate::server::Server;

pub fn trials() -> Vec<Trial> {
    trials![
        a_port_without_hbase_is_refused_within_seconds,
        a_reader_needs_a_writer_to_have_been_first,
        a_server_that_cannot_listen_deposes_nobody,
        processes_share_a_data_folder_and_keep_nothing_in_it,
    ]
}

#[track_caller]
fn refusal(arguments: &[&str]) -> String {
    let started = Instant::now();
    let printed = run(TempDir::new().unwrap(), arguments, "");
    assert!(printed.code == Some(1) && printed.output.is_empty(), "{}", printed.errors);
    assert!(started.elapsed() < Duration::from_secs(20), "{:?}", started.elapsed());
    printed.errors
}

fn a_port_without_hbase_is_refused_within_seconds() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let store = format!("--store=hbase://{address}");
    let errors = refusal(&["serve", "--listen", "127.0.0.1:0", &store]);
    assert!(errors.contains(&address) && errors.contains("HBase is running"), "{errors}");
}

fn a_reader_needs_a_writer_to_have_been_first() {
    let namespace = Namespace::fresh().unwrap();
    let store = format!("--store={}", namespace.url());
    let serve = ["serve", "--listen", "127.0.0.1:0", "--read-only", &store];
    let errors = refusal(&serve);
    assert!(errors.contains("writer"), "{errors}");
    assert!(!block_on(client().has_table(&namespace.table("log"))).unwrap());

    // This is what a writer leaves that is killed before its first commit.
    let folder = TempDir::new().unwrap();
    let options = bennu_hbase::Options {
        memory_bytes: 32 << 20,
        spill_folder: folder.path().into(),
        is_read_only: false,
        purge_delay: Duration::from_secs(3600),
    };
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = bennu_hbase::open(&namespace.url().parse().unwrap(), options).await.unwrap();
        store.close().await.unwrap();
    });
    let errors = refusal(&serve);
    assert!(errors.contains("no database yet") && errors.contains("Start a writer"), "{errors}");
}

fn a_server_that_cannot_listen_deposes_nobody() {
    let namespace = Namespace::fresh().unwrap();
    let server = Server::on(&namespace, &[]);
    let (address, store) = (server.address.to_string(), format!("--store={}", namespace.url()));
    assert!(refusal(&["serve", "--listen", &address, &store]).contains("could not listen"));
    assert_eq!(server.connect().lines("CREATE TABLE t AS SELECT 1; TABLE t"), ["1"]);
}

fn processes_share_a_data_folder_and_keep_nothing_in_it() {
    let namespace = Namespace::fresh().unwrap();
    let mut server = Server::on(&namespace, &["--purge-delay", "10m"]);
    server.connect().lines("CREATE TABLE t AS SELECT 'remote'; CHECKPOINT");
    let (data, store) = (server.data(), format!("--store={}", namespace.url()));
    let sql =
        |arguments: &[&str]| output(&data, &[&["sql", "--data", "."], arguments].concat(), "");
    let entries = |folder: &Path| -> Vec<_> {
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
    };
    let own = entries(&server.spill_folder());
    let spilled = own[0].join("spilled");
    fs::write(&spilled, "").unwrap();

    let show = "--command=COPY t TO STDOUT";
    sql(&["-c", "CREATE TABLE t AS SELECT 'embedded'"]);
    assert_eq!(sql(&[&store, "--read-only", show]), "remote\n");
    assert_eq!((entries(&server.spill_folder()), spilled.exists()), (own, true));

    server.stop(Signal::KILL);
    assert_eq!(sql(&[&store, "-c", "DELETE FROM t"]), "DELETE 1\n");
    assert_eq!(sql(&[&store, "--read-only", show]), "");
    assert!(entries(&server.spill_folder()).is_empty());
    assert_eq!(sql(&[show]), "embedded\n");
}
