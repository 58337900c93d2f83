//! One client, from its first packet to its last.
//!
//! Replies are sent with a ReadyForQuery or an error, on a Flush, and when they fill the buffer. A
//! session ends by being dropped, whatever it was doing, which rolls it back and frees its locks.

use std::future::poll_fn;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bennu_query::{Client, Session};
use bennu_types::{Result, SqlError, SqlState};
use futures::FutureExt;
use tokio::net::TcpStream;
use tokio::task::block_in_place;
use tokio::time::timeout;

use crate::Service;
use crate::frames::Message;
use crate::lobby::Ticket;
use crate::login::{self, Login};
use crate::registry::{Membership, Pulse, administrator_command};
use crate::reply::{Replies, Signal};
use crate::request::{Bind, Request, Target};
use crate::vigil::Vigil;
use crate::wire::Wire;

/// To parse and plan more than this could keep the lane from its other connections.
const LONG_MESSAGE_BYTES: usize = 256 << 10;

/// How long a client that does not read may hold up the last message to it.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) async fn run(
    socket: TcpStream,
    mut ticket: Ticket,
    service: Arc<Service>,
    vigil: Arc<Vigil>,
) {
    let peer = ticket.peer;
    // Logging in is boxed, so that an open connection does not carry its size.
    let opened = ticket.allow(Box::pin(login::open(socket, peer, &service))).await;
    let Ok(Some(link)) = opened else { return };
    let mut wire = Wire { link, replies: Replies::default() };
    let login = ticket.allow(Box::pin(login::log_in(&mut wire, peer, &service))).await;
    drop(ticket);
    let outcome = match login.flatten() {
        Ok(None) => Ok(()),
        Ok(Some(Login { session, membership })) => {
            converse(session, membership, vigil, &mut wire).await
        }
        Err(error) => {
            // Probes of the port just hang up, and so does psql to ask its user for a password.
            if error.state != SqlState::CONNECTION_FAILURE {
                tracing::warn!(%peer, state = %error.state, reason = ?error.message, "refused a login");
            }
            Err(error)
        }
    };
    if let Err(error) = outcome {
        tracing::debug!(state = %error.state, message = ?error.message, "a connection ended");
        wire.replies.error("FATAL", &error);
    }
    let farewell = async {
        wire.send().await?;
        wire.link.close().await
    };
    let _ = timeout(FAREWELL_TIMEOUT, farewell).await;
}

/// An error is one that ends the connection.
async fn converse(
    session: Session,
    mut membership: Membership<'_>,
    vigil: Arc<Vigil>,
    wire: &mut Wire,
) -> Result<()> {
    let (pulse, terminated) = (&membership.pulse, session.terminated());
    let mut connection = Connection { session, wire, pulse, vigil, is_skipping: false };
    tokio::select! {
        biased;
        reason = &mut membership.ended => Err(reason.unwrap_or_else(|_| administrator_command())),
        () = terminated => Err(administrator_command()),
        outcome = connection.serve() => outcome,
    }
}

struct Connection<'a> {
    session: Session,
    wire: &'a mut Wire,
    pulse: &'a Pulse,
    vigil: Arc<Vigil>,
    /// After an error in the extended protocol, everything up to the next Sync is dropped.
    is_skipping: bool,
}

impl Connection<'_> {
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
            self.pulse.note_message();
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
        // Pinned here, since a future this large is dear to move.
        let outcome = {
            let (mut work, is_long) = (
                pin!(self.handle(message)),
                message.body.as_ref().is_ok_and(|body| body.len() > LONG_MESSAGE_BYTES),
            );
            let work = poll_fn(|context| match is_long {
                true => block_in_place(|| work.as_mut().poll(context)),
                false => work.as_mut().poll(context),
            });
            AssertUnwindSafe(work).catch_unwind().await
        };
        let error = match outcome {
            Ok(Ok(())) => return Ok(true),
            Ok(Err(error)) => error,
            Err(_) => SqlError::internal("the statement met a fault in bennu, and was rolled back")
                .with_hint("The server's log has the details."),
        };
        if let Some(reason) = self.reason_to_end() {
            return Err(reason);
        }
        if matches!(&error.state.as_str()[..2], "53" | "58" | "XX") {
            tracing::error!(state = %error.state, message = ?error.message, "a statement failed");
        }
        self.session.fail();
        self.wire.replies.error("ERROR", &error);
        Ok(false)
    }

    /// A statement that never yields hears of these first, and fails in some way of its own.
    fn reason_to_end(&self) -> Option<SqlError> {
        let terminated =
            || self.session.terminated().now_or_never().map(|()| administrator_command());
        self.wire.link.fault().or_else(|| self.pulse.fate()).or_else(terminated)
    }

    async fn handle(&mut self, message: &Message) -> Result<()> {
        let signal = match Request::read(message)? {
            Request::Query(sql) => return self.session.simple_query(sql, self.wire).await,
            Request::Execute { portal, max_rows } => {
                return self.session.execute(portal, max_rows, self.wire).await;
            }
            Request::Sync => return self.session.sync(self.wire).await,
            Request::Describe(target) => return self.describe(target),
            Request::Parse { name, sql, types } => {
                self.session.parse(name, sql, &types)?;
                Signal::ParseComplete
            }
            Request::Bind(Bind { portal, statement, formats, values, result_formats }) => {
                self.session.bind(portal, statement, &formats, &values, result_formats)?;
                Signal::BindComplete
            }
            Request::Close(Target::Statement(name)) => {
                self.session.close_statement(name);
                Signal::CloseComplete
            }
            Request::Close(Target::Portal(name)) => {
                self.session.close_portal(name);
                Signal::CloseComplete
            }
        };
        self.wire.replies.signal(signal);
        Ok(())
    }

    fn describe(&mut self, target: Target) -> Result<()> {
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
}
