//! The manifest: every settled run, and the segment at which the log takes over from them.
//!
//! It is replaced as a whole. Whoever holds a `Manifest` keeps the files that it lists alive.

use std::{collections::BTreeMap, sync::Arc};

use bennu_kv::{Result, Version};

use crate::{
    codec::{FORMAT_VERSION, Input, Put, checksum},
    folder::{Folder, Name, RunFile},
    level::Level,
    run::OpenFiles,
    tree::{Content, Layer, Tree},
};

const MAGIC: &[u8; 8] = b"bennuman";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogStart {
    pub segment: u64,
    /// False after a clean stop. While it is true, a missing segment is damage.
    pub exists: bool,
}

pub struct Manifest {
    pub log: LogStart,
    pub files: BTreeMap<u64, Arc<RunFile>>,
}

impl Manifest {
    pub fn new(log: LogStart, tree: &Tree) -> Self {
        let settled = tree.settled(log.segment);
        let runs = settled.iter().flat_map(|(_, levels)| levels).flat_map(|level| level.runs());
        Self { log, files: runs.map(|run| (run.file.number, run.file.clone())).collect() }
    }

    /// No memtable of the tree may be older than the start of the log.
    pub fn write(folder: &Folder, log: LogStart, version: Version, tree: &Tree) -> Result<Self> {
        let mut bytes = MAGIC.to_vec();
        bytes.put_u32(FORMAT_VERSION);
        bytes.put_u64(version.0);
        bytes.put_u64(log.segment);
        bytes.push(log.exists.into());
        let settled = tree.settled(log.segment);
        bytes.put_size(settled.len());
        for (space, levels) in settled {
            bytes.put_space(space);
            // Room for rules that would keep older versions or expire rows.
            bytes.put_bytes(&[]);
            bytes.put_size(levels.len());
            levels.iter().for_each(|level| level.encode(&mut bytes));
        }
        bytes.put_u32(checksum(&bytes));
        folder.put_in_place(Name::NewManifest, Name::Manifest, &bytes)?;
        Ok(Self::new(log, tree))
    }

    pub fn read(files: &mut OpenFiles) -> Result<(Self, Version, Tree)> {
        let file = files.folder.open(Name::Manifest)?;
        let bytes = file.read_all()?;
        let body = bytes
            .split_last_chunk()
            .filter(|(body, sum)| checksum(body) == u32::from_le_bytes(**sum))
            .and_then(|(body, _)| body.strip_prefix(MAGIC));
        let stated = bytes.strip_prefix(MAGIC).and_then(|rest| Input(rest).u32());
        let wrong_checksum = || {
            match stated.filter(|&format| format != FORMAT_VERSION) {
            Some(format) => file.damaged(format!(
                "wrong checksum, and format version {format} where this build reads {FORMAT_VERSION}"
            )),
            None => file.damaged("wrong checksum"),
        }
        };
        let input = &mut Input(body.ok_or_else(wrong_checksum)?);
        let malformed = || file.damaged("it is malformed");
        file.check_format(input.u32().ok_or_else(malformed)?)?;
        Self::decode(input, files).ok_or_else(malformed)
    }

    fn decode(input: &mut Input<'_>, files: &mut OpenFiles) -> Option<(Self, Version, Tree)> {
        let version = Version(input.fixed_quantity()?);
        let log = LogStart { segment: input.fixed_quantity()?, exists: input.byte()? != 0 };
        let mut tree = Tree::default();
        for _ in 0..input.number::<usize>()? {
            let space = input.space()?;
            input.bytes().filter(|retention| retention.is_empty())?;
            let layer = |level| Layer { content: Content::Runs(level), segment: 0 };
            tree.set(space, input.list(|input| Level::decode(input, files).map(layer))?);
        }
        Some((Self::new(log, &tree), version, tree))
    }
}
