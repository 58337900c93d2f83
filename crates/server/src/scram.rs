//! Asking for a password by SCRAM-SHA-256, with which it never crosses the wire.
//!
//! Every name goes through the whole exchange, so a client cannot tell a wrong password from a role
//! that is missing or has none. pgwire's errors quote the client's messages, which hold its proof,
//! so none of them is passed on or logged.

use bennu_query::{Instance, Verifier};
use bennu_types::{Result, SqlError, SqlState};
use bytes::Bytes;
use pgwire::api::auth::sasl::scram::{
    ScramSecret, ScramServerAuth, ScramServerAuthWaitingForClientFinal,
};
use pgwire::error::PgWireError;

use crate::Tls;
use crate::frames::Frames;
use crate::request::{Body, violation};
use crate::wire::Wire;

const UNBOUND: &str = "SCRAM-SHA-256";

/// The proof also covers the server's certificate, so it is of no use to a relay.
const BOUND: &str = "SCRAM-SHA-256-PLUS";

/// `tls` is what this connection is encrypted with.
pub(crate) async fn authenticate(
    wire: &mut Wire,
    instance: &Instance,
    user: &str,
    tls: Option<&Tls>,
) -> Result<()> {
    let server = tls.map(Tls::scram).unwrap_or_default();
    wire.replies.offer_sasl(mechanisms(&server));
    let first = ask(wire).await?;
    let verifier = instance.verifier(user);
    let (challenge, exchange) = challenge(&server, &first, &verifier)?;
    wire.replies.continue_sasl(&challenge);
    let signature = check_proof(&exchange, &ask(wire).await?, user)?;
    // The password may have been changed or withdrawn while the client took its time.
    if instance.verifier(user).stored_key != verifier.stored_key {
        return Err(failure(user));
    }
    wire.replies.finish_sasl(&signature);
    Ok(())
}

async fn ask(wire: &mut Wire) -> Result<Bytes> {
    wire.send().await?;
    wire.link.receive_by(Frames::sasl_response).await
}

fn mechanisms(server: &ScramServerAuth) -> &'static [&'static str] {
    if server.supports_channel_binding() { &[BOUND, UNBOUND] } else { &[UNBOUND] }
}

/// Answers the body of a SASLInitialResponse.
pub(crate) fn challenge(
    server: &ScramServerAuth,
    response: &Bytes,
    verifier: &Verifier,
) -> Result<(String, ScramServerAuthWaitingForClientFinal)> {
    let mut body = Body::new(response);
    let (mechanism, first) = (body.string()?, body.value()?.ok_or_else(malformed)?);
    body.end()?;
    if !mechanisms(server).contains(&mechanism) {
        return Err(violation("client selected an invalid SASL authentication mechanism"));
    }
    // The first letter is `p` if the client binds, and `y` if it would have, had it seen the offer.
    if first.starts_with(b"p") != (mechanism == BOUND) {
        return Err(malformed().with_detail("The mechanism and its channel binding disagree."));
    }
    if first.starts_with(b"y") && server.supports_channel_binding() {
        return Err(tampered("SCRAM channel binding negotiation error"));
    }
    let secret = ScramSecret::Verifier {
        salt: verifier.salt.clone(),
        iterations: verifier.iterations as usize,
        stored_key: verifier.stored_key.to_vec(),
        server_key: verifier.server_key.to_vec(),
    };
    server.on_client_first_message_with_secret(&first, secret).map_err(|_| malformed())
}

/// Returns the server's own proof.
pub(crate) fn check_proof(
    exchange: &ScramServerAuthWaitingForClientFinal,
    response: &[u8],
    user: &str,
) -> Result<String> {
    exchange.on_client_final_message(response).map_err(|error| match error {
        PgWireError::InvalidPassword(_) => failure(user),
        PgWireError::InvalidScramMessage(reason) if reason == "Channel binding mismatch" => {
            tampered("SCRAM channel binding check failed")
        }
        _ => malformed(),
    })
}

fn failure(user: &str) -> SqlError {
    let message = format!("password authentication failed for user \"{user}\"");
    SqlError::new(SqlState::INVALID_PASSWORD, message)
}

fn malformed() -> SqlError {
    violation("malformed SCRAM message")
}

fn tampered(message: &str) -> SqlError {
    SqlError::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
        .with_detail("Something between the client and the server may be changing their messages.")
}
