//! Text forms.
#![allow(unused)]
use crate::*;
/// Checks that bytes are UTF-8 without a NUL.
pub fn utf8(bytes: &[u8]) -> Result<&str> {
    todo!()
}
impl Type {
    /// Reads a value, and applies the modifier as on assignment.
    pub fn parse(self, text: &str, style: &Style) -> Result<Value> {
        todo!()
    }
}
impl Value {
    /// NULL writes nothing.
    pub fn write_text(&self, style: &Style, out: &mut Vec<u8>) {
        todo!()
    }
    /// NULL gives `null`, as in the details of errors.
    pub fn to_text(&self, style: &Style) -> String {
        todo!()
    }
    /// As a literal: `42`, `true`, `'it''s'`, `NULL`.
    pub fn to_sql(&self) -> String {
        todo!()
    }
}
