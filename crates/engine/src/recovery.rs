//! Opening a folder: the manifest, then the log replayed on top of it.
//!
//! Nothing is removed until all has been read and found whole, so a refusal leaves the evidence,
//! and a crash at any point leaves a folder that recovers to the same state.

use std::{collections::BTreeSet, sync::Arc};

use bennu_kv::{Result, Version};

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
}

pub fn recover(folder: &Arc<Folder>, names: &[Name]) -> Result<Recovered> {
    let mut files = OpenFiles { folder: folder.clone(), files: <_>::default() };
    let (mut manifest, mut version, mut tree) = if names.contains(&Name::Manifest) {
        Manifest::read(&mut files)?
    } else if names.iter().any(|name| matches!(name, Name::Log(_) | Name::Runs(_))) {
        return Err(folder.damaged(Name::Manifest, "it is missing"));
    } else {
        let (log, tree) = (LogStart { segment: 1, exists: false }, Tree::default());
        (Manifest::write(folder, log, Version(0), &tree)?, Version(0), tree)
    };

    let first = manifest.log.segment;
    let segments = read_segments(folder, names, manifest.log)?;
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
    for run in tree.runs() {
        run.file.file()?;
    }

    if let Some(segment) = segments.last() {
        segment.make_durable(last_group.clone())?;
    }
    let mut needed: BTreeSet<u64> = tree.runs().map(|run| run.file.number).collect();
    needed.extend(manifest.files.keys());
    for &name in names {
        match name {
            Name::Log(number) if number < first => folder.remove(name),
            Name::Runs(number) if !needed.contains(&number) => folder.remove(name),
            _ => {}
        }
    }
    let log = Log::create(folder, first + segments.len() as u64, last_group.end)?;
    if !manifest.log.exists {
        manifest =
            Manifest::write(folder, LogStart { segment: first, exists: true }, version, &tree)?;
    }
    Ok(Recovered { manifest, log, version, tree, unflushed_bytes: effects.bytes })
}

fn read_segments(folder: &Folder, names: &[Name], start: LogStart) -> Result<Vec<Segment>> {
    let number = |name: &Name| if let Name::Log(number) = name { Some(*number + 1) } else { None };
    let least_end = start.segment + u64::from(start.exists);
    let end = names.iter().filter_map(number).fold(least_end, u64::max);
    (start.segment..end).map(|number| Segment::read(folder, number)).collect()
}
