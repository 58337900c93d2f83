//! Object ids that print as the names of their objects: `regclass` and its kin.
//!
//! This crate knows no catalog. What it reads or casts to such a type prints as its number, as an
//! id without an object does; whoever has the catalog gives the name.

use std::sync::Arc;

use compact_str::{CompactString, ToCompactString};
use serde::{Deserialize, Serialize};

use crate::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum RegKind {
    Class,
    Type,
    Proc,
    Procedure,
    Namespace,
    Role,
}

/// Only the id counts in comparisons.
#[derive(Clone, Debug)]
pub struct Reg {
    pub kind: RegKind,
    pub oid: u32,
    pub name: CompactString,
}

impl Value {
    pub fn reg(kind: RegKind, oid: u32, name: impl Into<CompactString>) -> Self {
        Self::Reg(Arc::new(Reg { kind, oid, name: name.into() }))
    }

    /// For an id that no object has.
    pub fn unnamed_reg(kind: RegKind, oid: u32) -> Self {
        Self::reg(kind, oid, if oid == 0 { "-".into() } else { oid.to_compact_string() })
    }

    /// The number of an `oid`, an `xid` or any of the reg types.
    pub fn as_oid(&self) -> Option<u32> {
        match self {
            Self::Oid(oid) => Some(*oid),
            Self::Reg(reg) => Some(reg.oid),
            _ => None,
        }
    }
}
