//! `/metrics`, in the text form that every version of Prometheus scrapes.
//!
//! No label holds anything that a user has named, so the number of series is fixed.

use std::fmt;

use bennu_query::{LATENCY_BOUNDS, Latencies, Load};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge, Histogram};
use prometheus_client::registry::Registry;

pub(crate) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

#[derive(Debug)]
struct Scrape {
    load: Load,
    is_healthy: bool,
}

pub(crate) fn encode(load: Load, is_healthy: bool) -> Result<String, fmt::Error> {
    let (mut registry, mut out) = (Registry::with_prefix("bennu"), String::new());
    registry.register_collector(Box::new(Scrape { load, is_healthy }));
    prometheus_text::encode(&mut out, &registry).map(|()| out)
}

impl Collector for Scrape {
    #[rustfmt::skip]
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        let (mut out, Load { counters, figures, .. }) = (Families(encoder), &self.load);
        let ([point, range, skip, full], writes) = (counters.scans, counters.writes);
        out.histogram("statement_duration_seconds", "Statements that succeeded.", &counters.statements)?;
        out.histogram("commit_duration_seconds", "Commits of sessions that wrote.", &counters.commits)?;
        out.labelled(Gauge, "sessions", "Open sessions.", "state", &[
            ("active", self.load.active),
            ("idle", self.load.idle),
            ("idle_in_transaction", self.load.idle_in_transaction),
        ])?;
        out.labelled(Counter, "scans", "Scans of tables and indexes.", "kind", &[
            ("point", point), ("range", range), ("skip", skip), ("full", full),
        ])?;
        out.labelled(Counter, "rows_written", "Rows written, committed or not.", "operation", &[
            ("insert", writes.inserted), ("update", writes.updated), ("delete", writes.deleted),
        ])?;
        let plain = [
            (Gauge, "healthy", "1 while the store can do its job.", u64::from(self.is_healthy)),
            (Gauge, "lock_waits", "Sessions that wait for a lock.", self.load.waiting),
            (Gauge, "index_builds", "Online index builds under way.", self.load.builds),
            (Counter, "errors", "Statements and protocol messages that failed.", counters.errors),
            (Counter, "rows_read", "Rows and index entries that scans examined.", counters.rows_read),
            (Counter, "rows_filtered", "Those that were dropped before their rows were decoded.", counters.rows_filtered),
            (Counter, "index_writes", "Index entries that writes stored or removed.", writes.index_entries),
            (Counter, "commits", "Commits of the store.", figures.commits),
            (Gauge, "cache_bytes", "What the cache holds.", figures.cache_bytes),
            (Counter, "cache_hits", "Reads that the cache answered.", figures.cache_hits),
            (Counter, "cache_misses", "Reads that the cache could not answer.", figures.cache_misses),
            (Gauge, "memtable_bytes", "Committed writes that are not yet in a run.", figures.memtable_bytes),
            (Gauge, "run_bytes", "The size of the files that hold rows.", figures.run_bytes),
            (Counter, "flushes", "Flushes of memtables.", figures.flushes),
            (Counter, "compactions", "Compactions of runs.", figures.compactions),
            (Counter, "compacted_bytes", "What compactions wrote.", figures.compacted_bytes),
            (Gauge, "hbase_backlog_commits", "Commits logged in HBase and not yet applied.", figures.backlog_commits),
            (Gauge, "hbase_backlog_bytes", "The size of those commits.", figures.backlog_bytes),
        ];
        plain.into_iter().try_for_each(|(kind, name, help, value)| out.plain(kind, name, help, value))
    }
}

struct Families<'a>(DescriptorEncoder<'a>);

impl Families<'_> {
    fn plain(&mut self, kind: MetricType, name: &str, help: &str, value: u64) -> fmt::Result {
        let mut metric = self.0.encode_descriptor(name, help, None, kind)?;
        match kind {
            Counter => metric.encode_counter::<NoLabelSet, _, u64>(&value, None),
            _ => metric.encode_gauge(&(value as i64)),
        }
    }

    fn labelled(
        &mut self,
        kind: MetricType,
        name: &str,
        help: &str,
        label: &str,
        values: &[(&str, u64)],
    ) -> fmt::Result {
        let mut family = self.0.encode_descriptor(name, help, None, kind)?;
        values.iter().try_for_each(|&(text, value)| {
            let labels = [(label, text)];
            let mut metric = family.encode_family(&labels)?;
            match kind {
                Counter => metric.encode_counter::<NoLabelSet, _, u64>(&value, None),
                _ => metric.encode_gauge(&(value as i64)),
            }
        })
    }

    fn histogram(&mut self, name: &str, help: &str, times: &Latencies) -> fmt::Result {
        let bounds = LATENCY_BOUNDS.iter().map(|&micros| micros as f64 / 1e6);
        let buckets: Vec<_> = bounds.chain([f64::INFINITY]).zip(times.buckets).collect();
        let mut metric = self.0.encode_descriptor(name, help, None, Histogram)?;
        let (sum, count) = (times.total.as_secs_f64(), times.count());
        metric.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)
    }
}
