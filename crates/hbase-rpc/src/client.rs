//! The handle that all calls are made on, and the first contact with a cluster.

use std::{fmt, sync::Arc, time::Duration};

use tokio::runtime::Handle;

use crate::{
    Error, Result, conditional::Unsettled, failure::Failure, locator::Locations,
    registry::Registry, retry::Budget, transport::Transport,
};

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const SUPPORTED_VERSIONS: [&str; 2] = ["2.5.", "2.6."];

/// Turns a server's `host:port` into the one to connect to.
pub type Reroute = Arc<dyn Fn(&str) -> String + Send + Sync>;

#[derive(Clone)]
pub struct Options {
    /// How long a call goes on retrying. 60 seconds by default.
    pub deadline: Duration,
    /// How long the first try of a call waits for its reply, before another is made on a new
    /// connection. Later tries and large writes wait longer. 5 seconds by default.
    pub try_timeout: Duration,
    /// Servers advertise their own addresses. This leads the connections to them, and to the seeds,
    /// through a tunnel or a proxy instead.
    pub reroute: Option<Reroute>,
}

impl Default for Options {
    fn default() -> Self {
        let (deadline, try_timeout) = (Duration::from_secs(60), Duration::from_secs(5));
        Self { deadline, try_timeout, reroute: None }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("deadline", &self.deadline)
            .field("try_timeout", &self.try_timeout)
            .finish_non_exhaustive()
    }
}

/// Cheap to clone. Its calls are `Send`, may be polled on any thread with or without a runtime,
/// and may be dropped at any time.
#[derive(Clone)]
pub struct Client {
    pub(crate) shared: Arc<Shared>,
    pub(crate) deadline: Duration,
}

pub(crate) struct Shared {
    pub transport: Transport,
    pub registry: Registry,
    pub locations: Locations,
    pub unsettled: Unsettled,
    pub try_timeout: Duration,
}

impl Client {
    /// `seeds` are masters or region servers, as `host:port`. Fails within seconds.
    pub async fn connect(seeds: &[String], options: Options) -> Result<Self> {
        if seeds.is_empty() {
            return Err(Error::Unavailable("no address of an HBase server was given".into()));
        }
        let shared = Shared {
            transport: Transport::new(options.reroute)?,
            registry: Registry::new(seeds),
            locations: Locations::default(),
            unsettled: Unsettled::default(),
            try_timeout: options.try_timeout,
        };
        let client = Self { shared: Arc::new(shared), deadline: options.deadline };
        client.with_deadline(CONNECT_DEADLINE.min(options.deadline)).greet().await?;
        Ok(client)
    }

    /// The client's own threads, which last until the last clone is dropped.
    pub fn runtime(&self) -> &Handle {
        self.shared.transport.handle()
    }

    /// A clone whose calls retry for this long.
    pub fn with_deadline(&self, deadline: Duration) -> Self {
        Self { shared: self.shared.clone(), deadline }
    }

    async fn greet(&self) -> Result<()> {
        let mut budget = Budget::new(self);
        while let Err(failure) = self.find_meta(budget.timeout()).await {
            budget.recover(failure).await.map_err(|error| match error {
                Error::Unavailable(why) => Error::Unavailable(format!(
                    "{why} (the address must be the RPC port of a master or a region server, \
                     not ZooKeeper's or a web page's)"
                )),
                other => other,
            })?;
        }
        // Only a master tells the version, but a cluster serves rows without one. A region server
        // that has answered is at least 2.5.
        match self.cluster_status(Budget::new(self).timeout()).await {
            Ok(status) => check_version(&status.version.unwrap_or_default().text),
            Err(Failure::Final(error @ Error::Unsupported(_))) => Err(error),
            Err(failure) => {
                tracing::warn!(%failure, "HBase's version is unknown, since no master answers");
                Ok(())
            }
        }
    }
}

fn check_version(version: &str) -> Result<()> {
    if SUPPORTED_VERSIONS.iter().any(|supported| version.starts_with(supported)) {
        return Ok(());
    }
    Err(Error::Unsupported(format!("HBase {version} is not supported; 2.5 and 2.6 are")))
}
