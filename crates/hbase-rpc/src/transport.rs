//! The client's threads and its connections, one for each server and service.
//!
//! Every socket and timer belongs to the runtime here, so callers need none of their own.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::RwLock;
use prost::Message;
use tokio::{
    runtime::{Builder, Handle, Runtime},
    time::Sleep,
};

use crate::{
    Error, Reroute, Result,
    connection::{Connection, Sent},
    failure::Tried,
    frame::{Request, Service},
};

pub struct Transport {
    /// Taken only when dropped.
    runtime: Option<Runtime>,
    handle: Handle,
    reroute: Option<Reroute>,
    /// By service, and then by address.
    connections: [RwLock<HashMap<String, Arc<Connection>>>; 4],
}

impl Transport {
    pub fn new(reroute: Option<Reroute>) -> Result<Self> {
        // Two threads wake each other for replies, which pays only if there are cores to spare.
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let runtime = Builder::new_multi_thread()
            .worker_threads(if cores > 2 { 2 } else { 1 })
            .thread_name("hbase-client")
            .enable_all()
            .build()
            .map_err(|e| Error::Unavailable(format!("cannot start the HBase client: {e}")))?;
        let handle = runtime.handle().clone();
        Ok(Self { runtime: Some(runtime), handle, reroute, connections: Default::default() })
    }

    pub fn handle(&self) -> &Handle {
        &self.handle
    }

    pub fn sleep(&self, duration: Duration) -> Sleep {
        let _context = self.handle.enter();
        tokio::time::sleep(duration)
    }

    /// Sends at once, whether or not the reply is awaited.
    pub fn send(&self, server: &str, request: &Request<'_>) -> Sent {
        self.connection(server, request.service).send(request)
    }

    /// One try of a call that has no cells.
    pub async fn ask<R: Message + Default>(
        &self,
        server: &str,
        (service, method): (Service, &'static str),
        request: &impl Message,
        timeout: Duration,
    ) -> Tried<R> {
        let body = request.encode_to_vec();
        let sent = self.send(server, &Request::new(service, method, &body, timeout));
        Ok(sent.reply().await?.decode()?)
    }

    fn connection(&self, server: &str, service: Service) -> Arc<Connection> {
        let connections = &self.connections[service as usize];
        if let Some(connection) = connections.read().get(server).filter(|c| !c.is_retired()) {
            return connection.clone();
        }
        let route = self.reroute.as_ref().map_or_else(|| server.to_owned(), |to| to(server));
        let mut connections = connections.write();
        connections.retain(|_, connection| !connection.is_retired());
        let open = || Connection::open(&self.handle, server, route, service);
        connections.entry(server.to_owned()).or_insert_with(open).clone()
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        // Waiting for the threads would panic in async code, and never end on one of them.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
