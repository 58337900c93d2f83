//! The tables of other applications in the same cluster. Nothing here writes.

use std::time::Duration;

use async_trait::async_trait;
use bennu_hbase_rpc::{self as rpc, Client, Filter, KeyRange, Op, Read, Rows, TableName};
use bennu_kv::{
    Direction, Error, Mapped, MappedCell, MappedColumn, MappedFilter, MappedPage, MappedRead,
    MappedRows, MappingFault, Result, Span,
};

use crate::{error::from_rpc, layout::Tables};

/// Regions only serve to share out a scan, which reports an outage itself.
const REGIONS_DEADLINE: Duration = Duration::from_secs(2);

pub struct OtherTables {
    client: Client,
    own: [TableName; 2],
}

impl OtherTables {
    pub fn beside(own: &Tables, client: &Client) -> Self {
        Self { client: client.clone(), own: [own.log.clone(), own.data.clone()] }
    }

    fn name(&self, table: &str) -> Result<TableName> {
        let name = TableName::parse(table).map_err(|_| {
            fault(
                MappingFault::InvalidName,
                format!("\"{table}\" is no valid name of an HBase table"),
            )
        })?;
        // HBase's catalog does not even sort its keys as bytes.
        let owner = match self.own.contains(&name) {
            true => "this database",
            false if table.starts_with("hbase:") => "HBase itself",
            false => return Ok(name),
        };
        let reason = format!("HBase table \"{name}\" belongs to {owner}, and cannot be mapped");
        Err(fault(MappingFault::Forbidden, reason))
    }

    /// Asks a region, so that no master is needed.
    async fn has_families(&self, table: &TableName, families: &[Vec<u8>]) -> Result<bool> {
        let columns = families.iter().map(|family| (family.clone(), vec![vec![0]])).collect();
        let read = Read { columns, ..request(&MappedRead::Keys) };
        match self.client.get(table, &[&[0]], &read).await {
            Err(rpc::Error::Refused(why)) if why.contains("NoSuchColumnFamily") => Ok(false),
            other => other.map(|_| true).map_err(failure),
        }
    }
}

#[async_trait]
impl Mapped for OtherTables {
    async fn check(&self, table: &str, families: &[Vec<u8>]) -> Result<()> {
        let table = self.name(table)?;
        if self.has_families(&table, families).await? {
            return Ok(());
        }
        for family in families.chunks(1) {
            if !self.has_families(&table, family).await? {
                let family = String::from_utf8_lossy(&family[0]);
                let reason = format!("HBase table \"{table}\" has no column family \"{family}\"");
                return Err(fault(MappingFault::NoFamily, reason));
            }
        }
        Ok(())
    }

    async fn get(
        &self,
        table: &str,
        keys: &[&[u8]],
        read: &MappedRead,
    ) -> Result<Box<dyn MappedRows>> {
        let rows = self.client.get(&self.name(table)?, keys, &request(read)).await;
        Ok(Box::new(Found(rows.map_err(failure)?)))
    }

    async fn scan(
        &self,
        table: &str,
        span: &Span,
        direction: Direction,
        max_rows: usize,
        read: &MappedRead,
    ) -> Result<MappedPage> {
        let Span { start, end } = span.clone();
        let (table, is_reverse) = (self.name(table)?, direction == Direction::Reverse);
        let read = request(read);
        let page = self.client.scan(&table, KeyRange { start, end }, is_reverse, max_rows, &read);
        let rpc::Page { rows, rest, filtered } = page.await.map_err(failure)?;
        let rest = rest.map(|KeyRange { start, end }| Span { start, end });
        Ok(MappedPage { rows: Box::new(Found(rows)), rest, filtered })
    }

    async fn region_starts(&self, table: &str) -> Vec<Vec<u8>> {
        let Ok(table) = self.name(table) else { return Vec::new() };
        let regions = self.client.with_deadline(REGIONS_DEADLINE).regions(&table).await;
        regions.into_iter().flatten().map(|region| region.start).collect()
    }
}

fn fault(fault: MappingFault, reason: String) -> Error {
    Error::Mapping { fault, reason }
}

fn failure(error: rpc::Error) -> Error {
    match error {
        rpc::Error::NoSuchTable(_) => fault(MappingFault::NoTable, error.to_string()),
        other => from_rpc(other),
    }
}

fn request(read: &MappedRead) -> Read {
    match read {
        MappedRead::Keys => {
            let filter = Filter::And(vec![Filter::FirstCell, Filter::LengthsOnly]);
            Read { filter: Some(filter), ..Read::default() }
        }
        MappedRead::Rows { versions } => Read { versions: Some(*versions), ..Read::default() },
        MappedRead::Columns { columns, filter } => {
            let mut families: Vec<(Vec<u8>, Vec<Vec<u8>>)> = Vec::new();
            for MappedColumn { family, qualifier } in columns {
                match families.iter_mut().find(|(own, _)| own == family) {
                    Some((_, qualifiers)) => qualifiers.push(qualifier.clone()),
                    None => families.push((family.clone(), vec![qualifier.clone()])),
                }
            }
            Read { columns: families, filter: filter.as_ref().map(pushed), ..Read::default() }
        }
    }
}

fn pushed(filter: &MappedFilter) -> Filter {
    match filter {
        MappedFilter::And(parts) => Filter::And(parts.iter().map(pushed).collect()),
        MappedFilter::Or(parts) => Filter::Or(parts.iter().map(pushed).collect()),
        MappedFilter::Within(MappedColumn { family, qualifier }, Span { start, end }) => {
            let test = |op, value: &Vec<u8>| {
                let (family, qualifier) = (family.clone(), qualifier.clone());
                Filter::Column { family, qualifier, op, offset: None, value: value.clone() }
            };
            match end {
                None => test(Op::AtLeast, start),
                Some(end) if *end == Span::after(start) => test(Op::Equal, start),
                Some(end) if start.is_empty() => test(Op::Less, end),
                Some(end) => Filter::And(vec![test(Op::AtLeast, start), test(Op::Less, end)]),
            }
        }
    }
}

struct Found(Rows);

impl MappedRows for Found {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn key(&self, row: usize) -> &[u8] {
        self.0.key(row)
    }

    fn cells(&self, row: usize) -> Vec<MappedCell<'_>> {
        let own = |rpc::Cell { family, qualifier, timestamp, value }| MappedCell {
            family,
            qualifier,
            timestamp,
            value,
        };
        self.0.cells(row).map(own).collect()
    }
}
