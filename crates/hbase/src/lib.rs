//! The store on Apache HBase.
#![allow(unused)]
use std::{path::PathBuf, sync::Arc, time::Duration};

/// `hbase://HOST:PORT[,HOST:PORT...][/NAMESPACE]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url { pub seeds: Vec<String>, pub namespace: String }

impl std::str::FromStr for Url {
    type Err = bennu_kv::Error;
    fn from_str(text: &str) -> bennu_kv::Result<Self> { todo!() }
}

#[derive(Clone, Debug)]
pub struct Options {
    pub memory_bytes: usize,
    /// An empty folder of the store's own, for writes that outgrow memory.
    pub spill_folder: PathBuf,
    pub is_read_only: bool,
    pub purge_delay: Duration,
}

pub async fn open(url: &Url, options: Options) -> bennu_kv::Result<Arc<dyn bennu_kv::Store>> { todo!() }
