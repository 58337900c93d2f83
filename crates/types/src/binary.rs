//! The protocol's binary format.
#![allow(unused)]
use crate::*;
impl Type {
    pub fn parse_binary(self, bytes: &[u8]) -> Result<Value> {
        todo!()
    }
}
impl Value {
    /// NULL writes nothing.
    pub fn write_binary(&self, out: &mut Vec<u8>) {
        todo!()
    }
}
