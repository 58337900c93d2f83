//! What is particular to bennu about a table or an index, as the options of `WITH (...)`.
//!
//! pg_dump copies these from `reloptions`, which is how they survive a dump and a restore.

use bennu_syntax::MAX_NAME_BYTES;
use bennu_table::{
    Column, ColumnNumber, DEFAULT_FAMILY, Index, IndexKind, Regions, Relation, Retention, Table,
};
use bennu_types::{Interval, Result, SortOrder, Style, Value, quote_identifier, quote_literal};

use crate::ddl::inherited_regions;

pub(super) type Options = Vec<(String, String)>;

pub(super) fn of(relation: Relation<'_>) -> Result<Options> {
    match relation {
        Relation::Table(table) if !table.is_foreign() => of_table(table),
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
        options.push(("salt_buckets".into(), buckets.to_string()));
    }
    let parts = table.key.iter().filter(|part| part.order == SortOrder::Descending);
    let awaited = table.awaited_key.descending.iter().copied();
    options.extend(descending(table, parts.map(|part| part.column).chain(awaited)));

    options.extend(split_points(table)?.map(|points| ("split_on".into(), points)));

    let narrowed = table.visible_columns().iter().filter(|column| column.narrowed.is_some());
    let narrowed = narrowed.map(|it| format!("{} {}", quote_identifier(&it.name), type_name(it)));
    let narrowed = narrowed.collect::<Vec<_>>().join(", ");
    options.extend((!narrowed.is_empty()).then(|| ("phoenix_types".into(), narrowed)));

    let mut members = Vec::new();
    for family in table.families().iter().skip(1) {
        let (quoted, before) = (quote_identifier(family), members.len());
        let columns = table.visible_columns().iter().filter(|it| table.family_of(it) == family);
        members
            .extend(columns.map(|column| format!("{quoted}.{}", quote_identifier(&column.name))));
        members.extend((members.len() == before).then(|| quoted.into_owned()));
    }
    options.extend((!members.is_empty()).then(|| ("families".into(), members.join(", "))));

    // pg_dump ends an option's name at the first `=`, and writes it as one identifier.
    let (plain, awkward): (Options, Options) = wide(table)
        .into_iter()
        .partition(|(name, _)| name.len() <= MAX_NAME_BYTES && !name.contains('='));
    options.extend(plain);
    let awkward = awkward.iter().filter_map(|(name, value)| {
        let (family, name) = name.rsplit_once('.')?;
        Some(format!("{}.{name}={}", quote_identifier(family), quote_literal(value)))
    });
    let awkward = awkward.collect::<Vec<_>>().join(", ");
    options.extend((!awkward.is_empty()).then(|| ("family_options".into(), awkward)));
    Ok(options)
}

/// Phoenix's name, if the column has one of its types.
pub(super) fn type_name(column: &Column) -> String {
    column.narrowed.map_or_else(|| column.ty.to_string(), |narrowed| narrowed.name_as(column.ty))
}

pub(super) fn split_points(table: &Table) -> Result<Option<String>> {
    let literal = |value: &Value| quote_literal(&value.to_text(&Style::default()));
    let points = table.split_points()?;
    let points = points.iter().map(|point| point.iter().map(literal).collect());
    let points = points.chain(table.awaited_key.split_points.iter().cloned());
    let points: Vec<_> = points.map(|point: Vec<_>| format!("({})", point.join(", "))).collect();
    Ok((!points.is_empty()).then(|| points.join(", ")))
}

/// Those that Phoenix has too, and `HISTORY`.
pub(super) fn wide(table: &Table) -> Options {
    let (mut options, Retention { versions, history, ttl }) = (Options::new(), table.retention());
    let default = &table.families()[0];
    options.extend(
        (default != DEFAULT_FAMILY).then(|| ("default_column_family".into(), default.clone())),
    );
    options.extend((versions > 1).then(|| ("versions".into(), versions.to_string())));
    let by_family = table.family_versions.iter();
    options
        .extend(by_family.map(|(family, count)| (format!("{family}.versions"), count.to_string())));
    options.extend(history.map(|micros| {
        let interval = Value::Interval(Interval { months: 0, days: 0, micros: micros as i64 });
        ("history".into(), interval.to_text(&Style::default()))
    }));
    options.extend(ttl.map(|seconds| ("ttl".into(), seconds.to_string())));
    options.extend(table.inert_options.clone());
    options
}

pub(super) fn of_index(table: &Table, index: &Index) -> Options {
    match (index.kind, &index.regions) {
        (IndexKind::Local, _) => vec![("local".into(), "true".to_owned())],
        (_, regions) if *regions == inherited_regions(table) => Vec::new(),
        (_, Regions::Salted(buckets)) => vec![("salt_buckets".into(), buckets.to_string())],
        _ => vec![("salt_buckets".into(), "0".to_owned())],
    }
}

fn descending(
    table: &Table,
    columns: impl Iterator<Item = ColumnNumber>,
) -> Option<(String, String)> {
    let columns = columns.filter_map(|number| table.column(number));
    let names: Vec<_> = columns.map(|column| quote_identifier(&column.name)).collect();
    (!names.is_empty()).then(|| ("descending".into(), names.join(", ")))
}
