//! A connection's first packet: who it is for, with which settings, in which protocol version.

use std::collections::BTreeMap;

use bennu_syntax::MAX_NAME_BYTES;
use bennu_types::{Result, SqlError, SqlState};
use bytes::Bytes;

use crate::request::Body;

const MAJOR_VERSION: i32 = 3;

/// Protocol 3.2 differs from 3.0 only in allowing longer cancel keys.
const NEWEST_MINOR_VERSION: i32 = 2;

/// What a cancel request has in place of a version.
const CANCEL_REQUEST: i32 = 1234 << 16 | 5678;

pub(crate) enum Opening<'a> {
    Startup(Startup<'a>),
    Cancel { process_id: i32, secret: Bytes },
}

pub(crate) struct Startup<'a> {
    pub user: &'a str,
    pub database: &'a str,
    pub settings: Vec<(String, String)>,
    minor_version: i32,
    /// Additions to the protocol that the client asks for. The server knows none.
    extensions: Vec<&'a str>,
}

impl<'a> Opening<'a> {
    pub fn read(packet: &'a Bytes) -> Result<Opening<'a>> {
        let mut body = Body::new(packet);
        let version = body.int32()?;
        if version == CANCEL_REQUEST {
            return Ok(Opening::Cancel { process_id: body.int32()?, secret: body.rest() });
        }
        let (major, minor) = (version >> 16 & 0xFFFF, version & 0xFFFF);
        if major != MAJOR_VERSION {
            let message = format!(
                "unsupported frontend protocol {major}.{minor}: \
                 server supports {MAJOR_VERSION}.0 to {MAJOR_VERSION}.{NEWEST_MINOR_VERSION}"
            );
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        let mut parameters = BTreeMap::new();
        while let name = body.string()?
            && !name.is_empty()
        {
            parameters.insert(name, body.string()?);
        }
        body.end()?;
        Startup::new(minor, parameters).map(Opening::Startup)
    }
}

impl<'a> Startup<'a> {
    fn new(minor_version: i32, mut parameters: BTreeMap<&'a str, &'a str>) -> Result<Startup<'a>> {
        let mut take = |name| parameters.remove(name).filter(|value| !value.is_empty());
        let user = take("user").map(as_stored).ok_or_else(|| {
            let message = "no PostgreSQL user name specified in startup packet";
            SqlError::new(SqlState::INVALID_AUTHORIZATION_SPECIFICATION, message)
        })?;
        let database = take("database").map_or(user, as_stored);
        if !matches!(take("replication"), None | Some("false" | "off" | "no" | "0")) {
            return Err(SqlError::unsupported("replication"));
        }
        let mut settings = command_line_settings(take("options").unwrap_or_default())?;
        let mut extensions = Vec::new();
        for (name, value) in parameters {
            match name.starts_with("_pq_.") {
                true => extensions.push(name),
                false => settings.push((name.to_owned(), value.to_owned())),
            }
        }
        Ok(Startup { user, database, settings, minor_version, extensions })
    }

    /// The version to use and the extensions to do without, if the client asked for more.
    pub fn counteroffer(&self) -> Option<(i32, &[&str])> {
        let version = MAJOR_VERSION << 16 | self.minor_version.min(NEWEST_MINOR_VERSION);
        (self.minor_version > NEWEST_MINOR_VERSION || !self.extensions.is_empty())
            .then_some((version, &self.extensions))
    }

    pub fn allows_long_cancel_key(&self) -> bool {
        self.minor_version >= NEWEST_MINOR_VERSION
    }
}

/// A long name is cut as it was in the statement that created it.
fn as_stored(name: &str) -> &str {
    &name[..name.floor_char_boundary(MAX_NAME_BYTES)]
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
