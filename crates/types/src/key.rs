//! Key forms.
#![allow(unused)]
use crate::*;
use serde::{Deserialize, Serialize};
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SortOrder {
    Ascending,
    Descending,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum NullsOrder {
    First,
    Last,
}
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyPart {
    pub ty: Type,
    pub order: SortOrder,
    pub nulls: Option<NullsOrder>,
}
impl KeyPart {
    /// Panics unless the value is of the part's type, fitted, and not NULL where `nulls` is None.
    pub fn encode(&self, value: &Value, out: &mut Vec<u8>) {
        todo!()
    }
    pub fn encode_stored(&self, stored: Option<&[u8]>, out: &mut Vec<u8>) -> Result<()> {
        todo!()
    }
    pub fn decode(&self, key: &mut &[u8]) -> Result<Value> {
        todo!()
    }
    pub fn length(&self, key: &[u8]) -> Result<usize> {
        todo!()
    }
    /// Whether the part at the start of `key` is NULL.
    pub fn is_null(&self, key: &[u8]) -> bool {
        todo!()
    }
    /// Counts the marker byte. A NULL is padded to the same width.
    pub fn fixed_width(&self) -> Option<usize> {
        todo!()
    }
    pub fn present_prefix(&self, out: &mut Vec<u8>) {
        todo!()
    }
    /// Includes the marker. For `char`, trailing spaces of the prefix are dropped, so test the rows again.
    pub fn encode_prefix(&self, prefix: &[u8], out: &mut Vec<u8>) {
        todo!()
    }
}
impl Type {
    pub fn key_is_lossless(self) -> bool {
        todo!()
    }
}
