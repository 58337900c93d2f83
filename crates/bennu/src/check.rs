//! `bennu check`: every checksum and every index of a stopped store or a backup.
//!
//! It goes on past damage, so that one run names all that it can.

use std::io::{self, Write};
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;

use bennu_query::Inspection;
use bennu_table::IndexReport;

use crate::Error;
use crate::memory::Memory;
use crate::stopped::{Stopped, progress};

#[derive(clap::Args)]
pub struct Arguments {
    /// The data folder of a stopped server, or a backup
    #[arg(long, env = "BENNU_DATA", value_name = "DIR", default_value = "bennu-data")]
    data: PathBuf,
    #[command(flatten)]
    memory: Memory,
}

#[derive(Default)]
struct Findings {
    damaged: Vec<String>,
    skipped: Vec<String>,
    sound_indexes: usize,
}

pub async fn run(arguments: Arguments, stop: impl Future<Output = ()>) -> Result<ExitCode, Error> {
    let (data, mut stop) = (&arguments.data, pin!(stop));
    let stopped = Stopped::open(data, &arguments.memory)?;
    let faults = stopped.verify(stop.as_mut())?;
    let (inspection, mut findings) = (stopped.inspect().await, Findings::default());
    for (space, fault) in &faults {
        findings.damaged.push(match &inspection {
            Ok(inspection) => format!("{}: {fault}", inspection.content_of(*space)),
            Err(_) => fault.to_string(),
        });
    }
    findings.damaged.dedup();
    match &inspection {
        Ok(inspection) => tokio::select! {
            () = findings.check_indexes(inspection) => {}
            () = stop => return Err(io::Error::other("interrupted").into()),
        },
        Err(error) => {
            findings.damaged.push(format!("the catalog, so no index is checked: {error}"))
        }
    }

    let mut output = io::stdout().lock();
    for (verdict, lines) in [("skipped", &findings.skipped), ("damaged", &findings.damaged)] {
        lines.iter().try_for_each(|line| writeln!(output, "{verdict}: {line}"))?;
    }
    if findings.damaged.is_empty() {
        let indexes = counted(findings.sound_indexes, "index", "indexes");
        writeln!(output, "{data:?} is sound: all checksums and {indexes} verified")?;
        return Ok(ExitCode::SUCCESS);
    }
    let advice = match faults.is_empty() && inspection.is_ok() {
        true => "Start a server on it, and REINDEX each index that is named.",
        false => "If only indexes are named, REINDEX them. Otherwise go back to a backup.",
    };
    let found = counted(findings.damaged.len(), "fault", "faults");
    Err(Error::Unsound { problem: format!("{data:?} is damaged: {found}"), advice })
}

impl Findings {
    async fn check_indexes(&mut self, inspection: &Inspection) {
        let indexes = inspection.indexes();
        let bar = progress("indexes", "{pos}/{len}", indexes.len() as u64);
        for (index, is_whole) in bar.wrap_iter(indexes.into_iter()) {
            let name = inspection.describe(index);
            if !is_whole {
                self.skipped.push(format!("{name} is disabled, or its build has not ended"));
                continue;
            }
            match inspection.check_index(index).await {
                Ok(IndexReport { missing: 0, stray: 0, stale: 0, .. }) => self.sound_indexes += 1,
                Ok(IndexReport { missing, stray, stale, .. }) => self.damaged.push(format!(
                    "{name}: entries: {missing} missing, {stray} stray, {stale} stale"
                )),
                Err(error) => self.damaged.push(format!("{name} cannot be checked: {error}")),
            }
        }
    }
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
