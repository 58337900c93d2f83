//! The few primitives of which every file is made: varints, checksums and counted byte strings.
//!
//! Decoding returns `None` for input that ends early; the caller knows which file to blame.

use bennu_kv::{SpaceId, StorageId};

/// Raised whenever a file's layout changes.
pub const FORMAT_VERSION: u32 = 1;

/// No count, place or version comes near this, so sums of them cannot overflow.
const MAX_QUANTITY: u64 = 1 << 56;

pub fn checksum(bytes: &[u8]) -> u32 {
    crc32fast::hash(bytes)
}

pub trait Put {
    fn put_number(&mut self, value: u64);
    fn put_u32(&mut self, value: u32);
    fn put_u64(&mut self, value: u64);
    fn put_bytes(&mut self, bytes: &[u8]);
    fn put_space(&mut self, space: SpaceId);

    fn put_size(&mut self, value: usize) {
        self.put_number(value as u64);
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn put_number(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    fn put_u32(&mut self, value: u32) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn put_u64(&mut self, value: u64) {
        self.extend_from_slice(&value.to_le_bytes());
    }

    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put_size(bytes.len());
        self.extend_from_slice(bytes);
    }

    fn put_space(&mut self, space: SpaceId) {
        self.put_number(space.storage.0);
        self.put_number(space.region.into());
        self.put_number(space.space.into());
    }
}

/// The bytes that are still to be decoded.
#[derive(Clone, Copy)]
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return value.try_into().ok();
            }
        }
        None
    }

    pub fn quantity(&mut self) -> Option<u64> {
        self.number().filter(|&number| number < MAX_QUANTITY)
    }

    pub fn fixed_quantity(&mut self) -> Option<u64> {
        self.u64().filter(|&number| number < MAX_QUANTITY)
    }

    pub fn u32(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(self.take(4)?.try_into().ok()?))
    }

    pub fn u64(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.take(8)?.try_into().ok()?))
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    pub fn space(&mut self) -> Option<SpaceId> {
        let storage = StorageId(self.number()?);
        Some(SpaceId { storage, region: self.number()?, space: self.number()? })
    }

    /// A count, and then that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let count: usize = self.number()?;
        let mut items = Vec::with_capacity(count.min(self.0.len()));
        for _ in 0..count {
            items.push(item(self)?);
        }
        Some(items)
    }
}

/// Where some bytes lie in a file, and what their checksum is. A parent holds the extent of each
/// child, so bytes that are intact but in the wrong place are caught too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub offset: u64,
    pub length: u32,
    pub checksum: u32,
}

impl Extent {
    /// The bytes of `buffer` from `start` on.
    pub fn of_tail(buffer: &[u8], start: usize) -> Self {
        let bytes = &buffer[start..];
        Self { offset: start as u64, length: bytes.len() as u32, checksum: checksum(bytes) }
    }

    pub fn encode(self, out: &mut Vec<u8>) {
        out.put_number(self.offset);
        out.put_number(self.length.into());
        out.put_u32(self.checksum);
    }

    pub fn decode(input: &mut Input<'_>) -> Option<Self> {
        Some(Self { offset: input.quantity()?, length: input.number()?, checksum: input.u32()? })
    }
}
