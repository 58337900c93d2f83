//! Stored forms. A `char(n)` is stored without its padding.
#![allow(unused)]
use crate::*;
impl Type {
    /// Panics unless the value is of this type, fitted and not NULL.
    pub fn encode_stored(self, value: &Value, out: &mut Vec<u8>) {
        todo!()
    }
    pub fn decode_stored(self, bytes: &[u8]) -> Result<Value> {
        todo!()
    }
    pub fn stored_width(self) -> Option<usize> {
        todo!()
    }
    /// For a value of this type (see `nearest`). None only for NULL and bare `bpchar`. `end` may be longer than any stored form.
    pub fn stored_range(self, value: &Value) -> Option<(Vec<u8>, Vec<u8>)> {
        todo!()
    }
}
