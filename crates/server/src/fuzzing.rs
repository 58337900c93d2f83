//! The protocol's parsers without a socket or a session, for a fuzzer.

use bennu_query::Verifier;
use bennu_types::Result;
use bytes::BytesMut;
use pgwire::api::auth::sasl::scram::ScramServerAuth;

use crate::allowance::Allowance;
use crate::frames::Frames;
use crate::request::Request;
use crate::scram;
use crate::startup::Opening;

/// Small, so that refusals are reached too.
const ALLOWANCE_BYTES: usize = 512 << 10;

/// Reads the bytes as what a client sends at each stage: at first, for its password, and after its
/// login. Returns each stage's first error, if it has one.
pub fn parse_at_each_stage(bytes: &[u8]) -> [Result<()>; 3] {
    [opening, password, requests]
        .map(|stage| stage(Frames::new(BytesMut::from(bytes), Allowance::new(ALLOWANCE_BYTES))))
}

fn opening(mut frames: Frames) -> Result<()> {
    frames.packet()?.map_or(Ok(()), |packet| Opening::read(&packet).map(drop))
}

fn password(mut frames: Frames) -> Result<()> {
    let verifier =
        Verifier { iterations: 4096, salt: vec![0; 16], stored_key: [0; 32], server_key: [0; 32] };
    let Some(first) = frames.sasl_response()? else { return Ok(()) };
    let (_, exchange) = scram::challenge(&ScramServerAuth::new(), &first, &verifier)?;
    let Some(last) = frames.sasl_response()? else { return Ok(()) };
    scram::check_proof(&exchange, &last, "").map(drop)
}

fn requests(mut frames: Frames) -> Result<()> {
    let mut outcome = Ok(());
    while let Some(message) = frames.message()? {
        outcome = outcome.and(Request::read(&message).map(drop));
    }
    outcome
}
