//! The log: one row, since HBase's conditions guard only their own row.
//!
//! Its cells are the writer's claim, the head, and a group of commits for each append that is not
//! yet applied. An append is conditional on the claim alone. That stays put while the head moves, so
//! a new writer wins at its first try however busy the old one is, and an append can be sent twice.

use bennu_hbase_rpc::{self as rpc, Cell, Checked, Client, Condition, Mutations, Read};
use bennu_kv::{Error, Result};
use prost::Message;

use crate::{
    error::FromRpc,
    layout::{COMMIT_FAMILY, FORMAT_VERSION, HEAD_FAMILY, LOG_ROW, Tables},
    records::{Claim, Commit, Group, Head, decode},
};

const CLAIM: &[u8] = b"claim";
const HEAD: &[u8] = b"head";

#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub client: &'a Client,
    pub tables: &'a Tables,
}

/// One atomic read of the row.
#[derive(Default)]
pub struct Contents {
    pub claim: Option<Claim>,
    pub head: Option<Head>,
    /// Oldest first, and only those that are not applied.
    pub commits: Vec<Commit>,
}

impl Log<'_> {
    /// Without the commits.
    pub async fn read_head(&self) -> Result<Contents> {
        self.read(Read { columns: vec![(HEAD_FAMILY.to_vec(), Vec::new())], ..Read::default() })
            .await
    }

    pub async fn read_all(&self) -> Result<Contents> {
        self.read(Read::default()).await
    }

    async fn read(&self, read: Read) -> Result<Contents> {
        let (table, mut contents) = (&self.tables.log, Contents::default());
        let rows = self.client.get(table, &[LOG_ROW], &read).await.or_store()?;
        // The claim comes first, so nothing is decoded by the wrong format.
        for cell in rows.cells(0).filter(|cell| cell.family == HEAD_FAMILY) {
            if cell.qualifier == CLAIM {
                let found = contents.claim.insert(decode(table, cell.value)?).format;
                if found != FORMAT_VERSION {
                    let place = self.tables.namespace.clone();
                    return Err(Error::UnknownFormat { place, found, supported: FORMAT_VERSION });
                }
            } else if cell.qualifier == HEAD {
                contents.head = Some(decode(table, cell.value)?);
            }
        }
        let applied = contents.head.unwrap_or_default().applied;
        for cell in rows.cells(0).filter(|cell| cell.family == COMMIT_FAMILY) {
            let commits = decode::<Group>(table, cell.value)?.commits.into_iter();
            contents.commits.extend(commits.filter(|commit| commit.version > applied));
        }
        Ok(contents)
    }

    /// Deposes whoever has the claim, unless that is an import.
    pub async fn claim(&self) -> Result<Claim> {
        loop {
            let held = self.read_finished_head().await?.claim;
            let ours = Claim::after(held);
            if self.replace_claim(held, ours, None).await? {
                return Ok(ours);
            }
        }
    }

    /// As [`Self::read_head`], but an error during an import.
    pub async fn read_finished_head(&self) -> Result<Contents> {
        let contents = self.read_head().await?;
        match contents.claim.and_then(|claim| claim.importing) {
            Some(_) => Err(Error::Unfinished { place: self.tables.namespace.clone() }),
            None => Ok(contents),
        }
    }

    /// Sets the head too, if one is given. False if `held` is no longer the claim.
    pub async fn replace_claim(
        &self,
        held: Option<Claim>,
        ours: Claim,
        head: Option<Head>,
    ) -> Result<bool> {
        let (claim, value) = (ours.encode_to_vec(), head.unwrap_or_default().encode_to_vec());
        let (head, mut change) =
            (head.map(|it| head_cell(HEAD, it.tick, &value)), Mutations::default());
        change.put(LOG_ROW, [head_cell(CLAIM, ours.epoch, &claim)].into_iter().chain(head));
        // A request that was sent twice may have been refused for its own success.
        Ok(self.change(held, &change).await.or_store()? == Checked::Applied
            || self.read_head().await?.claim == Some(ours))
    }

    /// All of the change or none, and only while `claim` is the row's.
    pub async fn change(&self, claim: Option<Claim>, change: &Mutations) -> rpc::Result<Checked> {
        let equals = &claim.map_or(Vec::new(), |claim| claim.encode_to_vec());
        let condition = Condition { row: LOG_ROW, family: HEAD_FAMILY, qualifier: CLAIM, equals };
        self.client.check_and_mutate(&self.tables.log, condition, change).await
    }
}

fn head_cell<'a>(qualifier: &'a [u8], timestamp: u64, value: &'a [u8]) -> Cell<'a> {
    Cell { family: HEAD_FAMILY, qualifier, timestamp, value }
}

/// Moves the head, adds a group that ends at its last version, and deletes the groups applied.
pub fn append(old: &Head, new: &Head, group: &Group) -> Mutations {
    let (head, value, name) = (new.encode_to_vec(), group.encode_to_vec(), new.last.to_be_bytes());
    let cell = Cell { family: COMMIT_FAMILY, qualifier: &name, timestamp: new.last, value: &value };
    let commits = (!group.commits.is_empty()).then_some(cell);
    let mut change = Mutations::default();
    change.put(LOG_ROW, commits.into_iter().chain([head_cell(HEAD, new.tick, &head)]));
    if new.applied > old.applied {
        change.delete_family(LOG_ROW, COMMIT_FAMILY, new.applied);
    }
    change
}
