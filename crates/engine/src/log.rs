//! The log: numbered segments of checksummed groups of commits.
//!
//! A group is written only when all before it are synced, and says so. After a crash, then, a bad
//! group with a good one behind it is damage, and one with none behind it is a torn tail. A
//! segment records the length of the one before it, so only the last can have such a tail.

use std::ops::Range;

use bennu_kv::Result;

use crate::{
    codec::{FORMAT_VERSION, Input, Put, checksum},
    folder::{Folder, Name, NamedFile},
};

const MAGIC: &[u8; 8] = b"bennulog";
const SEGMENT_HEADER: usize = 40;
const GROUP_HEADER: usize = 32;
const ALIGNMENT: usize = 8;
const MAX_GROWTH: usize = 1 << 20;
/// A buffer that a large group has stretched past this is given back.
const KEPT_BUFFER: usize = 1 << 20;
static ZEROS: [u8; 64 << 10] = [0; 64 << 10];

/// The segment that is being written, or that is the next to be.
pub struct Log {
    pub segment: u64,
    previous_length: usize,
    /// `None` until it is begun.
    file: Option<NamedFile>,
    /// Random, so that no user's data can pass for the header of a group.
    salt: u64,
    length: usize,
    /// Zeros are written ahead, so that most syncs have no change of size to record.
    allocated: usize,
    group: Vec<u8>,
}

const BEGUN: &str = "the log is begun before it is written";

impl Log {
    /// Touches no file.
    pub fn next(segment: u64, previous_length: usize) -> Self {
        let (salt, length, group) = (fastrand::u64(1..), SEGMENT_HEADER, Vec::new());
        Self { segment, previous_length, file: None, salt, length, allocated: length, group }
    }

    pub fn is_begun(&self) -> bool {
        self.file.is_some()
    }

    /// The first segment that does not exist.
    pub fn end(&self) -> u64 {
        self.segment + u64::from(self.is_begun())
    }

    /// This segment, made afresh.
    pub fn begin(&self, folder: &Folder) -> Result<Self> {
        let (log, mut header) = (Self::next(self.segment, self.previous_length), MAGIC.to_vec());
        header.put_u32(FORMAT_VERSION);
        header.put_u64(log.segment);
        header.put_u64(log.previous_length as u64);
        header.put_u64(log.salt);
        header.put_u32(checksum(&header));
        let file = folder.put_in_place(Name::NewLog, Name::Log(log.segment), &header)?;
        Ok(Self { file: Some(file), ..log })
    }

    /// Goes on in a new segment, unless this one is empty.
    pub fn rotate(&mut self, folder: &Folder) -> Result<()> {
        if self.length > SEGMENT_HEADER {
            *self = Self::next(self.segment + 1, self.length).begin(folder)?;
        }
        Ok(())
    }

    /// Whether there is room for some more groups.
    pub fn probe(&mut self) -> Result<()> {
        self.file.as_ref().expect(BEGUN).write_at(self.length as u64, &ZEROS)?;
        self.allocated = self.allocated.max(self.length + ZEROS.len());
        Ok(())
    }

    /// Makes durable the group that `encode` writes. A failure to find room leaves the log usable;
    /// any other stops the store.
    pub fn append(&mut self, folder: &Folder, encode: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        folder.check_writable()?;
        let file = self.file.as_ref().expect(BEGUN);
        let group = &mut self.group;
        group.clear();
        group.resize(GROUP_HEADER, 0);
        encode(group);
        let (header, payload) = group.split_at_mut(GROUP_HEADER);
        header[..8].copy_from_slice(&self.salt.to_le_bytes());
        header[8..16].copy_from_slice(&(self.length as u64).to_le_bytes());
        header[16..24].copy_from_slice(&(payload.len() as u64).to_le_bytes());
        header[24..28].copy_from_slice(&checksum(payload).to_le_bytes());
        let sum = checksum(&header[..28]);
        header[28..].copy_from_slice(&sum.to_le_bytes());
        group.resize(group.len().next_multiple_of(ALIGNMENT), 0);

        let end = self.length + group.len();
        if end > self.allocated {
            let wanted = (end + end.min(MAX_GROWTH)).next_multiple_of(4096);
            while self.allocated < wanted {
                let zeros = &ZEROS[..ZEROS.len().min(wanted - self.allocated)];
                match file.write_at(self.allocated as u64, zeros) {
                    Ok(()) => self.allocated += zeros.len(),
                    Err(error) if error.is_out_of_room() && end <= self.allocated => break,
                    Err(error) => return Err(error),
                }
            }
        }
        if let Err(error) = file.write_at(self.length as u64, group) {
            if !error.is_out_of_room() || erase(file, self.length..end).is_err() {
                folder.stop(&error);
            }
            return Err(error);
        }
        file.sync().inspect_err(|error| folder.stop(error))?;
        self.length = end;
        if group.capacity() > KEPT_BUFFER {
            *group = Vec::new();
        }
        Ok(())
    }
}

