//! What is particular to bennu about a table or an index, as the options of `WITH (...)`.
//!
//! pg_dump copies these from `reloptions`, which is how they survive a dump and a restore.

use bennu_table::{ColumnNumber, Index, IndexKind, Regions, Relation, Table};
use bennu_types::{Result, SortOrder, Style, Value, quote_identifier, quote_literal};

use crate::ddl::inherited_regions;

pub(super) type Options = Vec<(&'static str, String)>;

pub(super) fn of(relation: Relation<'_>) -> Result<Options> {
    match relation {
        Relation::Table(table) => of_table(table),
        // pg_dump spells the columns of a constraint itself, without their order.
        Relation::Index(table, index) if index.is_constraint => {
            let parts = index.parts.iter().filter(|part| part.order == SortOrder::Descending);
            let columns = descending(table, parts.filter_map(|part| part.column()));
            Ok(columns.into_iter().chain(of_index(table, index)).collect())
        }
        Relation::Index(table, index) => Ok(of_index(table, index)),
        _ => Ok(Vec::new()),
    }
}

fn of_table(table: &Table) -> Result<Options> {
    let mut options = Options::new();
    if let Regions::Salted(buckets) = table.regions {
        options.push(("salt_buckets", buckets.to_string()));
    }
    let parts = table.key.iter().filter(|part| part.order == SortOrder::Descending);
    let awaited = table.awaited_key.descending.iter().copied();
    options.extend(descending(table, parts.map(|part| part.column).chain(awaited)));

    let literal = |value: &Value| quote_literal(&value.to_text(&Style::default()));
    let points = table.split_points()?;
    let points = points.iter().map(|point| point.iter().map(literal).collect());
    let points = points.chain(table.awaited_key.split_points.iter().cloned());
    let points: Vec<_> = points.map(|point: Vec<_>| format!("({})", point.join(", "))).collect();
    options.extend((!points.is_empty()).then(|| ("split_on", points.join(", "))));
    Ok(options)
}

pub(super) fn of_index(table: &Table, index: &Index) -> Options {
    match (index.kind, &index.regions) {
        (IndexKind::Local, _) => vec![("local", "true".to_owned())],
        (_, regions) if *regions == inherited_regions(table) => Vec::new(),
        (_, Regions::Salted(buckets)) => vec![("salt_buckets", buckets.to_string())],
        _ => vec![("salt_buckets", "0".to_owned())],
    }
}

fn descending(
    table: &Table,
    columns: impl Iterator<Item = ColumnNumber>,
) -> Option<(&'static str, String)> {
    let columns = columns.filter_map(|number| table.column(number));
    let names: Vec<_> = columns.map(|column| quote_identifier(&column.name)).collect();
    (!names.is_empty()).then(|| ("descending", names.join(", ")))
}
