//! What is particular to servers on HBase. Without `HBASE_URL`, these tests are listed as ignored.

pub mod bank;
mod batches;
mod copies;
mod failures;
mod readers;
mod starts;

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, mem};

use bennu_hbase::Url;
use bennu_hbase_rpc::{Client, Options, TableName};
use futures::executor::block_on;
use libtest_mimic::Trial;

use crate::wire::Connection;

/// Long enough for a busy machine. Readers are usually behind by a fraction of a second.
const CATCHING_UP: Duration = Duration::from_secs(10);

static DELETIONS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

pub fn trials() -> Vec<Trial> {
    let ignored_unless = |can_run: bool, trials: Vec<Trial>| {
        trials.into_iter().map(move |trial| trial.with_ignored_flag(!can_run))
    };
    let gentle = [batches::trials(), copies::trials(), readers::trials(), starts::trials()]
        .into_iter()
        .flatten();
    let may_kill = url().is_some() && env::var_os("HBASE_CLUSTER").is_some();
    ignored_unless(url().is_some(), gentle.collect())
        .chain(ignored_unless(may_kill, failures::trials()))
        .collect()
}

/// The cluster on which this run keeps its data, if it does.
pub fn url() -> Option<Url> {
    let url = env::var("HBASE_URL").ok().filter(|url| !url.is_empty());
    url.map(|url| url.parse().expect("HBASE_URL is hbase://HOST:PORT"))
}

pub fn client() -> &'static Client {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    let options = Options { deadline: Duration::from_secs(120), ..Options::default() };
    CLIENT.get_or_init(|| block_on(Client::connect(&url().unwrap().seeds, options)).unwrap())
}

/// A name that no other test has. What is under it is deleted, in the background, once it is dropped.
pub struct Namespace(String);

impl Namespace {
    pub fn fresh() -> Option<Arc<Namespace>> {
        url().map(|_| Arc::new(Namespace(format!("suite_{:016x}", fastrand::u64(..)))))
    }

    pub fn url(&self) -> String {
        format!("hbase://{}/{}", url().unwrap().seeds.join(","), self.0)
    }

    fn table(&self, name: &str) -> TableName {
        TableName::new(&self.0, name).unwrap()
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        let name = mem::take(&mut self.0);
        DELETIONS.lock().unwrap().push(thread::spawn(move || {
            if let Err(error) = block_on(client().delete_namespace(&name)) {
                eprintln!("the namespace {name} is left: {error}");
            }
        }));
    }
}

pub fn await_deletions() {
    let deletions = mem::take(&mut *DELETIONS.lock().unwrap());
    deletions.into_iter().for_each(|deletion| deletion.join().unwrap());
}

/// Asks a reader until it gives these rows.
#[track_caller]
fn await_rows(client: &mut Connection, sql: &str, expected: &[&str]) {
    let deadline = Instant::now() + CATCHING_UP;
    loop {
        let answer = client.run(sql);
        if answer.error.is_none() && answer.lines() == expected {
            return;
        }
        assert!(Instant::now() < deadline, "{sql}: {:?}, {:?}", answer.lines(), answer.error);
        thread::sleep(Duration::from_millis(20));
    }
}