/// Takes back what there is of a group. Even written zeros may lack room, under a lowered limit or
/// where files are copied on write.
fn erase(file: &NamedFile, place: Range<usize>) -> Result<()> {
    let found = file.read_at(place.start as u64, place.len())?;
    let Some(last) = found.iter().rposition(|&byte| byte != 0) else { return Ok(()) };
    file.write_at(place.start as u64, &vec![0; last + 1])?;
    file.sync()
}

/// A segment that an earlier process left.
pub struct Segment {
    pub file: NamedFile,
    bytes: Vec<u8>,
    salt: u64,
    pub previous_length: usize,
}

/// The good groups of a segment.
pub struct Groups<'a> {
    pub payloads: Vec<&'a [u8]>,
    /// Where the last one lies, with its header; its end is the length of the segment.
    pub last: Range<usize>,
}

impl Segment {
    pub fn read(folder: &Folder, number: u64) -> Result<Self> {
        let file = folder.open(Name::Log(number))?;
        let bytes = file.read_all()?;
        let parse = || {
            let input = &mut Input(bytes.strip_prefix(MAGIC)?);
            let fields = (input.u32()?, input.u64()?, input.u64()?, input.u64()?);
            (input.u32()? == checksum(&bytes[..SEGMENT_HEADER - 4])).then_some(fields)
        };
        let (format, segment, previous_length, salt) =
            parse().ok_or_else(|| file.damaged("its header is malformed"))?;
        file.check_format(format)?;
        if segment != number {
            return Err(file.damaged(format!("it holds segment {segment}")));
        }
        Ok(Self { file, bytes, salt, previous_length: previous_length as usize })
    }

    /// The length and checksum of the payload, if a group begins at `offset`.
    fn header_at(&self, offset: usize) -> Option<(usize, u32)> {
        let header = self.bytes.get(offset..offset + GROUP_HEADER)?;
        let input = &mut Input(header.strip_prefix(&self.salt.to_le_bytes())?);
        let (synced, length, payload_sum) = (input.u64()?, input.u64()?, input.u32()?);
        (synced == offset as u64 && input.u32()? == checksum(&header[..GROUP_HEADER - 4]))
            .then_some((length as usize, payload_sum))
    }

    fn payload_at(&self, offset: usize) -> Option<&[u8]> {
        let (length, sum) = self.header_at(offset)?;
        self.bytes[offset + GROUP_HEADER..].get(..length).filter(|payload| checksum(payload) == sum)
    }

    /// `length` is what the next segment recorded, if there is one.
    pub fn groups(&self, length: Option<usize>) -> Result<Groups<'_>> {
        let (mut payloads, mut last) = (Vec::new(), SEGMENT_HEADER..SEGMENT_HEADER);
        while length != Some(last.end)
            && let Some(payload) = self.payload_at(last.end)
        {
            payloads.push(payload);
            last = last.end..last.end + GROUP_HEADER + payload.len().next_multiple_of(ALIGNMENT);
        }
        let mut beyond = (last.end + ALIGNMENT..self.bytes.len()).step_by(ALIGNMENT);
        let was_synced = match length {
            Some(length) => length != last.end,
            None => beyond.any(|offset| self.header_at(offset).is_some()),
        };
        if was_synced {
            return Err(self.file.damaged(format!("bad record at offset {}", last.end)));
        }
        Ok(Groups { payloads, last })
    }

    /// The last group may be readable and yet not durable, if its writer died or its sync failed.
    /// Only writing it again makes sure.
    pub fn make_durable(&self, last: Range<usize>) -> Result<()> {
        let bytes = &self.bytes[last.start..last.end.min(self.bytes.len())];
        self.file.write_at(last.start as u64, bytes)?;
        self.file.sync()
    }
}
