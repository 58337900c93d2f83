//! Whether a `jsonb` has a key, or contains another.
//!
//! Many scalars are sought in a set, so that two long arrays do not take the product of their
//! lengths. Arrays of containers do, and can be cancelled.

use bennu_types::{Jsonb, Result};
use foldhash::HashSet;

use super::Document;
use crate::Environment;

/// So few are sought one by one.
const FEW: usize = 8;

fn string(json: &Jsonb) -> Option<&str> {
    if let Jsonb::String(text) = json { Some(text) } else { None }
}

pub(super) fn has_key(json: &Jsonb, key: &str) -> bool {
    match json {
        Jsonb::Object(object) => object.get(key).is_some(),
        Jsonb::Array(items) => items.iter().any(|item| string(item) == Some(key)),
        scalar => string(scalar) == Some(key),
    }
}

/// [`has_key`], to be asked of so many keys.
pub(super) fn key_test(json: &Jsonb, count: usize) -> impl Fn(&str) -> bool {
    let strings: Option<HashSet<&str>> =
        json.items().filter(|_| count > FEW).map(|items| items.iter().filter_map(string).collect());
    move |key| strings.as_ref().map_or_else(|| has_key(json, key), |strings| strings.contains(key))
}

/// Only at the top may an array contain a bare scalar.
pub(super) fn contains(json: &Jsonb, part: &Jsonb, session: &dyn Environment) -> Result<bool> {
    match json {
        Jsonb::Array(items) if part.is_scalar() => Ok(items.contains(part)),
        _ => covers(json, part, session),
    }
}

fn covers(json: &Jsonb, part: &Jsonb, session: &dyn Environment) -> Result<bool> {
    match (json, part) {
        (Jsonb::Object(own), Jsonb::Object(wanted)) => {
            for (key, part) in wanted {
                if !own.get(key).map_or(Ok(false), |json| covers(json, part, session))? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        (Jsonb::Array(own), Jsonb::Array(wanted)) => covers_items(own, wanted, session),
        _ => Ok(json == part),
    }
}

fn covers_items(own: &[Jsonb], wanted: &[Jsonb], session: &dyn Environment) -> Result<bool> {
    let scalars: Option<HashSet<&Jsonb>> = (wanted.len().min(own.len()) > FEW)
        .then(|| own.iter().filter(|item| item.is_scalar()).collect());
    for part in wanted {
        let is_found = match &scalars {
            Some(scalars) if part.is_scalar() => scalars.contains(part),
            None if part.is_scalar() => own.contains(part),
            _ => {
                session.check_interrupt()?;
                let mut tests = own.iter().map(|json| covers(json, part, session));
                tests.find(|test| !matches!(test, Ok(false))).unwrap_or(Ok(false))?
            }
        };
        if !is_found {
            return Ok(false);
        }
    }
    Ok(true)
}
