//! The parts of HBase's protocol buffers that this client uses.
//!
//! A field that is always sent, or whose absence means zero, is declared `required`, so that zeros
//! go on the wire. Enumerations are plain numbers.

mod admin;
mod data;
mod session;

pub use admin::*;
pub use data::*;
pub use session::*;

/// Appends a number field. This and [`put_bytes`] write the actions of a batch, which as structs
/// would cost several allocations for each row.
pub fn put_number(out: &mut Vec<u8>, tag: u8, number: usize) {
    out.push(tag << 3);
    put_varint(out, number);
}

/// Appends a field of bytes, or a message that is already encoded. Tags are below 16.
pub fn put_bytes(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    out.push(tag << 3 | 2);
    put_varint(out, bytes.len());
    out.extend_from_slice(bytes);
}

pub fn put_varint(out: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}
