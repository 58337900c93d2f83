//! Opening the database that the command line names, on either store.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io};

use bennu_query::Instance;

use crate::advice::advised;
use crate::memory::Memory;
use crate::remote::Remote;
use crate::scratch::Scratch;
use crate::{Error, store};

pub struct Database {
    pub instance: Arc<Instance>,
    /// Only a remote store has one.
    _scratch: Option<Scratch>,
}

impl Database {
    /// For tests, `BENNU_TEST_CLOCK` names a file that says how many seconds early rows expire.
    pub async fn open(
        folder: &Path,
        remote: &Remote,
        memory: &Memory,
        stop: impl Future<Output = ()>,
    ) -> Result<Self, Error> {
        memory.limit_allocator();
        let (instance, scratch) = match &remote.store {
            None => (store::open(folder, memory.bytes(), advised).await?, None),
            Some(url) => tokio::select! {
                opened = remote.open(url, folder, memory.bytes()) => {
                    opened.map(|(instance, scratch)| (instance, Some(scratch)))?
                }
                () = stop => return Err(io::Error::other("interrupted").into()),
            },
        };
        if let Some(file) = env::var_os("BENNU_TEST_CLOCK") {
            let seconds = move || fs::read_to_string(&file).ok()?.trim().parse().ok();
            instance.clock().run_ahead_by(move || Duration::from_secs(seconds().unwrap_or(0)));
        }
        Ok(Self { instance, _scratch: scratch })
    }
}
