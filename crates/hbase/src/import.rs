//! Filling an empty namespace from an export, with Puts that carry each row's own version.
//!
//! The claim says so from before the first Put until after the last, and no server opens the
//! namespace meanwhile. Only a claim that is absent or is this same import's is replaced, so no writer
//! is ever deposed. Nothing is deleted: a second try sends the same Puts, which change nothing. Another
//! copy cannot take over, since a Delete of the first one's rows would hide its Puts too.

use bennu_hbase_rpc::{self as rpc, Client, KeyRange, Mutations, Read};
use bennu_kv::{Error, Export, Result, Version};
use futures::{StreamExt, stream::FuturesUnordered};

use crate::{
    Url,
    applier::{REQUEST_BYTES, REQUEST_ROWS, REQUESTS_IN_FLIGHT},
    census::put_tally,
    error::FromRpc,
    layout::{Prefix, Tables},
    lease::PATIENCE,
    log::Log,
    packing::Packer,
    records::{Claim, Head, Space, Tally},
    shared::tick_after,
    takeover::create_if_new,
};

/// Makes the namespace if it is missing.
pub async fn import(url: &Url, export: &mut dyn Export) -> Result<()> {
    let client = Client::connect(&url.seeds, rpc::Options::default()).await.or_store()?;
    import_with(client, &url.namespace, export).await
}

pub async fn import_with(client: Client, name: &str, export: &mut dyn Export) -> Result<()> {
    let (client, tables) = (&client.with_deadline(PATIENCE), &Tables::new(name)?);
    let (log, Version(version)) = (Log { client, tables }, export.version());
    create_if_new(log).await?;
    let claim = claim_empty(log, version).await?;

    let (mut packer, mut unsent) = (Packer::default(), Mutations::default());
    let (mut in_flight, mut tallies) = (FuturesUnordered::new(), Vec::<Tally>::new());
    while let Some((space, rows)) = export.next().await? {
        let prefix = Prefix::of(space);
        let begun = tallies.pop_if(|tally| tally.space.id() == space);
        let mut tally = begun.unwrap_or(Tally { space: Space::of(space), ..Tally::default() });
        for index in 0..rows.len() {
            let key = rows.key(index);
            tally.note(key, true);
            packer.put(&mut unsent, &prefix.before(key), Version(rows.tag(index)), rows.row(index));
            if unsent.len() == REQUEST_ROWS || unsent.bytes() >= REQUEST_BYTES {
                in_flight.push(send(log, claim, std::mem::take(&mut unsent)));
            }
            if in_flight.len() == REQUESTS_IN_FLIGHT {
                in_flight.next().await.transpose()?;
            }
        }
        tallies.push(tally);
    }
    in_flight.push(send(log, claim, unsent));
    while in_flight.next().await.transpose()?.is_some() {}

    let tick = tick_after(version);
    for tally in &tallies {
        let mut change = Mutations::default();
        put_tally(&mut change, tally.space.id(), Some(tally), tick);
        client.mutate(&tables.log, &change).await.or_store()?;
    }
    let head =
        Head { tick, last: version, applied: version, floor: 0, census: tick, is_released: true };
    let is_ours = log.replace_claim(Some(claim), Claim::after(Some(claim)), Some(head)).await?;
    if is_ours { Ok(()) } else { Err(overtaken(tables)) }
}

async fn claim_empty(log: Log<'_>, version: u64) -> Result<Claim> {
    let place = || log.tables.namespace.clone();
    loop {
        let held = log.read_head().await?.claim;
        match held.map(|claim| claim.importing) {
            Some(Some(begun)) if begun == version => {}
            Some(Some(_)) => {
                let reason = format!(
                    "\"{}\" holds a part of another copy; restore that one again, or choose another \
                     namespace",
                    place()
                );
                return Err(Error::Refused { reason });
            }
            None if !has_rows(log).await? => {}
            _ => return Err(Error::NotEmpty { place: place() }),
        }
        let ours = Claim { importing: Some(version), ..Claim::after(held) };
        if log.replace_claim(held, ours, None).await? {
            return Ok(ours);
        }
    }
}

async fn has_rows(Log { client, tables }: Log<'_>) -> Result<bool> {
    let mut rest = Some(KeyRange::default());
    while let Some(range) = rest {
        let page = client.scan(&tables.data, range, false, 1, &Read::default()).await.or_store()?;
        if !page.rows.is_empty() {
            return Ok(true);
        }
        rest = page.rest;
    }
    Ok(false)
}

/// An import that was overtaken must stop, or it could revive rows that a writer has since purged.
async fn send(log: Log<'_>, claim: Claim, puts: Mutations) -> Result<()> {
    if log.read_head().await?.claim != Some(claim) {
        return Err(overtaken(log.tables));
    }
    log.client.mutate(&log.tables.data, &puts).await.or_store()
}

fn overtaken(tables: &Tables) -> Error {
    Error::Refused { reason: format!("another restore has taken over \"{}\"", tables.namespace) }
}
