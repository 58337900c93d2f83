//! Runs any [`Store`] beside the in-memory model, through a seeded random history, and panics at
//! the first difference.
//!
//! The history has concurrent drafts, loads, marks, discards, upkeep, and readers that are kept
//! while all that goes on. It writes only to storages that its seed names, so several seeds can
//! share a store.

mod data;
mod reads;

use std::collections::BTreeMap;

use data::Generator;
use reads::Readers;

use crate::{
    Draft, Export, Mark, Result, RowBuffer, SpaceId, StorageId, Store, StoredRow, Version,
    model::MemoryStore,
};

/// Panics on a difference, and returns any error of the store.
pub async fn run(store: &dyn Store, seed: u64, steps: usize) -> Result<()> {
    let mut suite = Suite::new(seed);
    suite.run(store, steps).await?;
    suite.compare_all(store).await
}

/// The state of a history, which can go on with the same store reopened.
pub struct Suite {
    seed: u64,
    generator: Generator,
    model: MemoryStore,
    spaces: Vec<SpaceId>,
    next_storage: u64,
    /// The store's version for each of the model's.
    versions: BTreeMap<Version, Version>,
    is_remote: bool,
}

/// The store's draft and the model's.
struct Drafts {
    both: [Box<dyn Draft>; 2],
    marks: Vec<[Mark; 2]>,
    /// Each with the number of marks at the time.
    readers: Vec<(usize, Readers)>,
}

impl Suite {
    pub fn new(seed: u64) -> Self {
        let mut suite = Self {
            seed,
            generator: Generator::new(seed),
            model: MemoryStore::default(),
            spaces: Vec::new(),
            next_storage: (seed & 0xffff_ffff) << 20,
            versions: BTreeMap::new(),
            is_remote: false,
        };
        suite.add_storage();
        suite
    }

    fn add_storage(&mut self) {
        let storage = StorageId(self.next_storage);
        self.next_storage += 1;
        let places = [(0, 0), (0, 70_000), (300, 70_000)];
        self.spaces.extend(places.map(|(region, space)| SpaceId { storage, region, space }));
    }

    fn below(&mut self, bound: usize) -> usize {
        self.generator.random.usize(..bound)
    }

    /// Mostly the first, so that one space grows deep.
    fn space(&mut self) -> SpaceId {
        let index = self.below(2) * self.below(self.spaces.len());
        self.spaces[index]
    }

    fn committed(&self, store: &dyn Store) -> Readers {
        Readers([store.reader(&store.snapshot()), self.model.reader(&self.model.snapshot())])
    }

    fn begin(&self, store: &dyn Store) -> Drafts {
        Drafts { both: [store.draft(), self.model.draft()], marks: Vec::new(), readers: Vec::new() }
    }

    pub async fn run(&mut self, store: &dyn Store, steps: usize) -> Result<()> {
        self.is_remote = store.is_remote();
        let mut drafts = [self.begin(store), self.begin(store)];
        let mut kept = vec![self.committed(store)];
        for _ in 0..steps {
            let draft = &mut drafts[self.below(2)];
            match self.below(100) {
                0..55 => self.step_draft(store, draft).await?,
                55..70 => self.commit(store, std::mem::replace(draft, self.begin(store))).await?,
                70 => *draft = self.begin(store),
                71..75 => store.flush(&[self.space().storage]).await?,
                75..77 => store.checkpoint().await?,
                77 => store.compact(&[self.space().storage]).await?,
                78 if self.below(3) == 0 => {
                    // No draft may go on writing to what is discarded.
                    drafts = [self.begin(store), self.begin(store)];
                    self.discard(store).await?;
                }
                78..82 => {
                    if kept.len() > 4 {
                        kept.swap_remove(self.below(4));
                    }
                    kept.push(self.committed(store));
                }
                82..88 => {
                    let readers = &kept[self.below(kept.len())];
                    self.compare(readers).await?;
                }
                88 => self.compare_exports(store).await?,
                _ => self.compare(&self.committed(store)).await?,
            }
        }
        Ok(())
    }

