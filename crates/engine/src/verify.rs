//! Reading every piece of every run, to find damage before a query does.

use std::sync::Arc;

use bennu_kv::{Error, Reader, Result, SpaceId, Span, Store};

use crate::{Engine, block::Caching, run::Run, tree::Layer, view::View};

impl Engine {
    /// About how many rows an export has at most.
    pub fn most_rows(&self) -> u64 {
        let view = View::shared(&self.snapshot());
        view.tree.spaces().iter().map(|&(space, _)| view.estimate(space, &[Span::all()])).sum()
    }

    /// Returns the first fault of each run that has one. Opening has verified the manifest and the
    /// log. `progress` is told the bytes done and all bytes, and can end the work with an error.
    pub fn verify<E>(
        &self,
        mut progress: impl FnMut(u64, u64) -> Result<(), E>,
    ) -> Result<Vec<(SpaceId, Error)>, E> {
        let view = View::shared(&self.snapshot());
        let (total, mut done) = (view.tree.runs().map(|run| run.bytes()).sum(), 0);
        let mut faults = Vec::new();
        for (space, layers) in view.tree.spaces() {
            for run in layers.iter().filter_map(Layer::level).flat_map(|level| level.runs()) {
                faults.extend(read_whole(run).err().map(|fault| (space, fault)));
                done += run.bytes();
                progress(done, total)?;
            }
        }
        Ok(faults)
    }
}

fn read_whole(run: &Arc<Run>) -> Result<()> {
    (0..run.index()?.blocks())
        .try_for_each(|block| run.open_block(block, Caching::Bypass)?.read_whole())
}
