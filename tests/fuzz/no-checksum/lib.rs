//! Stands in for the checksum of stored files, so that the fuzzer's changes reach the decoders.

pub fn hash(_: &[u8]) -> u32 {
    0
}
