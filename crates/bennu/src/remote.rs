//! The options that choose HBase as the store, and opening it.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bennu_hbase::Url;
use bennu_query::Instance;

use crate::Error;
use crate::advice::advised;
use crate::scratch::Scratch;
use crate::store::query_bytes;

const USUAL_PURGE_DELAY: Duration = Duration::from_secs(3600);
const LONGEST_PURGE_DELAY_DAYS: u64 = 3650;

#[derive(clap::Args)]
pub struct Remote {
    /// Keep the data in Apache HBase: hbase://HOST:PORT[,HOST:PORT...][/NAMESPACE], with masters or
    /// region servers. Without --read-only, this deposes any other writer of the namespace
    #[arg(long, env = "BENNU_STORE", value_name = "URL")]
    pub store: Option<Url>,
    /// Only answer queries, on what the namespace's writer commits
    #[arg(long, env = "BENNU_READ_ONLY", requires = "store")]
    pub read_only: bool,
    /// How long replaced and deleted rows stay in HBase, such as 90s, 10m or 1h [default: 1h]
    #[arg(long, env = "BENNU_PURGE_DELAY", value_name = "DURATION", value_parser = parse_duration)]
    #[arg(requires = "store", conflicts_with = "read_only")]
    purge_delay: Option<Duration>,
}

impl Remote {
    /// `data` gets only spill files.
    pub async fn open(
        &self,
        url: &Url,
        data: &Path,
        total_bytes: usize,
    ) -> Result<(Arc<Instance>, Scratch), Error> {
        let unusable = |source: io::Error| Error::File {
            action: "keep spill files in",
            path: data.into(),
            source,
        };
        let scratch = Scratch::claim(data).map_err(unusable)?;
        let query_options = bennu_query::Options {
            memory_bytes: query_bytes(total_bytes),
            spill_folder: scratch.part("queries").map_err(unusable)?,
        };
        let options = bennu_hbase::Options {
            memory_bytes: total_bytes - query_options.memory_bytes,
            spill_folder: scratch.part("store").map_err(unusable)?,
            is_read_only: self.read_only,
            purge_delay: self.purge_delay.unwrap_or(USUAL_PURGE_DELAY),
        };
        let store = bennu_hbase::open(url, options).await.map_err(advised)?;
        Ok((Instance::open(store, query_options).await?, scratch))
    }
}

fn parse_duration(text: &str) -> Result<Duration, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = match unit {
        "" | "s" => Some(1),
        "m" | "min" => Some(60),
        "h" => Some(3600),
        "d" => Some(86_400),
        _ => None,
    };
    let (Ok(number), Some(unit)) = (number.trim().parse::<u64>(), unit) else {
        return Err("expected whole seconds, or a duration such as 5s, 10m or 1h".to_owned());
    };
    match number.saturating_mul(unit) {
        seconds if seconds <= LONGEST_PURGE_DELAY_DAYS * 86_400 => Ok(Duration::from_secs(seconds)),
        _ => Err(format!("the longest delay is {LONGEST_PURGE_DELAY_DAYS}d")),
    }
}
