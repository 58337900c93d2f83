//! One client, from its first packet to its last.
//!
//! Replies are sent with a ReadyForQuery or an error, on a Flush, and when they fill the buffer. A
//! session ends by being dropped, whatever it was doing, which rolls it back and frees its locks.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bennu_query::{Client, Format, Instance, Session};
use bennu_types::{Result, SqlError, SqlState};
use bytes::Bytes;
use futures::FutureExt;
use smallvec::SmallVec;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::link::Message;
use crate::registry::Registry;
use crate::reply::{Replies, Signal};
use crate::request::{Body, Target};
use crate::startup::{self, Opening};
use crate::vigil::Vigil;
use crate::wire::Wire;

const STARTUP_TIMEOUT: Duration = Duration::from_secs(60);

/// How long a client that does not read may hold up the last message to it.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) async fn run(
    socket: TcpStream,
    instance: Arc<Instance>,
    registry: Arc<Registry>,
    vigil: Arc<Vigil>,
) {
    let opened = tokio::select! {
        opened = timeout(STARTUP_TIMEOUT, startup::open(socket)) => opened.ok().flatten(),
        () = registry.stopping() => None,
    };
    let Some((link, opening)) = opened else { return };
    let mut wire = Wire { link: &link, replies: Replies::default() };
    let outcome = match opening {
        Opening::Cancel(request) => {
            return registry.cancel(request.pid, &request.secret_key.to_bytes());
        }
        Opening::Malformed(error) => Err(error),
        Opening::Startup(startup) => {
            match startup::log_in(&startup, &instance, &mut wire.replies) {
                Ok((session, secret)) => {
                    converse(session, secret, &registry, vigil, &mut wire).await
                }
                Err(error) => Err(error),
            }
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(state = %error.state, message = ?error.message, "a connection ended");
        wire.replies.error("FATAL", &error);
    }
    let _ = timeout(FAREWELL_TIMEOUT, wire.send()).await;
}

/// An error is one that ends the connection.
async fn converse(
    session: Session,
    secret: Vec<u8>,
    registry: &Registry,
    vigil: Arc<Vigil>,
    wire: &mut Wire<'_>,
) -> Result<()> {
    let mut membership = registry.join(session.process_id(), secret, session.canceller());
    let mut connection = Connection { session, wire, vigil, is_skipping: false };
    tokio::select! {
        biased;
        _ = &mut membership.ended => Err(SqlError::new(
            SqlState::ADMIN_SHUTDOWN,
            "terminating connection due to administrator command",
        )),
        outcome = connection.serve() => outcome,
    }
}

struct Connection<'a, 'link> {
    session: Session,
    wire: &'a mut Wire<'link>,
    vigil: Arc<Vigil>,
    /// After an error in the extended protocol, everything up to the next Sync is dropped.
    is_skipping: bool,
}

impl Connection<'_, '_> {
    async fn serve(&mut self) -> Result<()> {
        self.wire.replies.ready(self.session.status());
        let mut is_reply_due = true;
        loop {
            if is_reply_due || self.wire.is_full() {
                self.wire.send().await?;
                self.vigil.note_reply();
            }
            let message = match self.wire.link.buffered()? {
                Some(message) => message,
                None => self.wait().await?,
            };
            is_reply_due = match message.kind {
                b'X' => return Ok(()),
                kind if self.is_skipping && kind != b'S' => false,
                b'F' | b'Q' | b'S' => {
                    self.is_skipping = false;
                    self.attempt(&message).await?;
                    self.session.report_settings(self.wire);
                    self.wire.replies.ready(self.session.status());
                    true
                }
                b'H' => true,
                // What a client still sends of a COPY that has failed.
                b'c' | b'd' | b'f' => false,
                _ => {
                    self.is_skipping = !self.attempt(&message).await?;
                    self.is_skipping
                }
            };
        }
    }

    async fn wait(&mut self) -> Result<Message> {
        let message = self.wire.link.receive();
        let Some(limit) = self.session.idle_timeout() else { return message.await };
        timeout(limit, message).await.map_err(|_| {
            SqlError::new(
                SqlState::IDLE_IN_TRANSACTION_SESSION_TIMEOUT,
                "terminating connection due to idle-in-transaction timeout",
            )
        })?
    }

    /// Handles a message and reports its error, if any. Returns whether it succeeded.
    async fn attempt(&mut self, message: &Message) -> Result<bool> {
        let link = self.wire.link;
        let outcome = {
            // Pinned here, since a future this large is dear to move.
            let handling = pin!(self.handle(message));
            tokio::select! {
                biased;
                outcome = AssertUnwindSafe(handling).catch_unwind() => outcome,
                error = link.gone() => return Err(error),
            }
        };
        let error = match outcome {
            Ok(Ok(())) => return Ok(true),
            Ok(Err(error)) => error,
            Err(_) => SqlError::internal("the statement met a fault in bennu, and was rolled back")
                .with_hint("The server's log has the details."),
        };
        if let Some(fault) = link.fault() {
            return Err(fault);
        }
        if matches!(&error.state.as_str()[..2], "53" | "58" | "XX") {
            tracing::error!(state = %error.state, message = ?error.message, "a statement failed");
        }
        self.session.fail();
        self.wire.replies.error("ERROR", &error);
        Ok(false)
    }

    async fn handle(&mut self, message: &Message) -> Result<()> {
        let mut body = Body::new(&message.body);
        match message.kind {
            b'Q' => {
                let sql = body.string()?;
                body.end()?;
                self.session.simple_query(sql, self.wire).await
            }
            b'E' => {
                let (portal, max_rows) = (body.string()?, body.int32()?);
                body.end()?;
                let max_rows = u64::try_from(max_rows).ok().filter(|&rows| rows > 0);
                self.session.execute(portal, max_rows, self.wire).await
            }
            b'S' => self.session.sync(self.wire).await,
            b'P' => self.parse(body),
            b'B' => self.bind(body),
            b'D' => self.describe(body),
            b'C' => self.close(body),
            _ => Err(SqlError::unsupported("the function call message")),
        }
    }

    fn parse(&mut self, mut body: Body) -> Result<()> {
        let (name, sql) = (body.string()?, body.string()?);
        let types: SmallVec<[u32; 16]> = body.list(|body| body.int32().map(i32::cast_unsigned))?;
        body.end()?;
        self.session.parse(name, sql, &types)?;
        self.wire.replies.signal(Signal::ParseComplete);
        Ok(())
    }

    fn bind(&mut self, mut body: Body) -> Result<()> {
        let (portal, statement) = (body.string()?, body.string()?);
        let formats: SmallVec<[Format; 16]> = body.list(Body::format)?;
        let values: SmallVec<[Option<Bytes>; 8]> = body.list(Body::value)?;
        let result_formats = body.list(Body::format)?;
        body.end()?;
        self.session.bind(portal, statement, &formats, &values, result_formats)?;
        self.wire.replies.signal(Signal::BindComplete);
        Ok(())
    }

    fn describe(&mut self, mut body: Body) -> Result<()> {
        let target = body.target("DESCRIBE")?;
        body.end()?;
        let (columns, formats) = match target {
            Target::Portal(name) => self.session.describe_portal(name)?,
            Target::Statement(name) => {
                let (parameters, columns) = self.session.describe_statement(name)?;
                self.wire.replies.parameter_types(&parameters);
                (columns, &[][..])
            }
        };
        self.wire.replies.columns(columns.as_deref(), formats);
        Ok(())
    }

    fn close(&mut self, mut body: Body) -> Result<()> {
        let target = body.target("CLOSE")?;
        body.end()?;
        match target {
            Target::Statement(name) => self.session.close_statement(name),
            Target::Portal(name) => self.session.close_portal(name),
        }
        self.wire.replies.signal(Signal::CloseComplete);
        Ok(())
    }
}
