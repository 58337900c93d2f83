//! A stopped store or a backup, opened so that nothing in its folder changes.

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Waker};

use bennu_engine::Engine;
use bennu_kv::SpaceId;
use bennu_query::{Inspection, Instance};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tempfile::TempDir;

use crate::Error;
use crate::advice::advised;
use crate::memory::Memory;
use crate::store::query_bytes;

pub struct Stopped {
    pub engine: Arc<Engine>,
    query_bytes: usize,
    spill_folder: TempDir,
}

impl Stopped {
    pub fn open(folder: &Path, memory: &Memory) -> Result<Self, Error> {
        memory.limit_allocator();
        let query_bytes = query_bytes(memory.bytes());
        let options = bennu_engine::Options {
            memory_bytes: memory.bytes() - query_bytes,
            ..Default::default()
        };
        let engine = Arc::new(Engine::open_read_only(folder, options).map_err(advised)?);
        let spill_folder = tempfile::Builder::new().prefix("bennu-").tempdir()?;
        Ok(Self { engine, query_bytes, spill_folder })
    }

    /// Verifies every checksum, and returns the faults.
    pub fn verify(
        &self,
        mut stop: Pin<&mut impl Future<Output = ()>>,
    ) -> Result<Vec<(SpaceId, bennu_kv::Error)>, Error> {
        let bar = progress("checksums", "{bytes}/{total_bytes}", 0);
        let report = |done, total| {
            bar.set_length(total);
            bar.set_position(done);
            match stop.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
                true => Err(io::Error::other("interrupted").into()),
                false => Ok(()),
            }
        };
        tokio::task::block_in_place(|| self.engine.verify(report))
    }

    /// Reads the catalog.
    pub async fn inspect(&self) -> bennu_types::Result<Inspection> {
        let spill_folder = self.spill_folder.path().into();
        let options = bennu_query::Options { memory_bytes: self.query_bytes, spill_folder };
        Instance::open(self.engine.clone(), options).await.map(Inspection::new)
    }
}

/// A bar on standard error, if that is a terminal, until it is dropped.
pub fn progress(title: &'static str, amounts: &str, total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{msg:9}} {{wide_bar}} {amounts}"));
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total)
        .with_style(style)
        .with_message(title)
        .with_finish(ProgressFinish::AndClear)
}
