//! From a new socket to a session: encryption, the first packet, the password, and a place.
//!
//! Until a client has proved who it is, nothing that it is told depends on the catalog.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use bennu_query::Session;
use bennu_types::{Result, SqlError, SqlState, Uuid};
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;

use crate::frames::Frames;
use crate::link::Link;
use crate::registry::Membership;
use crate::startup::Opening;
use crate::wire::Wire;
use crate::{Authentication, Service, Tls, scram};

/// A client whose host or network fails never hangs up. Only probes show that it has gone.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10));

/// The length of a cancel key's secret before protocol 3.2.
const SHORT_SECRET_BYTES: usize = 4;

pub(crate) struct Login<'a> {
    pub session: Session,
    pub membership: Membership<'a>,
}

/// Settles whether the connection is encrypted. After `None`, the client can be told nothing.
pub(crate) async fn open(socket: TcpStream, peer: SocketAddr, service: &Service) -> Option<Link> {
    if let Err(error) = SockRef::from(&socket).set_tcp_keepalive(&KEEPALIVE) {
        tracing::debug!(%peer, %error, "could not turn on keepalives");
    }
    let acceptor = service.options.tls.as_ref().map(Tls::acceptor);
    match pgwire::tokio::server::negotiate_tls::<()>(socket, acceptor).await {
        Ok(framed) => {
            let parts = framed?.into_parts();
            Some(Link::new(parts.io, Frames::new(parts.read_buf, service.allowance.clone())))
        }
        Err(error) => {
            if error.kind() == io::ErrorKind::InvalidData {
                tracing::warn!(%peer, reason = ?error.to_string(), "could not start TLS");
            }
            None
        }
    }
}

/// Starts the session and greets the client. `None` if it only came to cancel a statement.
pub(crate) async fn log_in<'a>(
    wire: &mut Wire,
    peer: SocketAddr,
    service: &'a Service,
) -> Result<Option<Login<'a>>> {
    let Service { instance, options, registry, lookout, .. } = service;
    let packet = wire.link.receive_by(Frames::packet).await?;
    let startup = match Opening::read(&packet)? {
        Opening::Startup(startup) => startup,
        // Even where TLS is required: many clients cancel in the clear whatever their session uses.
        Opening::Cancel { process_id, secret } => {
            registry.cancel(process_id, &secret);
            return Ok(None);
        }
    };
    if let Some((version, unknown_extensions)) = startup.counteroffer() {
        wire.replies.negotiate_version(version, unknown_extensions);
    }

    let tls = options.tls.as_ref().filter(|_| wire.link.is_encrypted());
    if options.requires_tls && tls.is_none() {
        let message = "the server accepts only connections that use TLS";
        return Err(SqlError::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
            .with_hint("Connect with sslmode=verify-full or sslmode=require."));
    }
    if options.authentication == Authentication::Scram {
        scram::authenticate(wire, instance, startup.user, tls).await?;
    }
    wire.replies.authenticated();

    let session = instance.connect(startup.user, startup.database, &startup.settings)?;
    session.set_peer(peer);
    let mut secret = Uuid::new_v4().as_bytes().to_vec();
    if !startup.allows_long_cancel_key() {
        secret.truncate(SHORT_SECRET_BYTES);
    }
    let membership = registry.join(&session, secret.clone())?;
    if let Some(socket) = wire.link.socket() {
        lookout.watch(socket, session.process_id());
    }
    for (name, value) in session.reported_settings() {
        wire.replies.parameter_status(name, &value);
    }
    wire.replies.cancel_key(session.process_id(), &secret);
    tracing::debug!(%peer, user = ?startup.user, tls = tls.is_some(), "a client logged in");
    Ok(Some(Login { session, membership }))
}
