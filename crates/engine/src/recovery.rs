//! Opening a folder: the manifest, then the log replayed on top of it.
//!
//! Nothing is removed until all has been read and found whole, so a refusal leaves the evidence,
//! and a crash at any point leaves a folder that recovers to the same state.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use bennu_kv::{Error, Result, Version};

use crate::{
    codec::Input,
    commit::{Commit, Effects},
    folder::{Folder, Name},
    log::{Log, Segment},
    manifest::{LogStart, Manifest},
    run::OpenFiles,
    tree::Tree,
};

pub struct Recovered {
    pub manifest: Manifest,
    pub log: Log,
    pub version: Version,
    pub tree: Tree,
    pub unflushed_bytes: usize,
    /// The last segment, and where its last good group lies.
    tail: Option<(Segment, Range<usize>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    /// Makes a new store in a folder that has none.
    Write,
}

/// The log is not yet begun.
pub fn recover(folder: &Arc<Folder>, names: &[Name], access: Access) -> Result<Recovered> {
    if names.contains(&Name::Unfinished) {
        return Err(Error::Unfinished { place: folder.place() });
    }
    let mut files = OpenFiles { folder: folder.clone(), files: <_>::default() };
    let (manifest, mut version, mut tree) = if names.contains(&Name::Manifest) {
        Manifest::read(&mut files)?
    } else if names.iter().any(|name| matches!(name, Name::Log(_) | Name::Runs(_))) {
        return Err(folder.damaged(Name::Manifest, "it is missing"));
    } else if access == Access::ReadOnly {
        let reason = format!("\"{}\" is neither a data folder nor a backup", folder.place());
        return Err(Error::Refused { reason });
    } else {
        let (log, tree) = (LogStart { segment: 1, exists: false }, Tree::default());
        (Manifest::write(folder, log, Version(0), &tree)?, Version(0), tree)
    };

    let first = manifest.log.segment;
    let mut segments = read_segments(folder, names, manifest.log)?;
    let (mut effects, mut last_group) = (Effects::default(), 0..0);
    for (index, segment) in segments.iter().enumerate() {
        let groups = segment.groups(segments.get(index + 1).map(|next| next.previous_length))?;
        for payload in groups.payloads {
            let input = &mut Input(payload);
            while !input.0.is_empty() {
                let (its_version, commit) = Commit::decode(input, &mut files)
                    .ok_or_else(|| segment.file.damaged("a commit is malformed"))?;
                commit.apply(&mut tree, its_version, first + index as u64, &mut effects);
                version = version.max(its_version);
            }
        }
        last_group = groups.last;
    }
    let log = Log::next(first + segments.len() as u64, last_group.end);
    let tail = segments.pop().map(|segment| (segment, last_group));
    let recovered =
        Recovered { manifest, log, version, tree, unflushed_bytes: effects.bytes, tail };
    if access == Access::Write {
        recovered.tidy(folder, names)?;
    }
    Ok(recovered)
}

impl Recovered {
    /// Makes sure of what was read, and deletes the files that it does not name.
    fn tidy(&self, folder: &Folder, names: &[Name]) -> Result<()> {
        for run in self.tree.runs() {
            run.file.file()?;
        }
        if let Some((segment, last_group)) = &self.tail {
            segment.make_durable(last_group.clone())?;
        }
        let mut needed: BTreeSet<u64> = self.tree.runs().map(|run| run.file.number).collect();
        needed.extend(self.manifest.files.keys());
        for &name in names {
            match name {
                Name::Log(number) if number < self.manifest.log.segment => folder.remove(name),
                Name::Runs(number) if !needed.contains(&number) => folder.remove(name),
                _ => {}
            }
        }
        Ok(())
    }
}

fn read_segments(folder: &Folder, names: &[Name], start: LogStart) -> Result<Vec<Segment>> {
    let number = |name: &Name| if let Name::Log(number) = name { Some(*number + 1) } else { None };
    let least_end = start.segment + u64::from(start.exists);
    let end = names.iter().filter_map(number).fold(least_end, u64::max);
    (start.segment..end).map(|number| Segment::read(folder, number)).collect()
}
