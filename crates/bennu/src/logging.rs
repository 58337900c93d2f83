//! The options that shape the log, which goes to standard error.

use std::io::{self, IsTerminal, Write};

use tracing::Level;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct Logging {
    /// How much to log: off, error, warn, info, debug or trace, also for single modules as in
    /// info,bennu_hbase=debug [default: info for serve, else warn]
    #[arg(long, global = true, env = "BENNU_LOG", value_name = "LEVEL", value_parser = parse_filter)]
    log: Option<String>,
    /// Log lines of text, or one JSON object a line
    #[arg(long, global = true, env = "BENNU_LOG_FORMAT", value_name = "FORMAT")]
    #[arg(default_value = "text", ignore_case = true)]
    log_format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    pub fn start(&self, usual: LevelFilter) {
        let filter = EnvFilter::builder().with_default_directive(usual.into());
        let logger = tracing_subscriber::fmt()
            .with_env_filter(filter.parse_lossy(self.log.as_deref().unwrap_or_default()))
            .with_writer(io::stderr)
            // It would report a full disk on standard error too, and panic when that fails.
            .log_internal_errors(false);
        match self.log_format {
            Format::Text => logger.with_ansi(io::stderr().is_terminal()).init(),
            Format::Json => logger.json().flatten_event(true).init(),
        }
    }

    /// Says why the program ends, whatever the level.
    pub fn report(&self, error: &str, hint: Option<&str>) {
        if self.log_format == Format::Json && tracing::enabled!(Level::ERROR) {
            return tracing::error!(hint, "{error}");
        }
        let hint = hint.map(|hint| format!("{hint}\n")).unwrap_or_default();
        _ = write!(io::stderr(), "bennu: {error}\n{hint}");
    }
}

/// A bare word would otherwise be taken for a module, and silence the log.
fn parse_filter(text: &str) -> Result<String, &'static str> {
    let is_understood = |part: &str| part.contains('=') || part.parse::<LevelFilter>().is_ok();
    match text.split(',').all(is_understood) && EnvFilter::try_new(text).is_ok() {
        true => Ok(text.to_owned()),
        false => {
            Err("expected off, error, warn, info, debug or trace, or a list with MODULE=LEVEL")
        }
    }
}
