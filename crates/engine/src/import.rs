//! Making a stopped store out of an export: one level for each space, and no log.
//!
//! A marker is durable before any other file and goes only when the manifest is, so that no crash
//! leaves a part that opens. A failure, or dropping the future, removes all that was made.

use std::{fs, io, path::Path, sync::Arc};

use bennu_kv::{Error, Export, Result};
use tokio::task::yield_now;

use crate::{
    Options,
    disk::{Directory, Disk},
    folder::{Folder, LOCK, Name, io_error},
    level::Level,
    manifest::{LogStart, Manifest},
    options::Limits,
    run_writer::{Output, RunWriter},
    tree::{Content, Layer, Tree},
};

/// Fills a folder that is empty or missing. It blocks, and yields between pieces of its work.
pub async fn import(dir: &Path, export: &mut dyn Export) -> Result<()> {
    let failed = |error| io_error("create the folder", dir.display().to_string(), error);
    let path = std::path::absolute(dir).map_err(failed)?;
    let mut made = Made(path.ancestors().take_while(|folder| !folder.exists()).collect());
    import_on(Arc::new(Directory::new(&path).map_err(failed)?), export).await?;
    made.0.clear();
    Ok(())
}

pub async fn import_on(disk: Arc<dyn Disk>, export: &mut dyn Export) -> Result<()> {
    let mut unfinished = Unfinished::mark(&*disk)?;
    let (folder, names) = Folder::claim(disk.clone(), Limits::new(&Options::default()))?;
    // A server may have come and gone since the folder was found empty.
    if names != [Name::Unfinished] {
        return Err(Error::NotEmpty { place: disk.describe("") });
    }
    unfinished.owned = Some(folder.clone());

    let (output, mut tree) = (Output::new(&folder), Tree::default());
    let mut next = export.next().await?;
    while let Some((space, _)) = next {
        let mut writer = RunWriter::new(&output, space);
        while let Some((_, rows)) = next.take_if(|(its_space, _)| *its_space == space) {
            for index in 0..rows.len() {
                writer.push(rows.key(index), rows.tag(index), rows.row(index))?;
            }
            yield_now().await;
            next = export.next().await?;
        }
        let layer = |level| Layer { content: Content::Runs(level), segment: 0 };
        tree.set(space, Level::new(writer.finish()?).map(layer).into_iter().collect());
    }
    let log = LogStart { segment: 1, exists: false };
    for file in Manifest::new(log, &tree).files.values() {
        file.file()?.sync()?;
        yield_now().await;
    }
    folder.sync()?;
    Manifest::write(&folder, log, export.version(), &tree)?;
    unfinished.unmark()
}

/// Folders to remove if they are empty, innermost first.
struct Made<'a>(Vec<&'a Path>);

impl Drop for Made<'_> {
    fn drop(&mut self) {
        self.0.iter().for_each(|folder| _ = fs::remove_dir(folder));
    }
}

/// The marker. Dropping this takes the copy back.
struct Unfinished<'a> {
    disk: &'a dyn Disk,
    /// Keeps the folder locked, once it is known to hold nobody else's files.
    owned: Option<Arc<Folder>>,
    is_finished: bool,
}

impl<'a> Unfinished<'a> {
    /// Of two rivals for a folder, only one can make the marker.
    fn mark(disk: &'a dyn Disk) -> Result<Self> {
        let place = disk.describe("");
        if !disk.list().map_err(|error| io_error("list", place.clone(), error))?.is_empty() {
            return Err(Error::NotEmpty { place });
        }
        match disk.create(&Name::Unfinished.text()) {
            Ok(_) => Ok(Self { disk, owned: None, is_finished: false }),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(Error::NotEmpty { place })
            }
            Err(error) => Err(io_error("write in", place, error)),
        }
    }

    fn unmark(mut self) -> Result<()> {
        let (disk, marker) = (self.disk, Name::Unfinished.text());
        let removed = disk.remove(&marker).and_then(|()| disk.sync());
        removed.map_err(|error| io_error("remove", disk.describe(&marker), error))?;
        self.is_finished = true;
        Ok(())
    }

    fn take_back(&self) -> io::Result<()> {
        let disk = self.disk;
        if self.owned.is_some() {
            let is_ours = |text: &String| match Name::parse(text) {
                Some(name) => name != Name::Unfinished,
                None => text == LOCK,
            };
            disk.list()?.into_iter().filter(is_ours).try_for_each(|name| disk.remove(&name))?;
            disk.sync()?;
        }
        disk.remove(&Name::Unfinished.text())
    }
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if !self.is_finished
            && let Err(error) = self.take_back()
        {
            tracing::warn!(%error, folder = ?self.disk.describe(""), "could not remove an unfinished copy");
        }
    }
}
