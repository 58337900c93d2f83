//! `bennu restore`: fills an empty namespace or folder from a backup, which stays as it is.
//!
//! The backup is verified first, so that a damaged one leaves the target untouched.

use std::io::{self, Write};
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;

use async_trait::async_trait;
use bennu_hbase::Url;
use bennu_kv::{Export, RowBuffer, SpaceId, Version};
use indicatif::ProgressBar;

use crate::Error;
use crate::advice::advised;
use crate::memory::Memory;
use crate::stopped::{Stopped, progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// A backup, or the data folder of a stopped server
    #[arg(long, env = "BENNU_FROM", value_name = "DIR")]
    from: PathBuf,
    /// The new namespace to fill: hbase://HOST:PORT[,HOST:PORT...][/NAMESPACE]
    #[arg(long, env = "BENNU_STORE", value_name = "URL", required_unless_present = "data")]
    store: Option<Url>,
    /// Without --store, the new or empty data folder to fill
    #[arg(long, env = "BENNU_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    memory: Memory,
}

pub async fn run(arguments: Arguments, stop: impl Future<Output = ()>) -> Result<ExitCode, Error> {
    let (Arguments { from, store, data, memory }, mut stop) = (arguments, pin!(stop));
    let stopped = Stopped::open(&from, &memory)?;
    if let Some((_, fault)) = stopped.verify(stop.as_mut())?.into_iter().next() {
        return Err(advised(fault).into());
    }
    let rows = stopped.inspect().await?.export().await?;
    let bar = progress("rows", "{percent}%", stopped.engine.most_rows());
    let (mut export, data) = (Shown { rows, bar }, data.unwrap_or_default());
    let work = async {
        match &store {
            Some(url) => bennu_hbase::import(url, &mut export).await,
            None => bennu_engine::import(&data, &mut export).await,
        }
    };
    tokio::select! {
        biased;
        () = stop => return Err(io::Error::other("interrupted; run it again to finish").into()),
        outcome = work => outcome.map_err(advised)?,
    }
    drop(export);
    let target =
        store.map_or(format!("{data:?}"), |url| format!("HBase's namespace {:?}", url.namespace));
    // The work is done, whether or not anybody reads this.
    _ = writeln!(io::stdout(), "Restored {from:?} to {target}.");
    Ok(ExitCode::SUCCESS)
}

struct Shown {
    rows: Box<dyn Export>,
    bar: ProgressBar,
}

#[async_trait]
impl Export for Shown {
    fn version(&self) -> Version {
        self.rows.version()
    }

    async fn next(&mut self) -> bennu_kv::Result<Option<(SpaceId, RowBuffer)>> {
        let next = self.rows.next().await?;
        self.bar.inc(next.as_ref().map_or(0, |(_, rows)| rows.len() as u64));
        Ok(next)
    }
}