    async fn step_draft(&mut self, store: &dyn Store, drafts: &mut Drafts) -> Result<()> {
        let space = self.space();
        let snapshots = [store.snapshot(), self.model.snapshot()];
        match self.below(20) {
            0..9 => {
                let most = [3, 10, 80][self.below(3)];
                for _ in 0..=self.below(most) {
                    let (key, row) = (self.generator.key(), self.generator.row_or_tombstone());
                    for draft in &mut drafts.both {
                        draft.write(space, &key, row.as_ref().map(|row| row.as_ref()))?;
                    }
                }
                drafts.both[0].spill_if_large().await?;
            }
            9..11 => {
                let rows = self.generator.sorted_rows();
                for draft in &mut drafts.both {
                    let mut buffer = RowBuffer::default();
                    for (key, row) in &rows {
                        buffer.push(key, row.as_ref().map(|row| row.as_ref()), 0);
                    }
                    draft.load(space, buffer).await?;
                }
            }
            11..14 => drafts.marks.push(drafts.both.each_mut().map(|draft| draft.mark())),
            14..16 if !drafts.marks.is_empty() => {
                let index = self.below(drafts.marks.len());
                drafts.marks.truncate(index + 1);
                drafts.readers.retain(|(marks, _)| *marks <= index);
                if self.below(4) == 0 {
                    drafts.both.iter_mut().for_each(|draft| draft.discard(space.storage, None));
                }
                for (draft, mark) in drafts.both.iter_mut().zip(drafts.marks[index]) {
                    draft.roll_back_to(mark);
                }
            }
            14..18 => {
                for _ in 0..8 {
                    let key = self.generator.key();
                    let found = drafts.both[0].get(&snapshots[0], space, &key).await?;
                    let expected = drafts.both[1].get(&snapshots[1], space, &key).await?;
                    assert_eq!(found, self.translate(expected), "seed {}: {key:?}", self.seed);
                }
            }
            _ => {
                let readers =
                    Readers([0, 1].map(|side| drafts.both[side].reader(&snapshots[side])));
                self.compare(&readers).await?;
                drafts.readers.push((drafts.marks.len(), readers));
                let earlier = self.below(drafts.readers.len());
                self.compare(&drafts.readers[earlier].1).await?;
            }
        }
        Ok(())
    }

    async fn commit(&mut self, store: &dyn Store, drafts: Drafts) -> Result<()> {
        let [ours, models] = drafts.both;
        let version = ours.commit().await?;
        assert!(self.versions.values().all(|&earlier| earlier < version), "seed {}", self.seed);
        assert!(store.snapshot().version() >= version, "seed {}: acknowledged, unseen", self.seed);
        self.versions.insert(models.commit().await?, version);
        Ok(())
    }

    async fn discard(&mut self, store: &dyn Store) -> Result<()> {
        let (before, victim) = (self.committed(store), self.space());
        let only = (self.below(2) == 0).then_some(victim.space);
        let mut drafts = self.begin(store);
        drafts.both.iter_mut().for_each(|draft| draft.discard(victim.storage, only));
        self.commit(store, drafts).await?;
        store.compact(&[victim.storage]).await?;
        self.compare_space(&before, victim).await?;
        self.spaces
            .retain(|id| id.storage != victim.storage || only.is_some_and(|s| id.space != s));
        if self.spaces.len() < 3 {
            self.add_storage();
        }
        Ok(())
    }

    /// Compares every row of every space.
    pub async fn compare_all(&mut self, store: &dyn Store) -> Result<()> {
        let readers = self.committed(store);
        for space in self.spaces.clone() {
            self.compare_space(&readers, space).await?;
        }
        self.compare_exports(store).await
    }

    async fn compare_exports(&self, store: &dyn Store) -> Result<()> {
        let export = |store: &dyn Store| {
            let spaces = self.spaces.clone();
            store.export(&store.snapshot(), Box::new(move |space| spaces.contains(&space)))
        };
        let found = exported(&mut *export(store)).await?;
        let mut expected = exported(&mut *export(&self.model)).await?;
        expected.iter_mut().for_each(|(.., row)| row.version = self.versions[&row.version]);
        for (found, expected) in found.iter().zip(&expected) {
            assert_eq!(found, expected, "seed {}: an export", self.seed);
        }
        assert_eq!(found.len(), expected.len(), "seed {}: an export", self.seed);
        Ok(())
    }
}

/// The space, key and content of each row, in the order in which they come.
pub async fn exported(export: &mut dyn Export) -> Result<Vec<(SpaceId, Vec<u8>, StoredRow)>> {
    let mut all = Vec::new();
    while let Some((space, rows)) = export.next().await? {
        all.extend((0..rows.len()).map(|index| {
            let row = rows.row(index).expect("an export has no tombstones").to_row();
            (space, rows.key(index).to_vec(), StoredRow { version: Version(rows.tag(index)), row })
        }));
    }
    Ok(all)
}
