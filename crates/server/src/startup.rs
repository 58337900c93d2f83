//! A connection's first packet: who it is for, with which settings, in which protocol version.

use std::sync::Arc;

use bennu_query::{Instance, Session};
use bennu_types::{Result, SqlError, SqlState, Uuid};
use futures::StreamExt;
use pgwire::messages::PgWireFrontendMessage;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::startup::Startup;
use tokio::net::TcpStream;

use crate::link::Link;
use crate::reply::Replies;
use crate::request::violation;

/// Protocol 3.2 differs from 3.0 only in allowing longer cancel keys.
const NEWEST_MINOR_VERSION: u16 = 2;

pub(crate) enum Opening {
    Startup(Startup),
    Cancel(CancelRequest),
    Malformed(SqlError),
}

/// Declines encryption and reads the first packet. `None` if the client went away before that.
pub(crate) async fn open(socket: TcpStream) -> Option<(Link, Opening)> {
    let mut framed = pgwire::tokio::server::negotiate_tls::<()>(socket, None).await.ok()??;
    let opening = match framed.next().await? {
        Ok(PgWireFrontendMessage::Startup(startup)) => Opening::Startup(startup),
        Ok(PgWireFrontendMessage::CancelRequest(request)) => Opening::Cancel(request),
        _ => Opening::Malformed(
            violation("invalid startup packet").with_detail("The server speaks protocol 3."),
        ),
    };
    let parts = framed.into_parts();
    Some((Link::new(parts.io, parts.read_buf), opening))
}

/// Starts the session and greets the client. Also returns the secret of its cancel key.
pub(crate) fn log_in(
    startup: &Startup,
    instance: &Arc<Instance>,
    replies: &mut Replies,
) -> Result<(Session, Vec<u8>)> {
    let parameter = |name: &str| startup.parameters.get(name).filter(|value| !value.is_empty());
    let mut settings = command_line_settings(parameter("options").map_or("", String::as_str))?;
    let mut extensions = Vec::new();
    for (name, value) in &startup.parameters {
        match (name.as_str(), value.as_str()) {
            ("user" | "database" | "options", _) => {}
            ("replication", "false" | "off" | "no" | "0") => {}
            ("replication", _) => return Err(SqlError::unsupported("replication")),
            (name, _) if name.starts_with("_pq_.") => extensions.push(name),
            _ => settings.push((name.clone(), value.clone())),
        }
    }
    let minor_version = startup.protocol_number_minor.min(NEWEST_MINOR_VERSION);
    if minor_version != startup.protocol_number_minor || !extensions.is_empty() {
        replies.negotiate_version(3 << 16 | i32::from(minor_version), &extensions);
    }

    let user = parameter("user").ok_or_else(|| {
        let message = "no PostgreSQL user name specified in startup packet";
        SqlError::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
    })?;
    replies.authenticated();
    let session = instance.connect(user, parameter("database").unwrap_or(user), &settings)?;
    for (name, value) in session.reported_settings() {
        replies.parameter_status(name, &value);
    }
    let mut secret = Uuid::new_v4().as_bytes().to_vec();
    if minor_version < NEWEST_MINOR_VERSION {
        secret.truncate(4);
    }
    replies.cancel_key(session.process_id(), &secret);
    Ok((session, secret))
}

/// Reads the `options` parameter: `-c name=value` and `--name=value`.
fn command_line_settings(options: &str) -> Result<Vec<(String, String)>> {
    let mut settings = Vec::new();
    let mut words = words(options).into_iter();
    while let Some(word) = words.next() {
        let setting = match word.strip_prefix("-c").or_else(|| word.strip_prefix("--")) {
            Some("") => words.next(),
            setting => setting.map(str::to_owned),
        };
        let Some((name, value)) = setting.as_ref().and_then(|text| text.split_once('=')) else {
            let message = format!("invalid command-line argument for server process: {word}");
            return Err(SqlError::new(SqlState::SYNTAX_ERROR, message)
                .with_hint("Give each setting as -c name=value."));
        };
        settings.push((name.replace('-', "_"), value.to_owned()));
    }
    Ok(settings)
}

/// Splits at white space, except after a backslash.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), String::new());
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.extend(characters.next()),
            _ if character.is_ascii_whitespace() => words.push(std::mem::take(&mut word)),
            _ => word.push(character),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}
